"""The signal plans that really run, and the lights that they show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from trajsim._support import Array, Bools, Floats, Ints, inline_kernel
from trajsim._support.sumo_programs import seconds_of

RED, YELLOW, GREEN_GIVING_WAY, GREEN, STOP_AND_GO = range(5)
_LIGHTS = {
    "y": YELLOW,
    "Y": YELLOW,
    "g": GREEN_GIVING_WAY,
    "o": GREEN_GIVING_WAY,
    "G": GREEN,
    "O": GREEN,
    "s": STOP_AND_GO,
}
_ACTUATED = ("actuated", "delay_based")
_LONGEST_GREEN_S = 600.0  # stands for that of an actuated phase without a limit
_MAX_GAP_S = 3.0  # SUMO's default

_PHASE = np.dtype(
    [("first_light", "i8"), ("next", "i8"), ("least_s", "f8"), ("most_s", "f8"), ("usual_s", "f8"), ("gap_s", "f8")]
)
_START = np.dtype([("time_s", "f8"), ("phase", "i8"), ("begin_s", "f8")])  # a program takes over, amid this phase
_SIGNAL = np.dtype([("start", "i8"), ("phase", "i8"), ("begin_s", "f8"), ("end_s", "f8")])

_Given = dict[str, str]


@dataclass(frozen=True)
class _Program:
    kind: str
    offset: str
    phases: list[_Given] = field(default_factory=list)
    parameters: _Given = field(default_factory=dict)

    @property
    def is_understood(self) -> bool:
        """Whether its phases follow in a fixed order, and only gaps in the traffic end them early."""
        has_own_rules = any(" " in each.get("next", "") or "earlyTarget" in each for each in self.phases)
        return self.kind == "static" or (self.kind in _ACTUATED and not has_own_rules)


class Signals(NamedTuple):
    """Signals as they run. Each is brought up to date only when a vehicle looks at it."""

    state: Array  # of each signal
    starts: Array  # those of each signal end with one that never comes
    phases: Array
    lights: Array


class Greens(NamedTuple):
    """For each of some links, its shares of green."""

    most: Floats  # if actuated phases favour it
    usual: Floats
    wait_s: Floats  # the mean wait for green, which is the uniform delay of a red light


class Cycles(NamedTuple):
    """The phases of some links, as (links, phases) and from the present one on. A link without a signal has one."""

    lights: Ints
    least_s: Floats
    most_s: Floats
    usual_s: Floats
    begin_s: Floats  # per link: when the present phase began

    @property
    def is_green(self) -> Bools:
        """Whether each link may be driven in each phase."""
        return self.lights > YELLOW


class Plans:
    """Collects the programs of signals, and the times of day at which they take over. The last one loaded runs."""

    def __init__(self, earlier: "Plans | None" = None) -> None:
        self.programs: dict[tuple[str, str], _Program] = dict(earlier.programs) if earlier else {}
        self.running: dict[str, str] = dict(earlier.running) if earlier else {}
        self.timetables: dict[str, tuple[_Given, list[_Given]]] = {}  # SUMO's WAUTs, with their switches
        self.timetable_of: dict[str, str] = {}
        self._open = _Program("", "")

    def element(self, tag: str, given: _Given) -> None:
        """Take in an element with this `tag` and the `given` attributes."""
        if tag == "tlLogic":
            key = given["id"], given.get("programID", "")
            if key in self.programs:  # this only moves its offset, or sets parameters
                known = self.programs[key]
                self._open = replace(known, offset=given.get("offset", known.offset), parameters=dict(known.parameters))
            else:
                self._open = _Program(given.get("type", "static"), given.get("offset", "0"))
                self.running[key[0]] = key[1]
            self.programs[key] = self._open
        elif tag == "phase":
            self._open.phases.append(given)
        elif tag == "param":
            self._open.parameters[given.get("key", "")] = given.get("value", "")
        else:
            self._open = _Program("", "")
            if tag == "WAUT":
                self.timetables[given["id"]] = given, []
            elif tag == "wautSwitch":
                next(reversed(self.timetables.values()))[1].append(given)
            elif tag == "wautJunction":
                self.timetable_of[given["junctionID"]] = given["wautID"]

    def schedule(self, signal: str, begin_s: float, end_s: float) -> list[tuple[float, _Program | None]]:
        """Give the programs of a `signal` from `begin_s` to `end_s`, each with its start. None is one that is off."""
        names = [(begin_s, self.running.get(signal, "off"))]
        if signal in self.timetable_of:
            table, switches = self.timetables[self.timetable_of[signal]]
            zero_s, period_s = (seconds_of(table.get(name, "0")) for name in ("refTime", "period"))
            rounds = np.arange(0, end_s, period_s) if period_s > 0 else [0.0]
            times = sorted((at + zero_s + seconds_of(each["time"]), each["to"]) for at in rounds for each in switches)
            first = [table["startProg"], *(name for time_s, name in times if time_s <= begin_s)][-1]
            names = [(begin_s, first), *(each for each in times if each[0] > begin_s)]
        programs = [(time_s, self.programs.get((signal, name))) for time_s, name in names]
        return [(time_s, each if each and each.phases else None) for time_s, each in programs]

    def cycles(self, signals: Sequence[str], links: Array, time_s: float) -> Cycles:
        """Give the cycle that each of some `links` at these `signals` goes through, by the plans at `time_s`."""
        running = self.started(signals, links, time_s, time_s)
        starts = running.starts[running.state["start"]]
        orders = []
        for phase in starts["phase"].tolist():
            order = [phase]
            while (following := running.phases["next"][order[-1]]) not in order:
                order.append(following)
            orders.append(order)
        phase = np.full((len(signals) + 1, max(map(len, orders), default=1)), -1)  # the last row is for no signal
        for row, order in zip(phase, orders, strict=False):
            row[: len(order)] = order
        phase = phase[links["signal"]]
        phases = np.append(running.phases, np.zeros(1, _PHASE))[phase]
        lights = np.append(running.lights, RED)[
            np.where(phase < 0, -1, phases["first_light"] + links["light"][:, None])
        ]
        is_free = links["signal"] < 0
        lights[is_free, 0] = np.where(links["rule"][is_free], GREEN_GIVING_WAY, GREEN)
        least_s, usual_s = phases["least_s"].clip(0, 1e6), phases["usual_s"]
        most_s = phases["most_s"].clip(0, _LONGEST_GREEN_S)
        for each in (least_s, most_s, usual_s):
            each[is_free, 0] = 1
        return Cycles(lights, least_s, most_s, usual_s, np.append(starts["begin_s"], 0)[links["signal"]])

    def greens(self, signals: Sequence[str], links: Array, time_s: float) -> Greens:
        """Work out the green of some `links` at these `signals`, by the plans that run at `time_s`."""
        cycles = self.cycles(signals, links, time_s)
        is_green = cycles.is_green
        extended_s = np.where(is_green, cycles.most_s, cycles.least_s)
        red = np.cumsum(is_green, axis=1) % is_green.sum(axis=1, keepdims=True).clip(1)  # it numbers the spells of red
        reds_s = np.zeros(red.shape)
        np.add.at(reds_s, (np.arange(len(red))[:, None], red), cycles.usual_s * ~is_green)
        most, usual = (np.average(is_green, axis=1, weights=each) for each in (extended_s, cycles.usual_s))
        return Greens(most, usual, np.sum(reds_s**2, axis=1) / (2 * cycles.usual_s.sum(axis=1)))

    def started(self, signals: Sequence[str], links: Array, begin_s: float, end_s: float) -> Signals:
        """Start some `signals`, which control these `links`, for a run from `begin_s` to `end_s`."""
        when_off = defaultdict[int, dict[int, int]](dict)
        for link in links[links["signal"] >= 0][["signal", "light", "rule"]].tolist():
            when_off[link[0]][link[1]] = GREEN_GIVING_WAY if link[2] else GREEN
        state = np.zeros(len(signals), _SIGNAL)
        starts: list[tuple[float, int, float]] = []
        phases: list[tuple[Any, ...]] = []
        lights: list[int] = []
        for number, signal in enumerate(signals):
            state["start"][number] = len(starts)
            off = [when_off[number].get(light, RED) for light in range(max(when_off[number], default=0) + 1)]
            for time_s, program in self.schedule(signal, begin_s, end_s):
                first = len(phases)
                if program is None:
                    starts.append((time_s, first, time_s))
                    phases.append((len(lights), first, np.inf, np.inf, 1.0, 0.0))
                    lights += off
                    continue
                durations = [seconds_of(each["duration"]) for each in program.phases]
                into_s = 0.0 if program.offset == "begin" else (time_s - seconds_of(program.offset)) % sum(durations)
                index = int(np.searchsorted(np.cumsum(durations), into_s, side="right"))
                starts.append((time_s, first + index, time_s - into_s + sum(durations[:index])))
                gap_s = float(program.parameters.get("max-gap", _MAX_GAP_S))
                for index, (phase, duration_s) in enumerate(zip(program.phases, durations, strict=True)):
                    least_s = most_s = duration_s
                    if program.kind in _ACTUATED and "minDur" in phase:
                        least_s = max(seconds_of(phase["minDur"]), 1.0)
                        most_s = seconds_of(phase.get("maxDur", "inf"))
                    following = int(phase.get("next", "").partition(" ")[0] or (index + 1) % len(durations))
                    phases.append((len(lights), first + following, least_s, max(most_s, least_s), duration_s, gap_s))
                    lights += [_LIGHTS.get(letter, RED) for letter in phase["state"].ljust(len(off))]
            starts.append((np.inf, 0, 0.0))
        return Signals(state, np.array(starts, _START), np.array(phases, _PHASE), np.array(lights, np.int8))


@inline_kernel
def light_at(signals: Signals, link: Any, now_s: float) -> int:
    """Bring the signal of a `link` up to `now_s`, and give the link's light."""
    signal = signals.state[link.signal]
    while signals.starts[signal.start].time_s <= now_s:
        start = signals.starts[signal.start]
        signal.start += 1
        signal.phase = start.phase
        signal.begin_s = start.begin_s
        signal.end_s = start.begin_s + signals.phases[start.phase].least_s
    while signal.end_s <= now_s:
        signal.phase = signals.phases[signal.phase].next
        signal.begin_s = signal.end_s
        signal.end_s += signals.phases[signal.phase].least_s
    light: int = signals.lights[signals.phases[signal.phase].first_light + link.light]
    return light


@inline_kernel
def next_change_s(signals: Signals, link: Any) -> float:
    """Give the earliest time at which the signal of a `link` may change."""
    signal = signals.state[link.signal]
    change_s: float = min(signal.end_s, signals.starts[signal.start].time_s)
    return change_s


@inline_kernel
def hold_green(signals: Signals, link: Any, now_s: float) -> None:
    """Let a vehicle that passes a `link` at `now_s` keep an actuated phase going."""
    signal = signals.state[link.signal]
    phase = signals.phases[signal.phase]
    signal.end_s = min(max(signal.end_s, now_s + phase.gap_s), signal.begin_s + phase.most_s)
