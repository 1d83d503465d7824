import atexit
import gc
import os
import pickle
import shutil
import tempfile
import threading
from unittest.mock import patch

import numpy as np
import pyarrow.csv
import pytest
from hypothesis import settings

import trajsim
from support import CommandLine, build_town
from trajsim.demo.chain import berlin as read_berlin
from trajsim.demo.drivers import simulated_gps, simulated_trips
from trajsim.demo.people import simulated_people

os.environ.setdefault("OMP_NUM_THREADS", "1")  # two processes run the tests, and torch's idle threads spin
os.environ["XDG_CACHE_HOME"] = tempfile.mkdtemp(prefix="trajsim-cache-")
atexit.register(shutil.rmtree, os.environ["XDG_CACHE_HOME"], ignore_errors=True)
gc.set_threshold(20_000)  # the tests make many objects and little garbage
settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="session")
def town_file(files):
    return build_town(files)


@pytest.fixture(scope="session")
def town(town_file):
    return trajsim.read_network(town_file)


@pytest.fixture(scope="session")
def other_town_file(files):
    return build_town(files, size=6, name="other")


@pytest.fixture(scope="session")
def berlin():
    return read_berlin()


@pytest.fixture(scope="session")
def all_driven(town):
    from dataclasses import replace

    return replace(simulated_trips(town, 3000, seed=1), provenance="real")


@pytest.fixture(scope="session")
def driven(all_driven):
    """Simulated drivers' trips in the town, to train on."""
    return all_driven[[row for row in range(3000) if row % 3]]


@pytest.fixture(scope="session")
def held_out(all_driven):
    return all_driven[::3]


@pytest.fixture(scope="session")
def model(driven):
    return trajsim.TSTrajGen(adversarial_rounds=2).fit(driven, seed=0)


@pytest.fixture(scope="session")
def logit_model(driven):
    return trajsim.LogitModel().fit(driven, seed=0)


@pytest.fixture(scope="session")
def mixed_model(model, logit_model):
    """TS-TrajGen's route choice under other costs, with another model's demand."""
    return model.replace(
        demand=logit_model.demand, route_choice=model.route_choice.with_costs(logit_model.route_choice.costs)
    )


@pytest.fixture(scope="session")
def model_file(model, files):
    model.save(files / "town.trajsim")
    return files / "town.trajsim"


@pytest.fixture(scope="session")
def trips_file(held_out, files):
    held_out.save(files / "held-out.parquet")
    return files / "held-out.parquet"


@pytest.fixture(scope="session")
def gps_file(driven, files):
    pyarrow.csv.write_csv(simulated_gps(driven[::8], seed=0), files / "gps.csv")
    return files / "gps.csv"


@pytest.fixture
def cli(capfd):
    return CommandLine(capfd)


@pytest.fixture
def sumo_in_this_process(monkeypatch):
    """`simulate` drives SUMO without its child process, which takes seconds to start. See live/test_simulate.py."""
    import libsumo

    from trajsim_sumo import runner, worker

    def run_here(job, log, endless):
        source, options = pickle.loads(job.read_bytes())
        try:
            with patch.dict(os.environ):
                return worker.run(*worker._opened(source, options), options, lambda _: None, threading.Event())
        except libsumo.TraCIException as error:
            raise trajsim.TrajsimError(str(error)) from None

    monkeypatch.setattr(runner, "_run_child", run_here)


@pytest.fixture(scope="session")
def people(berlin):
    return simulated_people(berlin, people=150, days=4, seed=0)


@pytest.fixture(scope="session")
def real_days(people):
    return trajsim.to_days(trajsim.read_traces(people), cell_m=200, slot_minutes=20)


@pytest.fixture(scope="session")
def day_model(real_days, berlin):
    days = real_days[np.arange(len(real_days)) % 4 > 0]
    return trajsim.CSGAN(k=3, epochs=20, adversarial_rounds=1).fit(days, network=berlin)


def pytest_collection_modifyitems(items):
    """The two longest files go early, one to each process, so that neither is left to finish alone.

    The readers' tests come between them. They need few kernels, so the second process does not compile those that the
    demo is compiling in the first.
    """
    early = ["tests/test_docs.py", "tests/readers/", "tests/cli/test_options.py", ""]
    items.sort(key=lambda item: [item.nodeid.startswith(start) for start in early].index(True))


def pytest_collection_finish():
    gc.freeze()  # what has been imported stays, so no collection need look through it
