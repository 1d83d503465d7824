"""`read_matrix`: an OD matrix as a list, a square table, SUMO's zone relations or VISUM's O format."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Balance, PathLike, Report, TrajsimError, existing_file, listed, scan_xml, sift
from trajsim.data import DaysOff, ODMatrix, vehicle_class
from trajsim.network import Zones
from trajsim.readers.columns import find_columns, plain
from trajsim.readers.counts.intervals import TIME_ROLES, classes_of, intervals_of, is_within
from trajsim.readers.counts.marks import MARK_ROLE, marked_provenance
from trajsim.readers.counts.sumo_counts import sumo_seconds, xml_root
from trajsim.readers.counts.tables import amounts, listed_columns, read_table, roles_in
from trajsim.readers.excel import SHEET
from trajsim.readers.options import CountOptions

MATRIX_ROLES = {
    "origin": "origin originzone originid fromzone fromtaz orig from o",
    "destination": "destination destinationzone destinationid tozone totaz dest to d",
    "count": "count trips demand volume flow vehicles value",
    **TIME_ROLES,
    **MARK_ROLE,
}
_TOTALS = ("total", "totals", "sum", "grandtotal", "all")


def read_matrix(
    path: PathLike,
    zones: Zones,
    options: CountOptions | None = None,
    *,
    days_off: DaysOff | None = None,
    **keywords: Any,
) -> ODMatrix:
    """Read an origin-destination matrix.

    Args:
        path: A table with a row for each pair of zones, a square table, SUMO's `tazRelation` or VISUM's O format.
        zones: Its zones.
        options: What the file can't say about itself.
        days_off: The dates that are no working days. By default they are Saturdays and Sundays.
        **keywords: The same options, one by one; see `CountOptions`.

    Returns:
        The matrix. One without times is of a whole day, unless `begin` and `end` say otherwise. Rows of the same pair
        and interval add up, and days of one kind are averaged.
    """
    options = CountOptions.of(options, **keywords)
    path = existing_file(path)
    options.refuse_unused(set(options.names()) - {"crs", "detectors"}, "a matrix")
    with path.open("rb") as file:
        is_visum = file.read(64).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"$")
    names: dict[str, str] = {}
    dropped: dict[str, int] = {}
    if is_visum or xml_root(path):
        options.refuse_unused(["begin", "end", *["encoding"] * is_visum], str(path))
        rows = _read_visum(path, options.encoding) if is_visum else _read_relations(path)
    else:
        rows, names, dropped = _read_table(path, zones, options)
    if not len(rows):
        raise TrajsimError(f"{path} holds no trips between zones; check the path.")
    times = intervals_of(rows, options, zones.network.timezone, days_off or DaysOff(), path, is_daily=True)
    count = amounts(rows["count"], path, are_whole=False) / times["days"].to_numpy()
    number = {_key(name): zone for zone, name in enumerate(zones.names)} | {n: z for z, n in enumerate(zones.names)}
    ends = [
        rows[end].map(lambda name: number.get(name, number.get(_key(name), -1))) for end in ("origin", "destination")
    ]
    is_total = [
        (zone < 0) & rows[end].map(plain).isin([*_TOTALS, ""])
        for zone, end in zip(ends, ("origin", "destination"), strict=True)
    ]
    is_kept, left_out = sift(
        {
            "blank": rows["count"].isin(["", "-"]).to_numpy(),
            "a total": (is_total[0] | is_total[1]).to_numpy(),
            "outside the hours asked for": ~is_within(times, options) & times["end_s"].notna().to_numpy(),
        }
    )
    problems = {
        "has no number of trips": ~(count >= 0),
        "has a time that can't be read": times["end_s"].isna().to_numpy(),
        f"has a zone that is none of the {len(zones.names):,} in `zones`": ((ends[0] < 0) | (ends[1] < 0))
        & (count > 0),
    }
    for problem, is_faulty in problems.items():
        if (is_faulty := np.asarray(is_faulty) & is_kept).any():
            origin, destination = rows.iloc[is_faulty.argmax()][["origin", "destination"]]
            raise TrajsimError(f"In {path}, the entry from {origin!r} to {destination!r} {problem}; correct it.")
    times = times.assign(
        origin=ends[0], destination=ends[1], count=count, vclass=classes_of(rows, options.classes, path)
    )
    times = times[is_kept]
    # A pair that a day lacks had no trips on it, so each interval's sum is shared among the days that have the
    # interval.
    times["count"] /= times.groupby(["is_off", "begin_s", "end_s"])["day"].transform("nunique")
    keys = ["origin", "destination", "begin_s", "end_s", "vclass", "is_off"]
    cells = times[times["count"] > 0].groupby(keys)["count"].sum().reset_index()
    left_out |= dropped
    if not len(cells):
        raise TrajsimError(f"{path} holds no trips ({listed(left_out | {'of 0 trips': len(times)})}); check the file.")
    figures = {"columns": names, "trips": round(float(cells["count"].sum()), 1), "left_out": left_out}
    report = Report(figures, rows=Balance(len(times) + sum(left_out.values()), len(times), left_out))
    types = dict.fromkeys(keys, "int64") | {"count": "float", "vclass": "object", "is_off": "bool"}
    columns = {name: cells[name].to_numpy(kind) for name, kind in types.items()}
    return ODMatrix(zones, **columns, report=report, provenance=marked_provenance(path, rows.get("provenance", ())))


def _key(name: str) -> str:
    """Give a zone's `name` without what a spreadsheet changes: letter case, leading zeros and a decimal point."""
    return re.sub(r"^0*(\d+?)(\.0+)?$", r"\1", name.casefold())


def _read_table(path: Path, zones: Zones, options: CountOptions) -> tuple[pd.DataFrame, dict[str, str], dict[str, int]]:
    known = set(map(_key, zones.names))

    def score(header: Sequence[str]) -> int:
        roles = find_columns(header, options.columns, MATRIX_ROLES)
        is_a_list = {"origin", "destination"} <= roles.keys()
        return len(known) + len(roles) if is_a_list else len(known.intersection(map(_key, header)))

    table, dropped = read_table(path, score, options.encoding)
    names = roles_in(table, options.columns, MATRIX_ROLES, path)
    if {"origin", "destination", "count"} <= names.keys():
        return pd.DataFrame({role: table[name] for role, name in names.items()}), names, dict(dropped)
    first, *others = (name for name in table.columns if name != SHEET)
    others = [name for name in others if not name.startswith("@")]
    if "destination" in names or known.isdisjoint(map(_key, others)) or known.isdisjoint(table[first].map(_key)):
        raise TrajsimError(
            f"{path} has neither the columns origin, destination and count, nor the zones' names across its top and "
            f"down its side (it has: {listed_columns(table)}); correct it, or use `columns`."
        )
    if SHEET in table and table[SHEET].nunique() > 1:
        raise TrajsimError(
            f"{path} has a matrix on each of several worksheets; list them in one table, with their times."
        )
    rows = pd.concat(
        [pd.DataFrame({"origin": table[first], "destination": name, "count": table[name]}) for name in others]
    )
    return rows.reset_index(drop=True), {"origin": "the rows", "destination": "the columns"}, dict(dropped)


def _read_relations(path: Path) -> pd.DataFrame:
    rows = []
    interval: dict[str, str] = {}

    def element(tag: str, given: dict[str, str]) -> None:
        if tag == "interval":
            interval.update({name: sumo_seconds(given[name]) for name in ("begin", "end")})
            interval["vclass"] = given.get("id", "")  # od2trips takes it for the vehicles' type
        elif tag == "tazRelation":
            count = f"{float(given['count']):.6f}"
            rows.append(interval | {"origin": given["from"], "destination": given["to"], "count": count})

    with path.open("rb") as file:
        scan_xml(file, str(path), element)
    table = pd.DataFrame(rows, dtype=object)
    if rows:
        table["vclass"] = table["vclass"].map(lambda name: vehicle_class(name, {}) or "")
    return table


def _read_visum(path: Path, encoding: str | None) -> pd.DataFrame:
    """The lines are the kind, perhaps a mode, the hours as H.MM, a factor, and then origin, destination and trips."""
    text = path.read_text(encoding or "utf-8-sig", errors="replace")
    lines = [line.split() for line in text.splitlines() if line.strip() and not line.lstrip().startswith("*")]
    kind = lines[0][0].split(";")[0].upper()
    if not kind.startswith("$O"):
        raise TrajsimError(f"{path} is in VISUM's {kind} format; save it in the O format, or as a table.")
    try:
        hours, (factor, *_), *entries = lines[1 + ("M" in kind) :]
        begin, end = (f"{float(each):.2f}".replace(".", ":") for each in hours)
        entries = entries[: next((at for at, words in enumerate(entries) if words[0].startswith("$")), None)]
        rows = [(origin, destination, f"{float(count) * float(factor):.6f}") for origin, destination, count in entries]
    except ValueError as error:
        raise TrajsimError(f"{path} is not a sound matrix in VISUM's O format ({error}); save it again.") from None
    return pd.DataFrame(rows, columns=["origin", "destination", "count"], dtype=object).assign(begin=begin, end=end)
