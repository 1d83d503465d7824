"""What every model does: `fit`, `generate`, `save` and `load`."""

import datetime as dt
import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any, ClassVar, Self, TypeVar

from trajsim.errors import TrajsimError
from trajsim.files import PathLike
from trajsim.models.checkpoint import Checkpoint, blaming, read_checkpoint, write_checkpoint
from trajsim.models.travel_time import TravelTimes
from trajsim.network import RoadNetwork
from trajsim.trips import Trips

MODELS = {"ts-trajgen": "trajsim.models.tstrajgen.model:TSTrajGen", "csgan": "trajsim.models.csgan.model:CSGAN"}
Fitted = TypeVar("Fitted")
Time = dt.time | str


class TripStream:
    """Batches of trips, made as they are asked for. It can be read once, and then `report` is complete.

    There is always at least one batch. A batch's own `report` lists the ids that it left out, by cause.
    """

    _IDS_LISTED = 1000

    def __init__(self, batches: Iterator[Trips], requested: int, notes: dict[str, Any] | None = None) -> None:
        self._batches, self.requested, self._made = batches, requested, 0
        self._notes = notes or {"requested": requested}
        self._left_out = Counter[str](self._notes.get("left_out"))
        self._left_out_ids: list[str] = []
        self._begun = False

    def __iter__(self) -> Iterator[Trips]:
        if self._begun:
            raise TrajsimError("This stream has been read already, in whole or in part; ask the model for a new one.")
        batches, self._batches, self._begun = self._batches, iter(()), True  # a reader that stops lets the workers go
        for batch in batches:
            self._made += len(batch)
            for cause, ids in batch.report.items():
                self._left_out[cause] += len(ids)
                self._left_out_ids += ids[: self._IDS_LISTED - len(self._left_out_ids)]
            yield batch

    @property
    def report(self) -> dict[str, Any]:
        return {
            **self._notes,
            "trips": self._made,
            "left_out": dict(+self._left_out),
            "left_out_ids": self._left_out_ids,
        }

    def collect(self) -> Trips:
        """All the batches as one table, with the report."""
        return replace(Trips.concat(list(self)), report=self.report)


class Model(ABC):
    """Settings go to the constructor, and the work is done in `fit`."""

    kind: ClassVar[str]

    @abstractmethod
    def fit(self, data: Any, *, seed: int = 0) -> Self:
        """Learn from real data: `Trips` or `Days`, whichever the model takes."""

    @abstractmethod
    def stream(
        self,
        n: int | None = None,
        *,
        seed: int = 0,
        date: dt.date | str | None = None,
        begin: Time = "00:00",
        end: Time = "24:00",
        scale: float = 1.0,
        scheduler: str | None = None,
        device: str = "auto",
    ) -> TripStream:
        """Draw trips in order of departure, in batches, so that any number needs little memory.

        Without `n`, as many as the data has between `begin` and `end`, times `scale`. Without `date`, on an
        average day of the data. An `end` that is not after `begin` lies on the next day.

        With the address of a Dask `scheduler`, its workers draw the same trips as this machine's CPU would. `device`
        is cpu, cuda, or auto for a GPU of this machine if there is one and the trips are many.
        """

    def generate(self, n: int | None = None, **options: Any) -> Trips:
        """The trips of `stream`, with the same options, as one table."""
        return self.stream(n, **options).collect()

    @property
    @abstractmethod
    def network(self) -> RoadNetwork:
        """The network that the model learned on."""

    @property
    @abstractmethod
    def nominal_date(self) -> dt.date:
        """The date that an average day is given."""

    @property
    def travel_times(self) -> TravelTimes | None:
        """The times by road and hour, if this kind of model learns them."""
        return None

    @abstractmethod
    def to_checkpoint(self) -> Checkpoint: ...

    @classmethod
    @abstractmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Self: ...

    @staticmethod
    def trained(parts: Fitted | None) -> Fitted:
        if parts is None:
            raise TrajsimError("The model has not been trained; call fit first, or load a saved one.")
        return parts

    def save(self, path: PathLike) -> None:
        """Write one self-contained `.trajsim` file."""
        write_checkpoint(self.to_checkpoint(), path)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a `.trajsim` file that holds this kind of model."""
        checkpoint = read_checkpoint(path)
        with blaming(path):
            if checkpoint.kind not in MODELS:
                raise TrajsimError(f"{path} holds a {checkpoint.kind!r} model, which is unknown; upgrade trajsim.")
            module, name = MODELS[checkpoint.kind].split(":")
            model = getattr(import_module(module), name).from_checkpoint(checkpoint)
        if not isinstance(model, cls):
            raise TrajsimError(f"{path} holds a {checkpoint.kind} model; open it with trajsim.load.")
        return model


def load(path: PathLike) -> Model:
    """Open a `.trajsim` file, whichever model it holds."""
    return Model.load(path)


def checked_seed(seed: int) -> int:
    if not 0 <= seed < 2**63:
        raise TrajsimError(f"The seed is {seed}; use a whole number from 0 to 2^63 - 1.")
    return int(seed)


def checked_count(n: int | None, usual: float, scale: float) -> int:
    """`n`, or else the usual number, times `scale`."""
    if (n is not None and n < 0) or not 0 <= scale < math.inf:
        raise TrajsimError("The number of trips and the scale can't be negative; correct -n or --scale.")
    return round(scale * (usual if n is None else n))
