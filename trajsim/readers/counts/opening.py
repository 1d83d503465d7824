"""`read_counts`: from any number of files to the counts of a typical day at sites on the network."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from trajsim._support import Balance, Report, TrajsimError, listed, nonzero, stage
from trajsim.data import Counts, DaysOff, least_safe
from trajsim.network import RoadNetwork
from trajsim.readers.contract import CountReader, reader_for
from trajsim.readers.counts.cells import Cells, cells_of
from trajsim.readers.counts.marks import marked_provenance
from trajsim.readers.counts.moments import Calendar
from trajsim.readers.counts.placing import OUTSIDE, Placer
from trajsim.readers.counts.positions import positions_of
from trajsim.readers.counts.ratios import turns_by_ratios
from trajsim.readers.counts.roles import COUNT_ROLES, Table, known_names, refuse_mixed_states, with_roles
from trajsim.readers.counts.site_tables import NOT_LISTED, SiteTable
from trajsim.readers.counts.sources import Files, Source, Sources, TooFewRows, listed_files, some, understood
from trajsim.readers.counts.sumo_counts import on_lanes, read_sumo_counts
from trajsim.readers.counts.survey import Live, Survey
from trajsim.readers.counts.tables import distinct, listed_columns, of_arrow, open_table
from trajsim.readers.counts.typical_day import typical_day
from trajsim.readers.counts.words import NO_CLASS, meant_directions
from trajsim.readers.options import CountOptions

_KINDS = "a table as CSV, Excel, Parquet or a GIS layer, or SUMO's edge data, edge relations or output of loops"
_MOST_UNPLACED = 0.5
_MOST_NAMED = 1000
_PLACES = ({"edge"}, {"from", "to"}, {"x", "y"}, {"junction"}, {"approach"}, {"is_unlisted"})


def read_counts(
    path: Files,
    network: RoadNetwork,
    options: CountOptions | None = None,
    *,
    days_off: DaysOff | None = None,
    **keywords: Any,
) -> Counts:
    """Read, place and screen traffic counts.

    Args:
        path: One file, or a list of them. Each is a table, or SUMO's edge data, edge relations or output of loops.
        network: The network that they were counted on.
        options: What the files can't say about themselves.
        days_off: The dates that are no working days. By default they are Saturdays and Sundays.
        **keywords: The same options, one by one; see `CountOptions`.

    Returns:
        The counts. Lanes and other parts are added up, and days of one kind are averaged. The report says how each
        file was understood, which edge each position was snapped to, and what was screened or left out.
    """
    sources = Sources(CountOptions.of(options, **keywords), len(listed_files(path)))
    with sources.reading():
        return counts_in(sources, path, network, days_off or DaysOff())


def counts_in(
    sources: Sources, paths: Files, network: RoadNetwork, days_off: DaysOff, live: Live | None = None
) -> Counts:
    """Do what `read_counts` does with `paths`, `network` and `days_off`, as one step of reading some `sources`.

    If the file is `live`, the times of dated counts run from 1970.
    """
    opened = sources.open(paths)
    site_paths = dict.fromkeys(each.options.sites for each in opened if each.options.sites)
    site_tables = {path: SiteTable(sources.open_beside(path), network) for path in site_paths}
    placer = Placer(network)
    calendar = Calendar(network.timezone, days_off)
    with stage("Reading the counts"):
        files = [_placed(each, site_tables.get(each.options.sites or ""), placer, calendar) for each in opened]
        for sites in site_tables.values():
            sites.refuse_missing_parts()
        if all(each.are_ratios for each in files):
            raise TrajsimError(f"{opened[0]} has turn ratios alone; add a file with the counts of their approaches.")
        survey = Survey([each for each in files if not each.are_ratios], placer.sites, network, live)
        rows = typical_day(survey)
    _say_how(survey)
    for file in files if len(rows) else ():
        if file.are_ratios:
            rows = turns_by_ratios(typical_day(Survey([file], placer.sites, network)), rows, placer.sites, file.source)
    left_out = sum((each.left_out for each in opened), Counter[str]())
    if not len(rows):
        keep = ", or keep what looks faulty with `screening=False`" * bool(survey.screened)
        raise TooFewRows(f"No count in {some(map(str, opened))} can be used ({listed(left_out)}); check that{keep}.")
    rows = rows.sort_values(["site", "is_off", "vclass", "begin_s", "end_s"])
    lines = pd.concat([each.lines for each in files])
    unplaced = list(dict.fromkeys(lines["place"][lines["is_lost"]]))
    figures = {
        **understood(opened),
        "sites": int(rows["site"].nunique()),
        "counts": len(rows),
        "days": len({date for _, _, date in survey.dates}),
        "screened": survey.screened[:_MOST_NAMED],
        "screened_in_all": len(survey.screened),
        "left_out": nonzero(left_out),
        "not_on_the_network": unplaced,
        "snapped": placer.snapped,
    }
    came_in = int(lines["cells"].sum()) + sum(each.skipped for each in files)
    report = Report(figures, rows=Balance(came_in, came_in - left_out.total(), nonzero(left_out)))
    types = {"site": int, "begin_s": int, "end_s": int, "count": float, "vclass": object, "is_off": bool, "days": int}
    columns = {name: rows[name].to_numpy(kind) for name, kind in (types | {"spread": float}).items()}
    marks = [marked_provenance(each.source.path, each.table.roles) for each in files]
    speed_kmh = rows["speed"].to_numpy(float)
    return Counts(network, placer.sites, **columns, speed_kmh=speed_kmh, report=report, provenance=least_safe(*marks))


def _table_of(source: Source, network: RoadNetwork) -> Table:
    names: dict[str, str] = {}
    if reader := reader_for(source.path, CountReader):  # type: ignore[type-abstract]
        for name in reader.options:
            source.used |= {(name, ""), *((name, role) for role in source.options.columns if name == "columns")}
        sheet = reader.read(source.path, network, source.options)
        source.left_out.update(sheet.dropped)
        source.options = replace(source.options, columns={})
        whole, names = of_arrow(sheet.table, source), sheet.names
    elif (whole := read_sumo_counts(source, network)) is None:
        whole = open_table(source, known_names(source, COUNT_ROLES), _KINDS)
    if not len(whole):
        raise TooFewRows(f"{source} holds no counts ({listed(source.left_out)}); check the file.")
    table = with_roles(whole, source, COUNT_ROLES)
    refuse_mixed_states(table, source)
    source.columns = names if reader or whole.attrs.get("has_own_names") else table.names
    return table


def _placed(source: Source, sites: SiteTable | None, placer: Placer, calendar: Calendar) -> Cells:
    """Read a `source`. Each of its lines gets the site that it is `at`, or -1 if it is left out."""
    network = placer.network
    table = _table_of(source, network)
    ids: dict[str, dict[str, str]] = {}
    if sites:
        sites.find_ids(table, source)
    if not (table.roles.keys() & {"edge", "junction", "approach"} or sites or source.options.detectors):
        _find_edges(table, placer)
    if not table.roles.keys() & {"edge", "from", "lon", "point", "junction", "site", "detector"}:
        ids = {name: {"edge": name} for name in table.others if name in placer.index}
        ids = ids or {name: {"site": own} for name, own in (sites.ids_among(table.others) if sites else {}).items()}
    cells = cells_of(table, source, calendar, ids)
    lines = positions_of(meant_directions(cells.lines, table.names, source), network, source)
    lines = sites.placed(lines, table.names, source) if sites else lines
    is_of_loops = "detector" in lines and (source.options.detectors or table.whole.attrs.get("is_of_loops"))
    if is_of_loops or (source.options.detectors and "site" in lines):
        lines = on_lanes(lines, source, network)
    if not any(roles <= set(lines) for roles in _PLACES):
        if sites:
            raise TrajsimError(
                f"No column of {source} has the ids in {sites.source} ({listed_columns(table.whole)}); check that the "
                "two belong together, or name the column with `columns={'site': 'NAME'}`."
            )
        raise TrajsimError(
            f"{source} has no column for the edge, nor for lon and lat ({listed_columns(table.whole)}); name one with "
            "`columns={'edge': 'NAME'}`, or place its sites with `sites`, its loops with `detectors`, or all its rows "
            "with `every_row={'edge': 'ID'}`."
        )
    found = placer.place(lines, source)
    is_unplaced = found["fault"] != ""
    has_bicycles = network.permits("bicycle")
    faults = {
        "of a class that is not asked for": lines["vclass"] == NO_CLASS,
        "of pedestrians": lines["vclass"] == "pedestrian",
        "of bicycles, which the network has no lane for": (lines["vclass"] == "bicycle") & (not has_bicycles),
        NOT_LISTED: is_unplaced & lines.get("is_unlisted", False),
    } | {cause: lines["fault"] == cause for cause in set(lines.get("fault", [])) - {""}}
    fault = pd.Series(np.select(list(faults.values()), list(faults), found["fault"].to_numpy(object)))
    is_read = (fault == found["fault"]).to_numpy()
    size, vehicles = cells.sums(is_unplaced.to_numpy())
    skipped = source.left_out.total()
    source.left_out.update(pd.Series(size).groupby(fault).sum().drop("", errors="ignore").astype(int).to_dict())
    is_lost = is_unplaced & (is_read | (fault == NOT_LISTED)) & (vehicles > 0)  # a banned turn has a column of zeros
    lines = lines.assign(at=found["site"].where(fault == "", -1), whole_at=found["approach"].where(is_read, -1))
    lines = lines.assign(cells=size, place=found["place"], is_lost=is_lost)
    lost = lines["place"][is_lost & ~fault.isin([OUTSIDE, NOT_LISTED])].nunique()
    placed = lines["place"][fault == ""].nunique()
    if not placed or lost > _MOST_UNPLACED * (lost + placed):
        example = f", such as {lines['place'][is_lost].iloc[0]!r}" if is_lost.any() else ""
        raise TrajsimError(
            f"Too few of the counts in {source} can be used ({listed(source.left_out)}{example}); check that they "
            "belong to this network, and the columns' roles. If the ids are the agency's own, place them with `sites`."
        )
    return replace(cells, lines=lines, skipped=skipped)


def _find_edges(table: Table, placer: Placer) -> None:
    """Take a column for that of the edges if it has their ids. Small numbers may be any id."""
    for name in [table.names.get("site", ""), *table.others]:
        texts = distinct(table.whole[name])[:1000] if name else []
        if 2 * sum(text in placer.index and not (text.isdecimal() and len(text) < 6) for text in texts) > len(texts):
            if name == table.names.get("site"):
                table.take_back("site")
            table.give("edge", name)
            return


def _say_how(survey: Survey) -> None:
    """Tell the source of each file in a `survey` what was added and averaged."""
    for number, file in enumerate(survey.files):
        if (parts := survey.most_parts[number]) > 1:
            roles = {"detector": "detectors", "lane": "lanes", "movement": "movements", "direction": "directions"}
            varying = [word for role, word in roles.items() if role in file.lines and file.lines[role].nunique() > 1]
            file.source.say(f"Up to {parts} {next(iter(varying), 'parts')} are added at a site.")
        if number >= survey.first_read:
            continue
        if classes := sorted(set(file.lines["vclass"][file.lines["at"] >= 0]) - {""}):
            file.source.say(f"It tells these classes apart: {', '.join(classes)}.")
        days = Counter(is_off for own, is_off, _ in survey.dates if own == number)
        if survey.live:
            file.source.take("missing")  # such a code may be yet to come
        elif days and (file.is_dated or days.total() > 2):
            kinds = [_several(days[False], "working day", "working days"), _several(days[True], "day off", "days off")]
            how = "; the days of each kind are averaged" if max(days.values()) > 1 else ""
            file.source.say(f"It has {' and '.join(filter(None, kinds))}{how}.")
        elif days and not days[True] and "day_type" not in file.table.roles:
            file.source.say("It has no dates, and stands for a working day.")
        if not file.source.options.screening and file.is_measured:
            file.source.take("screening")
        file.source.idle["screening"] = "its flows were not measured by detectors"


def _several(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}" * bool(number)
