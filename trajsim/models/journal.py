"""A folder in which training notes its state, so that an interrupted run resumes where it stopped."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.numpy

from trajsim._support import Array, PathLike, log, writing_file
from trajsim.models.weights import Arrays, contiguous


class Journal:
    """Named sets of arrays that belong to one run of training.

    Args:
        folder: Where they are kept. Without one, nothing is written and nothing is found.
        *identity: The run's data, settings and seed. Only a run with the same ones finds its arrays.
    """

    def __init__(self, folder: PathLike | None, *identity: Array | str) -> None:
        digest = hashlib.sha256()
        for part in identity if folder else ():
            digest.update(part.encode() if isinstance(part, str) else np.ascontiguousarray(part).data)
        self._folder = Path(folder) / f"run-{digest.hexdigest()[:16]}" if folder else None
        if self._folder and self._folder.is_dir():
            log.info("Resuming the interrupted training in %s.", folder)

    def read(self, name: str) -> Arrays | None:
        """Give the arrays that were written under `name`, or None if there are none."""
        if self._folder is None or not (self._folder / name).is_file():
            return None
        try:
            return safetensors.numpy.load((self._folder / name).read_bytes())
        except safetensors.SafetensorError:  # a power cut can leave a renamed file empty
            return None

    def write(self, name: str, arrays: Arrays) -> None:
        """Keep `arrays` under `name`, in place of any earlier ones."""
        if self._folder:
            with writing_file(self._folder / name, "model", force=True) as draft:
                safetensors.numpy.save_file(contiguous(arrays), draft)

    def once(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Give what an earlier run noted under `name`, or else note and give what `compute` gives now."""
        arrays = self.read(name)
        if arrays is None:
            arrays = compute()
            self.write(name, arrays)
        return arrays


def discard_journals(folder: PathLike) -> None:
    """Remove what journals wrote in `folder`, and the folder if nothing else is in it."""
    for run in Path(folder).glob("run-" + "[0-9a-f]" * 16):
        shutil.rmtree(run)
    if Path(folder).is_dir() and not any(Path(folder).iterdir()):
        Path(folder).rmdir()
