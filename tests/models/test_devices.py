"""The code for GPUs is plain torch, so the CPU runs it too. With a GPU, each test also runs there."""

import os

import numpy as np
import pytest
import torch

import trajsim
from support import in_a_process
from trajsim import TrajsimError
from trajsim.compiled import keyed_uniform
from trajsim.models import devices, torch_tools
from trajsim.models.csgan.lockstep import Lockstep as DayLockstep
from trajsim.models.tstrajgen.lockstep import Lockstep
from trajsim.network.similarity import overlaps

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=GPU)])
def device(request):
    """A tensor that is made without naming its device lands on another, and fails as it would beside a GPU."""
    with torch.device("meta"):
        yield torch.device(request.param)


def share_alike(first, second):
    routes = (np.split(paths.nodes, paths.offsets[1:-1]) for paths in (first, second))
    return np.mean([np.array_equal(a, b) for a, b in zip(*routes, strict=True)])


def test_torch_draws_the_same_random_numbers(device):
    keys = np.random.default_rng(0).integers(2**63, size=50)
    for draw in (0, 7, 10**6):
        drawn = torch_tools.keyed_uniforms(torch.tensor(keys, device=device), draw)
        assert drawn.tolist() == [keyed_uniform(key, draw) for key in keys]


@pytest.mark.parametrize("closures", [0, 25])
def test_routes_in_lockstep_are_those_of_the_compiled_walk(model, town, device, closures, monkeypatch):
    monkeypatch.setattr(torch_tools, "_CPU_BYTES", 1 << 27)  # so that the trips take several batches
    rng = np.random.default_rng(0)
    router = model.parts.routes.avoiding(rng.permutation(len(town)) < closures)
    tasks = *rng.integers(len(town), size=(2, 1500)), rng.integers(48, size=1500), rng.integers(2**63, size=1500)
    lockstep, expected, handed_back = Lockstep(router, device), router.sample(*tasks), []
    sample = type(router).sample
    monkeypatch.setattr(type(router), "sample", lambda *given: handed_back.extend(given[1]) or sample(*given))
    assert share_alike(lockstep.sample(*tasks), expected) > 0.995
    assert len(handed_back) < np.sum(expected.sizes == 0) + 75


@pytest.mark.parametrize("plain", [False, True])
def test_days_in_lockstep_are_those_of_the_compiled_sampler(day_model, device, plain):
    rng, sampler, slots = np.random.default_rng(0), day_model.parts.sampler, day_model.parts.frame.slots
    places = len(sampler.popularity)
    if plain:
        sampler = sampler._replace(plain=True, targets=rng.normal(0, 0.2, (places, 64)).astype(np.float32))
    tasks = rng.integers(places, size=600), slots, rng.integers(3, size=600), rng.integers(2**63, size=600)
    days = DayLockstep(sampler, device).days_from(*tasks)
    assert np.mean((days == sampler.days_from(*tasks)).all(axis=1)) > 0.97
    assert np.mean(days[:, 1:] != days[:, :-1]) > 0.03


@pytest.mark.parametrize("of_days", [False, True])
def test_generation_on_a_device_gives_the_trips_of_the_cpu(model, day_model, of_days, device, monkeypatch):
    fitted, count = (day_model, 30) if of_days else (model, 9000)
    expected = fitted.generate(count, seed=1, device="cpu")
    if device.type == "cpu":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch_tools, "choose_device", lambda _: device)
    made = fitted.generate(count, seed=1, device="cuda").checked()
    assert made.trip_id == expected.trip_id
    assert share_alike(made.paths, expected.paths) > 0.995


def test_auto_takes_a_gpu_for_large_local_jobs_only(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    asked = [(10**6, None), (100, None), (10**6, "tcp://127.0.0.1:8786")]
    assert [devices.drawing_device("auto", *each) for each in asked] == ["cuda", "cpu", "cpu"]


def test_a_missing_gpu_is_named(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TrajsimError, match="no CUDA GPU"):
        model.generate(1, device="cuda")
    with pytest.raises(TrajsimError, match="on the CPU"):
        model.generate(1, device="cuda", decode="best")


@GPU
def test_models_trained_on_cuda_open_without_it(driven, held_out, real_days, tmp_path):
    trajsim.TSTrajGen(adversarial_rounds=1).fit(driven, device="cuda").save(tmp_path / "routes.trajsim")
    trajsim.CSGAN(k=3, epochs=2, adversarial_rounds=1).fit(real_days, device="cuda").save(tmp_path / "days.trajsim")
    for model in tmp_path.glob("*.trajsim"):
        assert trajsim.info(model)["training"]["device"] == "cuda"
        command = "-m", "trajsim", "generate", model, "-n", 50, "-o", model.with_suffix(".parquet")
        in_a_process(*command, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    made = trajsim.load(tmp_path / "routes.trajsim").generate(like=held_out, decode="best")
    assert overlaps(made.paths, held_out.paths, driven.network.length_m).mean() > 0.7
