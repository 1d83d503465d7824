"""Trips in batches, so that any number of them needs little memory."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trajsim._support import Balance, Report, TrajsimError, nonzero, row_sums
from trajsim.data.provenance import Provenance, least_safe
from trajsim.data.trips import Trips
from trajsim.network import Places, roads_at

_IDS_LISTED = 1000
_BATCH = 4096
UNDER_WAY = "earlier-"  # it begins the id of a trip that set out before the hours which were asked for


class TripStream:
    """Batches of trips, made as they are asked for. It can be read once, and then `report` is complete.

    Args:
        batches: At least one table, if an empty one. A batch that left trips out says so in its own report, by a
            balance of `trips` and perhaps a list `left_out_ids`.
        requested: How many trips were asked for.
        figures: What the report begins with. By default that is `requested`.
    """

    def __init__(self, batches: Iterable[Trips], requested: int, figures: Mapping[str, Any] | None = None) -> None:
        self.requested = requested
        self.provenance: Provenance | None = None  # the least safe of the batches that have been read
        self._batches: Iterable[Trips] | None = batches
        self._figures = figures or {"requested": requested}
        self._came_in = 0.0
        self._made = 0
        self._ends_moved = 0
        self._left_out = Counter[str]()
        self._left_out_ids: list[str] = []

    def __iter__(self) -> Iterator[Trips]:
        batches = self._batches
        if batches is None:
            raise TrajsimError("This stream has been read already, in whole or in part; ask the model for a new one.")
        self._batches = None  # a reader that stops then lets the workers go
        for batch in batches:
            balance = batch.report.balances.get("trips") or Balance(len(batch), len(batch))
            self.provenance = least_safe(self.provenance or batch.provenance, batch.provenance)
            self._came_in += balance.came_in
            self._made += len(batch)
            self._ends_moved += batch.report.get("ends_moved", 0)
            self._left_out.update(balance.left_out)
            self._left_out_ids += batch.report.get("left_out_ids", [])[: _IDS_LISTED - len(self._left_out_ids)]
            yield batch

    @property
    def report(self) -> Report:
        """How many trips were made so far, and how many were left out by cause, with the first thousand ids."""
        left_out = nonzero(self._left_out)
        figures = {**self._figures, "trips": self._made, "left_out": left_out, "left_out_ids": self._left_out_ids}
        figures |= {"ends_moved": self._ends_moved} if self._ends_moved else {}
        return Report(figures, trips=Balance(int(self._came_in), self._made, left_out))

    def through(self, places: Places) -> "TripStream":
        """Give the trips that pass any of some `places`, which are edge ids or GeoJSON areas, and count the others."""

        def batches() -> Iterator[Trips]:
            roads = None
            for batch in self:
                roads = roads_at(batch.network, places) if roads is None else roads
                kept = batch[row_sums(roads[batch.edges], batch.offsets) > 0]
                before = batch.report.balances.get("trips") or Balance(len(batch), len(batch))
                left_out = {**before.left_out, "passes none of the selected roads": len(batch) - len(kept)}
                yield replace(kept, report=Report(batch.report, trips=Balance(before.came_in, len(kept), left_out)))

        return TripStream(batches(), self.requested, self._figures)

    def collect(self) -> Trips:
        """All the batches as one table, with the report."""
        return replace(Trips.concat(list(self)), report=self.report)


def in_order_of_departure(trips: Trips | Iterable[Trips]) -> Iterator[Trips]:
    """Cut trips into small batches that follow each other in time.

    Args:
        trips: One table in any order, or batches that are in order of departure.

    Yields:
        Tables that are never empty.
    """
    latest = np.iinfo(np.int64).min
    for table in [trips] if isinstance(trips, Trips) else trips:
        order = np.argsort(table.depart_ms, kind="stable")
        if len(table) and table.depart_ms[order[0]] < latest:
            raise TrajsimError("The batches of trips are not in order of departure; join them into one table.")
        for start in range(0, len(table), _BATCH):
            yield table[order[start : start + _BATCH]]
        latest = table.depart_ms.max(initial=latest)


def labelled_alike(batches: Iterable[Trips], *others: Provenance) -> Iterator[Trips]:
    """Give `batches` for one file the provenance of the first, or any of some `others` that is less safe.

    The file names that before its first trip, so a later batch that is less safe is refused.
    """
    label = None
    for batch in batches:
        label = label or least_safe(batch.provenance, *others)
        if least_safe(label, batch.provenance) != label:
            raise TrajsimError(
                f"{batch.provenance.capitalize()} trips follow {label} ones; join them with Trips.concat."
            )
        yield batch if batch.provenance == label else replace(batch, provenance=label)
