"""Training uses a GPU if there is one. Generation always runs on the CPU."""

import os

import pytest
import torch

import trajsim
from support import in_a_process
from trajsim import TrajsimError
from trajsim.models import torch_tools
from trajsim.routing import overlaps

GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_a_missing_gpu_is_named(driven, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(TrajsimError, match="no CUDA GPU"):
        trajsim.TSTrajGen().fit(driven, device="cuda")


def test_a_gpu_that_is_listed_but_broken_is_not_used(monkeypatch):
    def fail(device):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch_tools, "_try_out", fail)
    assert torch_tools.choose_device("auto").type == "cpu"
    with pytest.raises(TrajsimError, match="no kernel image"):
        torch_tools.choose_device("cuda")


def test_the_trial_of_a_device_passes_on_the_cpu_and_leaves_the_random_numbers():
    state = torch.get_rng_state()
    torch_tools._try_out(torch.device("cpu"))
    assert torch.equal(state, torch.get_rng_state())


def test_a_full_gpu_gives_a_message(driven, monkeypatch):
    def fail(*_):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr("trajsim.models.ts_trajgen.training.pretrain", fail)
    with pytest.raises(TrajsimError, match="too little free memory"):
        trajsim.TSTrajGen(cost_rounds=0).fit(driven[:50])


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
