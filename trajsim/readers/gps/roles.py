"""Check the roles that columns were given by their names alone, against their values."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Bools, Floats, Ints, TrajsimError
from trajsim.readers import values

_YES = pa.array(["true", "yes", "y", "t", "occupied", "hired", "busy"])
_NO = pa.array(["false", "no", "n", "f", "vacant", "free", "empty", "unoccupied"])
_MOST_PASSENGERS = 9  # of a cab; a larger number is a bus's load, or a percentage
_FEWEST_ROWS = 12
_ENOUGH_ROWS = 200_000  # to judge a trip id by the order of the fixes
_ROW_NUMBERS = 0.9  # ids that are distinct in this share of the rows only number them
_AGREEMENT = 0.5  # the mean cosine between a heading and the way on
_FLICKERING = 0.5  # a trip id that changes at this share of one vehicle's fixes is none


def is_yes(column: pa.Array | pa.ChunkedArray) -> Bools:
    """Tell which cells of a `column` hold a word for yes, or a number above zero, such as a count of passengers."""
    if pa.types.is_boolean(column.type):
        return np.array(column.fill_null(False))
    text = pc.ascii_lower(column.cast(pa.string()))
    return np.asarray(np.array(pc.is_in(text, _YES)) | (values.numbers(text) > 0))


def corrected_roles(
    labels: Mapping[str, pa.Array], lon: Floats, lat: Floats, time_ms: Floats, chosen: Collection[str], share: float
) -> dict[str, str | None]:
    """Find the columns whose values make no sense for their role.

    Args:
        labels: The cells of each role other than time and position, for some rows.
        lon: Those rows' longitudes. It is empty if a row is not one fix.
        lat: Their latitudes.
        time_ms: Their times.
        chosen: The roles whose columns the user has named. Those are taken as they are.
        share: The share of the table that these rows are.

    Returns:
        For each such role, the one that its column really has, or None.
    """
    corrected: dict[str, str | None] = {}
    for role, cells in labels.items():
        if role not in chosen and cells.null_count == len(cells):
            corrected[role] = None
    guessed = labels.keys() - {*chosen, *corrected}
    if "occupied" in labels and "occupied" not in corrected and not _marks_fares(labels["occupied"]):
        if "occupied" in guessed:
            corrected["occupied"] = None
        elif not is_yes(labels["occupied"]).any():
            example = labels["occupied"].drop_null()[:1].to_pylist()
            raise TrajsimError(f"The column of the role occupied holds values such as {example}; use 1 and 0.")
    if len(lon) < _FEWEST_ROWS:
        return corrected
    for role in guessed & {"trip", "person"}:
        if _rows_per_id(labels[role].drop_null(), len(lon), share) < 1 / _ROW_NUMBERS:
            corrected[role] = None
    if "trip" in guessed:
        has_person = "person" in labels and "person" not in corrected
        person = _codes(labels["person"]) if has_person else np.zeros(len(lon), np.int64)
        rows = np.flatnonzero(person <= np.searchsorted(np.cumsum(np.bincount(person)), _ENOUGH_ROWS))
        order = rows[np.lexsort((time_ms[rows], person[rows]))]
        trip = labels["trip"].take(order)
        within = np.diff(person[order]) == 0
        if _is_heading(values.numbers(trip), lon[order], lat[order], within):
            corrected["trip"] = None if "heading" in labels else "heading"
        elif has_person and person.any() and np.mean(np.diff(_codes(trip))[within] != 0) > _FLICKERING:
            corrected["trip"] = corrected.get(
                "trip", "trip" if _recurs_in_bouts(labels["trip"], person, share) else None
            )
    return {role: real for role, real in corrected.items() if real != role}


def _codes(cells: pa.Array) -> Ints:
    return np.array(pc.dictionary_encode(cells, null_encoding="encode").indices, np.int64)


def _rows_per_id(ids: pa.Array, rows: int, share: float) -> float:
    """Estimate how many rows a table has for each id, from the `ids` of so many `rows`, which are a `share` of it.

    A small sample of a shuffled table meets most ids once. It then counts the pairs of rows that share an id.
    """
    counts = np.array(ids.value_counts().field("counts"), float)
    if share == 1 or len(counts) < rows / _FEWEST_ROWS:
        return rows / max(len(counts), 1)
    return float(1 + counts @ (counts - 1) / rows / share)


def _recurs_in_bouts(trip: pa.Array, person: Ints, share: float) -> bool:
    """Tell whether each trip has several fixes, as when one owner's vehicles drive at the same time.

    In a `share` of a shuffled table even a true trip id seems to flicker, so there two fixes are enough.
    """
    fixes = _rows_per_id(pa.array(_codes(trip) * (person.max() + 1) + person), len(person), share)
    return fixes >= (_FEWEST_ROWS / 2 if share == 1 else 2)


def _marks_fares(cells: pa.Array) -> bool:
    """Tell whether most cells say yes or no, or count a cab's passengers."""
    text = pc.ascii_lower(cells.drop_null().cast(pa.string()))
    numbers = values.numbers(text)
    is_word = np.array(pc.is_in(text, pa.concat_arrays([_YES, _NO])))
    return bool(np.mean(is_word | np.isfinite(numbers)) > 0.5 and not (numbers > _MOST_PASSENGERS).any())


def _is_heading(degrees: Floats, lon: Floats, lat: Floats, within: Bools) -> bool:
    """Tell whether some numbers point the way from each fix to the next, as a receiver's `track` does."""
    if not ((degrees >= 0) & (degrees <= 360)).all() or np.mean(np.diff(degrees) != 0) < 0.2:
        return False
    east = np.diff(lon) * np.cos(np.radians(lat[1:]))
    north = np.diff(lat)
    moved = within & np.isfinite(east + north) & ((east != 0) | (north != 0))
    cosine = np.cos(np.radians(degrees[:-1]) - np.arctan2(east, north))[moved]
    return bool(len(cosine) and cosine.mean() > _AGREEMENT)
