"""From the counts of each day to those of a typical working day and a typical day off."""

import numpy as np
import pandas as pd

from trajsim._support import Floats, Ints, TrajsimError
from trajsim.data import DAY_S, is_in_a_total
from trajsim.readers.counts.adding import A_TOTAL, added_up, merged
from trajsim.readers.counts.groups import grouped
from trajsim.readers.counts.measures import exceeds
from trajsim.readers.counts.survey import Survey

COLUMNS = ["site", "is_off", "vclass", "begin_s", "end_s", "count", "speed", "days", "spread"]


def typical_day(survey: Survey) -> pd.DataFrame:
    """Give the `COLUMNS` of the counts of a `survey`, with the days of one kind averaged.

    If the survey is live, none are, and the times of dated counts run from 1970.
    """
    pieces = []
    for cells in survey.blocks():
        if not len(cells := added_up(cells, survey)):
            continue
        _refuse_classes_above_their_total(cells, survey)
        dates = grouped(survey.of("file", cells), survey.of("date", cells)).first
        survey.dates |= set(
            zip(*(survey.of(name, cells)[dates].tolist() for name in ("file", "is_off", "date")), strict=True)
        )
        time = cells["when"] // 2 if survey.live else survey.of("slot", cells)
        cells = merged(cells, grouped(survey.of("site", cells), survey.of("vclass", cells), time), average=True)
        pieces.append(cells if survey.live else _without_totals(cells, survey))
    if not pieces:
        return pd.DataFrame(columns=COLUMNS)
    cells = pd.concat(pieces, ignore_index=True)
    rows = cells.assign(**{name: survey.of(name, cells) for name in COLUMNS[:5]}).reindex(columns=COLUMNS)
    if survey.live:
        rows[["begin_s", "end_s"]] += DAY_S * survey.of("day", cells).clip(0)[:, None]
    return rows.assign(vclass=survey.classes[rows["vclass"]], days=rows["days"].fillna(1))


def _beside_a_total(cells: pd.DataFrame, survey: Survey, time: Ints) -> tuple[Ints, Floats]:
    """Give the rows of some `cells` that count all vehicles, and the sums of the classes at their site and `time`."""
    vclass = survey.of("vclass", cells)
    if vclass.all() or not vclass.any():
        return np.empty(0, np.int64), np.empty(0)
    groups = grouped(survey.of("site", cells), time)
    is_part = (vclass > 0) & is_in_a_total(survey.classes, survey.network)[vclass]
    totals = np.flatnonzero((vclass == 0) & (groups.sums(is_part) > 0)[groups.of])
    return totals, groups.sums(cells["count"] * is_part)[groups.of[totals]]


def _refuse_classes_above_their_total(cells: pd.DataFrame, survey: Survey) -> None:
    totals, classes = _beside_a_total(cells, survey, cells["when"].to_numpy())
    is_above = exceeds(classes, cells["count"].to_numpy()[totals])
    if len(totals) and is_above.mean() > 0.1:
        line, when, count = cells.iloc[totals[is_above.argmax()]][["line", "when", "count"]]
        file = survey.files[survey.lines["file"][int(line)]]
        raise TrajsimError(
            f"In {file.source}, the classes at {survey.edge_of(int(line))} at {survey.time_of(int(when), int(when))} "
            f"add up to {classes[is_above.argmax()]:g}, and all vehicles to {count:g}. Leave out what is no count, or "
            "is counted twice, with `classes={'NAME': 'none'}`, or name the class of rows that have none."
        )


def _without_totals(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Leave out the counts that others add up to: that of all classes, and that of several intervals."""
    count = cells["count"].to_numpy()
    is_total = np.zeros(len(cells), np.bool_)
    totals, classes = _beside_a_total(cells, survey, survey.of("slot", cells))
    is_total[totals] = np.isclose(classes, count[totals], 1e-4, 1e-3)
    begin, end = survey.of("begin_s", cells), survey.of("end_s", cells)
    # Sums that run through the shortest intervals of each series give the sum within any longer one.
    series = grouped(*(survey.of(name, cells) for name in ("site", "vclass", "is_off")))
    is_short = end - begin == -series.most(begin - end)[series.of]
    if not is_short.all():
        start = 2 * DAY_S * series.of
        first, last = (np.searchsorted((start + begin)[is_short], start + each) for each in (begin, end))
        vehicles, seconds = (np.append(0, np.cumsum(each[is_short])) for each in (count, end - begin))
        is_covered = seconds[last] - seconds[first] == end - begin
        is_total |= ~is_short & is_covered & np.isclose(vehicles[last] - vehicles[first], count, 1e-4, 1e-3)
    survey.leave_out(cells, is_total, A_TOTAL)
    return cells[~is_total]
