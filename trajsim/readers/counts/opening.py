"""`read_counts`: from the rows that a reader gives to the counts of a typical day at sites on the network."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from trajsim._support import Balance, Floats, Ints, PathLike, Report, TrajsimError, existing_file, listed, sift
from trajsim.data import Counts, DaysOff, Site, geh
from trajsim.network import RoadNetwork
from trajsim.readers import values
from trajsim.readers.contract import CountReader, reader_for
from trajsim.readers.counts.intervals import classes_of, intervals_of, is_within
from trajsim.readers.counts.marks import marked_provenance
from trajsim.readers.counts.snapping import BOTH, REACH_M, Snapper, bearing_of
from trajsim.readers.counts.tables import amounts
from trajsim.readers.options import CountOptions

_PLACE = ["edge", "from", "to", "lon", "lat", "direction"]
_LABELS = ["site", "street", "screenline"]
_PER_HOUR = re.compile(r"(?i)/\s*h|per.?h|vph|veh_?h\b")
_MOST_UNPLACED = 0.5
_DISAGREEING_GEH = 5.0


def read_counts(
    path: PathLike,
    network: RoadNetwork,
    options: CountOptions | None = None,
    *,
    days_off: DaysOff | None = None,
    **keywords: Any,
) -> Counts:
    """Read traffic counts.

    Args:
        path: A CSV, Excel or Parquet table, or SUMO's edge data, edge relations or output of induction loops.
        network: The network that they were counted on.
        options: What the file can't say about itself.
        days_off: The dates that are no working days. By default they are Saturdays and Sundays.
        **keywords: The same options, one by one; see `CountOptions`.

    Returns:
        The counts. Lanes are added up, and days of one kind are averaged. The report says which column took which
        role, which edge each position was snapped to, and which rows were left out.
    """
    options = CountOptions.of(options, **keywords)
    path = existing_file(path)
    reader = reader_for(path, CountReader)  # type: ignore[type-abstract]
    assert reader
    options.refuse_unused([*reader.options, "begin", "end"], str(path))
    sheet = reader.read(path, network, options)
    rows = sheet.table.to_pandas().astype(object)
    if not len(rows):
        raise TrajsimError(f"{path} holds no counts ({listed(sheet.dropped)}); check the file.")
    is_daily = "count" not in rows
    rows["count"] = rows["daily" if is_daily else "count"]
    times = intervals_of(rows, options, network.timezone, days_off or DaysOff(), path, is_daily=is_daily)
    count = amounts(rows["count"], path, are_whole=True)
    is_rate = _PER_HOUR.search(sheet.names.get("count", ""))
    count = count * (times["end_s"] - times["begin_s"]) / 3600 if is_rate else count / times["days"]
    rows = rows.assign(**{name: "" for name in [*_PLACE, *_LABELS, "lane", "sheet"] if name not in rows})
    sites, site, faults, snapped = _sites(rows, network, options, path)
    is_kept, dropped = sift(
        {
            "blank": (rows["count"] == "").to_numpy(),
            "no number of vehicles": ~np.asarray(count >= 0),
            "unreadable time": times["end_s"].isna().to_numpy(),
            "outside the hours asked for": ~is_within(times, options),
        }
        | {cause: faults == cause for cause in sorted(set(faults) - {""})}
    )
    dropped |= {cause: number for cause, number in sheet.dropped.items() if number}
    unplaced = rows.loc[faults != "", _PLACE].drop_duplicates().apply(lambda row: " ".join(filter(None, row)), axis=1)
    if not is_kept.any() or np.mean(faults[np.isfinite(count)] != "") > _MOST_UNPLACED:
        example = f", such as {unplaced.iloc[0]!r}" if len(unplaced) else ""
        raise TrajsimError(
            f"Too few of the counts in {path} can be used ({listed(dropped)}{example}); "
            "check that they belong to this network, and the columns' roles."
        )
    times = times.assign(site=site, count=count, vclass=classes_of(rows, options.classes, path))
    labels = {"label": rows.get("vclass", ""), "lane": rows["lane"], "sheet": rows["sheet"]}
    typical = _typical_day(times.assign(**labels)[is_kept])
    types = {"site": np.int64, "begin_s": np.int64, "end_s": np.int64, "count": float, "vclass": object, "is_off": bool}
    counts = Counts(network, sites, **{name: typical[name].to_numpy(kind) for name, kind in types.items()})
    apart = geh(typical["most"].to_numpy() / counts.hours, typical["least"].to_numpy() / counts.hours)
    figures = {
        "columns": sheet.names,
        "sites": len(np.unique(counts.site)),
        "counts": len(counts),
        "days": int(times["day"][is_kept].nunique()),
        "left_out": dropped,
        "not_on_the_network": list(unplaced) if len(unplaced) else [],
        "snapped": snapped,
        "given_twice_and_averaged": [
            counts.label(row) | {"counts": f"{typical['least'][row]:g} and {typical['most'][row]:g}"}
            for row in np.flatnonzero(apart > _DISAGREEING_GEH).tolist()
        ],
    }
    kept = int(is_kept.sum())
    report = Report(figures, rows=Balance(kept + sum(dropped.values()), kept, dropped))
    return replace(counts, report=report, provenance=marked_provenance(path, rows.get("provenance", ())))


def _typical_day(rows: pd.DataFrame) -> pd.DataFrame:
    """Average rows that repeat each other, add up lanes and the labels of one class, and average the days."""
    keys = ["site", "is_off", "vclass", "begin_s", "end_s"]
    once = rows.groupby([*keys, "day", "sheet", "lane", "label"])["count"].agg(count="mean", least="min", most="max")
    days = once.groupby([*keys, "day", "sheet"]).sum()
    return days.groupby(keys).mean().reset_index()


def _sites(
    rows: pd.DataFrame, network: RoadNetwork, options: CountOptions, path: Path
) -> tuple[list[Site], Ints, Any, list[dict[str, Any]]]:
    """Give the sites; each row's site, and the reason if it has none; and what was snapped where."""
    which = rows.groupby(_PLACE, sort=False).ngroup().to_numpy()
    places = rows.iloc[np.unique(which, return_index=True)[1]]
    index = {edge: road for road, edge in enumerate(network.tables.edge_ids)}
    snapper = Snapper(network) if (places["lon"] != "").any() or (places["direction"] != "").any() else None
    xy = _positions(places, network, options, path)
    sites: dict[tuple[tuple[int, int], ...], tuple[int, Site]] = {}
    numbers = []
    faults = []
    snapped = []
    for place, point in zip(places.to_dict("records"), xy, strict=True):
        edges = [place["edge"]] if place["edge"] in index else re.split(r"\s*[+;|,]\s*|\s+", place["edge"])
        bearing = bearing_of(place["direction"])
        roads: list[int] = []
        links: tuple[tuple[int, int], ...] = ()
        fault = "on an edge that the network lacks"
        if place["from"] in index and place["to"] in index:
            links = ((index[place["from"]], index[place["to"]]),)
        elif all(edge in index for edge in edges):
            roads = sorted({index[edge] for edge in edges})
            if snapper and place["direction"] and bearing == BOTH and len(roads) == 1:
                roads = snapper.with_opposite(roads[0])
        elif snapper and place["lon"] and np.isnan(bearing):
            fault = "unknown direction"
        elif snapper and place["lon"]:
            roads, metres = snapper.roads_at(point, bearing)
            fault = f"no road of that direction within {REACH_M:g} m"
            if roads:
                at = " ".join(filter(None, (place["site"], place["lon"], place["lat"], place["direction"])))
                edge = " + ".join(network.tables.edge_ids[road] for road in roads)
                snapped.append({"position": at, "edge": edge, "metres": round(metres)})
        links = links or tuple((road, -1) for road in roads)
        if links:
            sites.setdefault(links, (len(sites), Site(place["site"], links, place["street"], place["screenline"])))
        numbers.append(sites[links][0] if links else -1)
        faults.append("" if links else fault)
    return [site for _, site in sites.values()], np.array(numbers)[which], np.array(faults, object)[which], snapped


def _positions(places: pd.DataFrame, network: RoadNetwork, options: CountOptions, path: Path) -> Floats:
    """Give each place's position on the network. On one without geography, positions are its own metres."""
    x, y = (values.degrees(pa.chunked_array([pa.array(places[axis], pa.string())])) for axis in ("lon", "lat"))
    if not np.isfinite(x).any():
        options.refuse_unused(set(options.names()) - {"crs"}, f"{path}, which has no positions")
    if not np.isfinite(x).any() or not (network.has_geography or options.crs):
        return np.column_stack([x, y])
    if not options.crs and np.nanmedian(np.abs(y)) > 180 and (places["edge"] == "").any():
        raise TrajsimError(f"The positions in {path} are not in degrees; name their system with `crs`.")
    return network.to_xy(*(values.to_degrees(x, y, options.crs) if options.crs else (x, y)))
