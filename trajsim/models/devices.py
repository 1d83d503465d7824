"""Choose between the CPU and a CUDA GPU. Torch is slow to load, so it is loaded only if a GPU is in question."""

import shutil

from trajsim.errors import TrajsimError

_WORTH_A_GPU = 100_000  # trips or days; the CPU has drawn fewer by the time that torch and CUDA have started


def _checked(name: str) -> str:
    if name not in ("auto", "cpu", "cuda"):
        raise TrajsimError(f"{name!r} is not a device; use auto, cpu or cuda.")
    return name


def chosen_device(name: str) -> str:
    """`auto` is cuda if there is a GPU, and otherwise cpu."""
    if _checked(name) == "cpu":
        return name
    import torch

    if name == "cuda" and not torch.cuda.is_available():
        raise TrajsimError("PyTorch finds no CUDA GPU here; use --device cpu, or install its CUDA build.")
    return "cuda" if torch.cuda.is_available() else "cpu"


def drawing_device(name: str, count: int, scheduler: str | None) -> str:
    """Where to draw `count` trips or days. A cluster's workers must all draw alike, so there `auto` is cpu."""
    if _checked(name) == "auto" and (scheduler or count < _WORTH_A_GPU or not shutil.which("nvidia-smi")):
        return "cpu"
    return name if scheduler else chosen_device(name)
