"""Find what a faulty detector wrote, and the days that are far from a site's other days."""

import numpy as np
import pandas as pd

from trajsim._support import Bools, Floats, Ints
from trajsim.data import DAY_S, is_in_a_total
from trajsim.readers.counts.groups import Groups, grouped
from trajsim.readers.counts.intervals import NO_DAY
from trajsim.readers.counts.survey import Survey

CODES = (99, 255, 999, 1023, 2047, 4095, 9999, 32767, 65535, 99999, 999999)  # what fills a counter or a field
_UNLIKELY = 15.0  # what has a chance below e to minus this is a fault
_FAR = 1.5  # times the usual
_FAR_ON_A_DAY_OFF = 2.5  # Saturdays and Sundays differ
_SPIKE = 4.0  # times the usual
_LEAST_DAYS = 3  # with fewer there is no usual day
_LABELS = ("site", "detector", "lane")
CAUSES = ("", "a code for a fault", "a stuck detector", "a dead detector", "a spike", "an unusual day")


def screen(cells: pd.DataFrame, survey: Survey) -> pd.DataFrame:
    """Name the faults among some `cells` of a `survey`, and give the cells without those counts.

    Each lane or detector is judged by itself, with all its classes together.
    """
    is_judged = survey.of_files([file.is_measured and file.source.options.screening for file in survey.files], cells)
    is_judged &= cells["count"].notna().to_numpy()
    if not is_judged.any():
        return cells
    judged = cells if is_judged.all() else cells[is_judged]
    channel, vclass = survey.of("channel", judged), survey.of("vclass", judged)
    groups = grouped(channel, judged["when"])
    has_total = (np.bincount(channel, vclass == 0) > 0)[channel]
    is_motor = is_in_a_total(survey.classes, survey.network)[vclass]
    count = groups.sums(judged["count"].to_numpy() * np.where(has_total, vclass == 0, is_motor))
    totals = judged[["line", "when"]].take(groups.first)
    cause, usual = _faults(count, totals, survey)
    if not cause.any():
        return cells
    _name(cause, count, usual, totals, survey)
    of_cells = np.zeros(len(cells), np.int8)
    of_cells[is_judged] = cause[groups.of]
    for number in range(1, len(CAUSES)):
        survey.leave_out(cells, of_cells == number, CAUSES[number])
    return cells.assign(count=cells["count"].mask(of_cells > 0))


def _faults(count: Floats, totals: pd.DataFrame, survey: Survey) -> tuple[Ints, Floats]:
    """Give the cause of each faulty `count` among the `totals` of some channels, or 0, and what is usual for each."""
    channel = survey.of("channel", totals)
    channels = grouped(channel)
    is_dated = survey.of("day", totals) != NO_DAY
    begin = DAY_S * survey.of("day", totals) + survey.of("begin_s", totals)
    seconds = survey.of("end_s", totals) - survey.of("begin_s", totals)
    is_next = np.append(False, (channel[1:] == channel[:-1]) & (begin[1:] <= (begin + seconds)[:-1])) & is_dated
    is_same = is_next & (count == np.roll(count, 1))
    runs = Groups(np.cumsum(~is_same) - 1, np.flatnonzero(~is_same))
    days = grouped(channel, survey.of("date", totals))
    slots = grouped(channel, survey.of("slot", totals))

    cause = np.zeros(len(count), np.int8)
    cause[_are_codes(count, channels)] = 1
    cause[_are_stuck(count, runs, is_next) & (cause == 0)] = 2
    is_sound = (cause == 0) & is_dated
    if (is_zero := (count == 0) & is_dated).any():
        cause[is_zero & _are_dead(count, is_sound, runs, slots)] = 3
        # Nobody may make a turn all day, but a road's lane has some traffic.
        is_silent = (channels.sums(count) == 0) & (channels.sums(seconds * is_dated) >= DAY_S / 2)
        cause[is_zero & is_silent[channels.of] & survey.of("is_a_road", totals)] = 3
        is_sound &= cause == 0
    if survey.live:
        cause[_are_dead_lanes(count, cause == 0, totals, survey)] = 3
        is_sound &= cause == 0
    usual = slots.medians(np.where(is_sound, count, np.nan))[slots.of]
    has_days = is_sound & (slots.sums(is_sound) >= _LEAST_DAYS)[slots.of]
    is_spike = has_days & (count > _SPIKE * usual) & ((count - usual) ** 2 > 2 * _UNLIKELY * (count + usual))
    is_odd = _are_odd_days(
        count, usual, has_days & (cause == 0) & ~is_spike, days, channel, survey.of("is_off", totals)
    )
    cause[is_odd & (cause == 0) & (not survey.live)] = 5
    cause[is_spike & (cause == 0)] = 4
    return cause, usual


def _are_codes(count: Floats, channels: Groups) -> Bools:
    """Find numbers such as 255 and 9999 that are far above all else that their channel has counted."""
    is_round = np.isin(count, CODES)
    if not is_round.any():
        return is_round
    others, most = channels.sums(~is_round), channels.most(count * ~is_round)
    limit = np.select([others >= 8, (others > 0) & (most > 0)], [2 * most, np.maximum(10 * most, 1000)], np.inf)
    return np.asarray(is_round & (count > limit[channels.of]))


def _are_stuck(count: Floats, runs: Groups, is_next: Bools) -> Bools:
    """Find the runs of one number that are too long for chance, and for the rest of the table.

    Two counts of n random arrivals are equal once in √(4πn) times. A table of rounded or modelled flows has more.
    """
    level = count[runs.first]
    repeats = (np.diff(runs.first, append=len(count)) - 1) * (level > 0)
    pairs = np.sum(is_next & (count > 0))
    elsewhere = (repeats.sum() - repeats + 1) / (pairs - repeats + 1)
    alike = grouped(level.clip(max=1000).astype(np.int64))
    at_its_level = (alike.sums(repeats > 0)[alike.of] - 1) / (alike.sums()[alike.of] + 10)
    chance = np.maximum.reduce([elsewhere, at_its_level, 1 / np.sqrt(4 * np.pi * level.clip(1))])
    return np.asarray((-repeats * np.log(chance) > _UNLIKELY)[runs.of])


def _are_dead(count: Floats, is_sound: Bools, runs: Groups, slots: Groups) -> Bools:
    """Find the runs in which a channel has many vehicles on other days. It may be dead on most days, but not on all."""
    is_alive = is_sound & (count > 0)
    alive = np.nan_to_num(slots.medians(np.where(is_alive, count, np.nan)))
    share = slots.sums(is_alive) / slots.sums(is_sound).clip(1)
    expected = alive * share * ((share >= 0.5) | ((share >= 0.2) & (alive >= 2 * _UNLIKELY)))
    return np.asarray((runs.sums(expected[slots.of]) > 2 * _UNLIKELY)[runs.of])


def _are_dead_lanes(count: Floats, is_sound: Bools, totals: pd.DataFrame, survey: Survey) -> Bools:
    """Find the runs of zeros in which a lane would have had many vehicles, to judge by the lanes beside it.

    This needs no other days. A lane keeps the share that it has outside the run, and without any it is like the others.
    """
    channel = survey.of("channel", totals)
    is_judged = is_sound & survey.of("is_a_road", totals)
    count = count * is_judged
    times = grouped(survey.of("station", totals), totals["when"])
    beside = (times.sums(count)[times.of] - count) / (times.sums(is_judged)[times.of] - 1).clip(1) * is_judged
    is_zero = is_judged & (count == 0)
    runs = grouped(channel, np.cumsum(count > 0))
    in_the_run = runs.sums(beside * is_zero)[runs.of]
    share = (np.bincount(channel, count)[channel] + 1) / (np.bincount(channel, beside)[channel] - in_the_run + 1)
    is_dead = is_zero & (share * in_the_run > _UNLIKELY)
    line = totals["line"].to_numpy()
    return np.asarray(is_dead & np.isin(line, [each for each in np.unique(line[is_dead]) if survey.is_open(each)]))


def _are_odd_days(count: Floats, usual: Floats, is_used: Bools, days: Groups, channel: Ints, is_off: Bools) -> Bools:
    """Find the days whose sum is far from the usual one, and much farther than the channel's other days are."""
    seen, expected = (days.sums(np.where(is_used, each, 0)) for each in (count, usual))
    distance = np.where(expected > 0, np.abs(np.log((seen + 1) / (expected + 1))), np.nan)
    alike = grouped(channel[days.first], is_off[days.first])
    limit = np.log(np.where(is_off[days.first], _FAR_ON_A_DAY_OFF, _FAR))
    is_odd = distance > np.maximum(limit, 4 * alike.medians(distance)[alike.of])
    return np.asarray((is_odd & ((seen - expected) ** 2 > _UNLIKELY * (seen + expected)))[days.of])


def _name(cause: Ints, count: Floats, usual: Floats, totals: pd.DataFrame, survey: Survey) -> None:
    """Add an entry to the `survey` for each stretch of time in which a channel has one `cause`."""
    at = np.flatnonzero(cause)
    line, when = (totals[name].to_numpy()[at] for name in ("line", "when"))
    keys = np.column_stack([survey.lines["channel"][line], cause[at], at - np.arange(len(at))])
    starts = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(axis=1))
    labels = survey.text[survey.text.columns.intersection(_LABELS)].fillna("").to_dict("list")
    for start, stop in zip(starts.tolist(), [*starts[1:].tolist(), len(at)], strict=True):
        if survey.lines["file"][line[start]] >= survey.first_read:
            continue
        own, expected = count[at[start:stop]], usual[at[start:stop]].sum()
        if CAUSES[cause[at[start]]] in ("a spike", "an unusual day"):
            what = f"{own.sum():,.0f} vehicles, where {expected:,.0f} are usual"
        else:
            what = f"{own[0]:g} in {'one interval' if len(own) == 1 else f'each of {len(own):,} intervals'}"
        survey.screened.append(
            {name: texts[line[start]] for name, texts in labels.items() if texts[line[start]]}
            | {"edge": survey.edge_of(line[start]), "time": survey.time_of(when[start], when[stop - 1])}
            | {"why": CAUSES[cause[at[start]]], "counts": what}
        )
