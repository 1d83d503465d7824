"""Which columns of a table could name a person, by their names and by their values."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trajsim._support import Ints

_VEHICLE = "vehicle|veh|car|taxi|cab|bus|truck|van|bike|device|asset|imei|plate|vin|unit|tracker"
_PERSON = (
    "person|people|user|uid|driver|employee|emp|staff|worker|customer|client|rider|passenger|member|owner|operator"
    "|courier|participant|respondent|subscriber|account|badge|card|name|surname|email|phone|login"
)
_ID = "id|no|nr|num|number|ref|name|code|key|uuid|hash"
_NAMES_SOMEONE = re.compile(rf"(\w+ )*?({_PERSON}|{_VEHICLE}) ?({_ID})?")
_NAMES_A_THING = re.compile(
    r".*\b(route|line|stop|zone|road|street|city|place|address|file|date|day|hour|time|status|state|type|count|battery"
    r"|satellites?|accuracy|alt|altitude|elevation|odometer|distance|duration|fare|quality|piece|mode|vclass)\b.*"
)
_FRACTION = r"^-?\d+[.,]\d*[1-9]"
_FEWEST_IDS = 5
_TRIPS_PER_ID = 1.5  # on average; a column with fewer numbers the trips
_FIXES_PER_ID = 20


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def rival_ids(person: pa.Array, trip: pa.Array | None, others: Mapping[str, pa.Array | None]) -> list[str]:
    """Find the columns that could name the person, besides the one that was taken for it.

    Args:
        person: The ids that were taken, in some rows.
        trip: The trip of each of those rows, if the table names trips.
        others: The other columns by name, each with the same rows, or None where only its name is known.

    Returns:
        The names of those that are called like a person or a vehicle, or whose values behave like ids.
    """
    rivals = []
    for name, cells in others.items():
        words = _words(name)
        if not words or name.startswith("@") or _NAMES_A_THING.fullmatch(words):
            continue
        if _NAMES_SOMEONE.fullmatch(words) or (cells is not None and _behaves_like_an_id(cells, person, trip)):
            rivals.append(name)
    return rivals


def _behaves_like_an_id(cells: pa.Array, person: pa.Array, trip: pa.Array | None) -> bool:
    """Tell whether a column has about as many values as there are people, each of which lasts for whole trips."""
    if not (pa.types.is_integer(cells.type) or pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return False
    values = cells.unique().cast(pa.string())
    if len(values) < max(_FEWEST_IDS, _combinations(person) / 10):
        return False
    if pc.match_substring_regex(values, _FRACTION).true_count:
        return False
    if trip is None:
        return _FIXES_PER_ID * _combinations(person, cells) <= len(cells)
    trips = _combinations(person, trip)
    return _combinations(person, trip, cells) <= 1.1 * trips and _TRIPS_PER_ID * len(values) <= trips


def _combinations(*columns: pa.Array) -> int:
    key: Ints = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        coded = pc.dictionary_encode(column, null_encoding="encode")
        key = np.unique(key * len(coded.dictionary) + coded.indices.to_numpy(), return_inverse=True)[1]
    return int(key.max(initial=-1)) + 1
