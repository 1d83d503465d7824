"""What all work in torch shares."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from trajsim._support import TrajsimError, log
from trajsim.models.optimiser import Optimiser
from trajsim.models.weights import Arrays


def choose_device(name: str) -> torch.device:
    """Give the device called `name`, where `auto` is a CUDA GPU if one works and otherwise the CPU."""
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise TrajsimError("PyTorch finds no CUDA GPU here; use `device='cpu'`, or install its CUDA build.")
    try:
        _try_out(torch.device("cuda"))
    except (AssertionError, RuntimeError) as error:
        fault = f"The GPU does not work with this PyTorch ({str(error).strip().partition(chr(10))[0]})"
        if name == "cuda":
            raise TrajsimError(f"{fault}; use `device='cpu'`, or install a build that suits it.") from None
        log.warning("%s, so the CPU trains.", fault)
        return torch.device("cpu")
    log.info("Training on the GPU. There the same seed gives a slightly different model each time.")
    return torch.device("cuda")


def _try_out(device: torch.device) -> None:
    """Take one step of training on a `device`. A GPU may be listed, and yet be too old, full or without its driver."""
    with seeded(0, device):
        layer = nn.LSTM(4, 4).to(device)
        Optimiser(layer, 0.1, 0).descend(layer(torch.ones(2, 1, 4, device=device))[0].sum())
        if not all(bool(each.isfinite().all()) for each in layer.parameters()):
            raise RuntimeError("it gives wrong numbers")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Within this block torch's random numbers on `device` follow `seed`; the caller's stay as they were."""
    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield


@contextmanager
def training() -> Iterator[None]:
    """Within this block torch keeps to the calling thread, and a GPU that runs out of memory gives a message.

    Torch's own threads gain nothing on networks this small, and they spin while other programs want the cores.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    except torch.cuda.OutOfMemoryError:
        raise TrajsimError("The GPU has too little free memory; close other programs, or use `device='cpu'`.") from None
    finally:
        torch.set_num_threads(threads)


def as_arrays(tensors: dict[str, Tensor]) -> Arrays:
    """Copy `tensors` into NumPy arrays."""
    return {name: value.detach().cpu().numpy().copy() for name, value in tensors.items()}


def weights_of(module: nn.Module) -> Arrays:
    """Copy the weights of `module` into NumPy arrays."""
    return as_arrays(module.state_dict())


def set_weights(module: nn.Module, weights: Arrays) -> None:
    """Give `module` the `weights` that `weights_of` copied."""
    module.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def segment_log_softmax(scores: Tensor, segment: Tensor, segments: int) -> Tensor:
    """Take a log-softmax over the rows of `scores` that share a `segment`, of which there are `segments`."""
    shape = (segments, *scores.shape[1:])
    index = segment.view(-1, *[1] * (scores.dim() - 1)).expand_as(scores)
    top = scores.new_zeros(shape).scatter_reduce(0, index, scores.detach(), "amax", include_self=False)
    shifted = scores - top.index_select(0, segment)
    return shifted - scores.new_zeros(shape).index_add(0, segment, shifted.exp()).log().index_select(0, segment)
