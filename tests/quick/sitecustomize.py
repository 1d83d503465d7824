"""Far fewer rounds and samples than a good result needs, for tests that only ask whether a command works.

A process that has this folder on its path sets each value as its module is imported.
"""

import atexit
import gc
import sys
from importlib.machinery import PathFinder

FEWER = {
    "trajsim.evaluation.utility": {"_UPDATES": 2},
    "trajsim.models.costs": {"_STEPS_PER_ROUND": 2000, "_CHUNKS": 1},
    "trajsim.models.csgan.training": {
        "_CALIBRATION_DAYS": 100, "_CALIBRATION_ROUNDS": 1, "_FIRST_DISCRIMINATOR_UPDATES": 1,
        "_DISCRIMINATOR_UPDATES": 1, "_GENERATOR_UPDATES": 1, "_UPDATES_PER_EPOCH": (2, 2),
    },
    "trajsim.models.demand.od": {"_TRIAL_TRIPS": 200, "_CALIBRATION_TRIPS": 2000},
    "trajsim.models.logit_fitting": {"_TRIPS_FOR_SCALE": 100},
    "trajsim.models.part_fitting": {"_CHECK_TRIPS": 1000},
    "trajsim.models.touring.fitting": {"_ROUNDS": 1, "_TRIAL_LEGS": 500},
    "trajsim.models.ts_trajgen.adversarial": {
        "_FIRST_DISCRIMINATOR_UPDATES": 1, "_DISCRIMINATOR_UPDATES": 1, "_GENERATOR_UPDATES": 1, "_ROLLOUT_NODES": 5000,
    },
    "trajsim.models.ts_trajgen.balancing": {"_ROUNDS": 1, "_DRAWN": 300},
    "trajsim.models.ts_trajgen.pretraining": {"_UPDATES_PER_EPOCH": (20, 20), "_CHECKS": 2},
    "trajsim.planning.calibration.calibrating": {"_ROUTES": (600, 3000)},
    "trajsim.planning.calibration.rounds": {"_QUEUE_ROUNDS": 1, "_SUMO_ROUNDS": 1},
    "trajsim.planning.calibration.to_counts": {"_STEPS": 25},
    "trajsim.planning.forecasting.sample": {"_SIZE": 5000},
    "trajsim.privacy.accuracy": {"_TRIPS": 500},
    "trajsim.privacy.flow_fitting": {"_ROUNDS": 1, "_TRIPS_PER_ROUND": 300},
    "trajsim.privacy.synthesis": {"_POOL": 500, "_CHECK_TRIPS": 300},
    "trajsim.privacy.tide": {"_STEPS": 1},
    "trajsim_exporters.speeds": {"_TRIALS": 1},
}  # fmt: skip


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name not in FEWER:
            return None
        spec = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_set(module):
            execute(module)
            assert FEWER[name].keys() <= vars(module).keys(), name
            vars(module).update(FEWER[name])

        spec.loader.exec_module = execute_and_set
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, Finder)
    gc.set_threshold(100_000)  # as the command line does
    atexit.register(gc.freeze)
