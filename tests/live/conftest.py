import contextlib
import importlib

import pytest
import traci

from trajsim import sumo_programs


def connect_soon(port, retries, host, process, wait_s, *more):
    """As TraCI does, but without sleeping a whole second before it tries again."""
    return traci.connect(port, 20 * retries, host, process, wait_s / 20, *more)


@pytest.fixture(params=["libsumo", "traci"])
def start(request, town_file, monkeypatch):
    """Starts the real SUMO on the town, through each back end in turn."""
    monkeypatch.setattr("traci.main.connect", connect_soon)
    sumo = importlib.import_module(request.param)

    def start(*options, begin=7 * 3600, net=town_file):
        arguments = ["-n", net, "-b", begin, "--no-step-log", *options]
        sumo.start([sumo_programs.program("sumo"), *map(str, arguments)])
        return sumo

    yield start
    with contextlib.suppress(Exception):
        sumo.close()


@pytest.fixture(scope="session")
def rush(model):
    """300 trips that depart between 07:00 and 07:10."""
    return model.generate(300, begin="07:00", end="07:10", seed=5)
