"""A command's result in a few lines for a person: what came out, what needs a decision, and the files written."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

Result = Mapping[str, Any]
Show = Callable[[Result], str]

_FIELD = re.compile(r"\{([\w.]+)(\??)(?::([^}]*))?\}")
_LISTED = 3
_SCREENED = 5

# What any step may have to report, by its key. Each is said wherever in a result it stands, unless it is empty.
_FINDINGS = {
    "columns": "Columns: {columns}.",
    "defaults": "Assumed: {defaults}.",
    "files_not_read": "Files that were not read: {files_not_read}.",
    "rows_dropped": "Rows left out: {rows_dropped}.",
    "tracks_without_a_trip": "{tracks_without_a_trip?} of {tracks} tracks gave no trip.",
    "days_left_out": "Days left out: {days_left_out}.",
    "left_out": "Left out: {left_out}.",
    "left_out_of_the_scenario": "Left out of the scenario: {left_out_of_the_scenario}.",
    "left_out_of_the_matrix": "Left out of the matrix: {left_out_of_the_matrix}.",
    "left_out_of_the_flows": "Left out of the flows: {left_out_of_the_flows}.",
    "of_a_type_that_no_scenario_defines": "{of_a_type_that_no_scenario_defines?} trips name a vehicle type that is not "
    "defined here, and have SUMO's usual one.",
    "denied_the_rerouting_device": "{denied_the_rerouting_device?} vehicles of your own types leave the map, so they "
    "get no rerouting device. Inject them live if they need one.",
    "trips_that_did_not_arrive": "{trips_that_did_not_arrive?} trips did not arrive, so their times are too low.",
    "settings_set_aside": "These settings of the scenario were set aside, so that each trip is driven: "
    "{settings_set_aside:all}.",
    "trips_not_counted": "Trips that are not counted: {trips_not_counted?}.",
    "trips_by_other_modes_left_out": "Left out: {trips_by_other_modes_left_out?} trips by other modes.",
    "left_the_network_at": "Tracks left the network {left_the_network_at.first.times} times after edge "
    "{left_the_network_at.first.after_edge}: {left_the_network_at.first.cause}.",
    "driven_for_lack_of_lanes": "{driven_for_lack_of_lanes?} walks and bicycle rides are driven, as the network has no "
    "lanes for them. `trajsim network --sidewalks` adds some.",
    "ends_moved": "{ends_moved?} ends of trips were moved to the nearest road that serves them.",
    "rerouted_for_their_class": "{rerouted_for_their_class?} trips took another route that their class may drive.",
    "stray_dates": "Dates from a wrong clock: {stray_dates}.",
    "holidays": "Taken as holidays: {holidays}.",
    "weekdays_never_logged": "Never logged, and drawn like other days: {weekdays_never_logged}.",
    "not_on_the_network": "Counts that are not on the network: {not_on_the_network}.",
    "edges_that_the_network_lacks": "The zones name edges that the network lacks: {edges_that_the_network_lacks}.",
    "without_a_road": "Zones without a road: {without_a_road}.",
    "not_joined": "Zones that no route joins: {not_joined}.",
    "over_capacity": "Counts above their road's capacity: {over_capacity}.",
    "contradictory": "Counts that contradict each other: {contradictory}.",
    "on_no_route": "Counts that no route passes: {on_no_route}.",
    "not_met": "Counts that are not met: {not_met}.",
    "not_scored": "Counts that were not scored: {not_scored}.",
    "overloaded_roads": "Roads with more traffic than they can carry: {overloaded_roads}.",
    "slot_minutes": "The days have cells of {cell_m:g} m, and {slot_minutes:g}-minute slots.",
    "share_of_km_within_slots": "Errands within one slot are lost: at least {share_of_km_within_slots?:.0%} of the "
    "distance. A shorter --slot keeps more.",
    "share_of_modes_by": "The modes of the moves come from labels for {share_of_modes_by.label:.0%}, from speed for "
    "{share_of_modes_by.speed:.0%}, and from length alone for {share_of_modes_by.length:.0%}, which is only a guess.",
    "note": "{note}",
}
_FILES = (
    "Wrote {output}.",
    "Wrote {files:all}.",
    "Wrote {html}.",
    "{files:if}Removed {removed:all}, of an earlier export.",
)

LEDGER = (
    "By {unit}, the ledger has spent an epsilon of {spent} of its budget of {budget}, at delta {delta}.",
    "The next release may have an epsilon of up to {largest_next_release}.",
    "Its last entry is for {releases.last.recipient}, at {releases.last.time}: {releases.last.state}.",
    "{caution}",
)
MODEL: tuple[str | Show, ...] = (  # what a model's summary says of its data
    "Origin: {origin}.",
    lambda result: filled(
        "It may show single people's habits, as they were kept or the data does not say who is who. Keep it as safe "
        "as the data."
        if result.get("origin") == "like-real"
        else "The habits of its {data.people_blurred} people are blurred, which is no privacy guarantee.",
        result,
    ),
    "{data.has_tours?:if}The data has whole vehicles, so it can draw their tours too: add --tours.",
    "Trips a day by class: {data.classes}.",
    "Logged: {calendar.logged}. The weekend is {calendar.weekend}.",
    lambda result: "\n".join(
        f"Trips on {days}: {trips:,}." for days, trips in result.get("calendar", {}).get("trips_on", {}).items()
    ),
    lambda result: "\n".join(
        filled(f"Modality {name}: {{share:.0%}} of the days, at {{speed_kmh}} km/h over {{distance_km}} km.", each)
        for name, each in result.get("modalities", {}).items()
    ),
    "An average day has {check.trips_per_day.generated} trips, {check.km_per_day.generated} km and "
    "{check.hours_per_day.generated} hours; the real one has {check.trips_per_day.real}, {check.km_per_day.real} and "
    "{check.hours_per_day.real}.",
    "Its flows on the roads have an R² of {check.flow_r2.generated:.2f} against its data.",
    "That is what blurring costs: a model that kept people's habits would have about "
    "{check.flow_r2.with_habits_kept:.2f}. More people would lower the cost.",
)


def saying(*sentences: str | Show, findings: bool = True) -> Show:
    """Word a result by some `sentences`. Its `findings` follow, unless they are not wanted, and then its files.

    A sentence is a function of the result, or text with fields such as {trips}, {data.km:.0f} or {sites.first.edge}.
    It is left out if a field is missing or empty, or if one with a question mark, as in {teleports?}, is 0 or false.
    """

    def show(result: Result) -> str:
        lines = [each(result) if callable(each) else filled(each, result) for each in sentences]
        lines += _findings(result) if findings else []
        lines += [filled(each, result) for each in _FILES]
        return "\n".join(dict.fromkeys(filter(None, lines)))

    return show


def filled(sentence: str, result: Result) -> str:
    """Fill in the fields of a `sentence` from a `result`, or give empty text if it lacks one."""
    try:
        return _FIELD.sub(lambda field: _text(_value(result, field[1], bool(field[2])), field[3] or ""), sentence)
    except (LookupError, TypeError):  # results of several kinds share some keys
        return ""


def _value(result: Any, path: str, needs_more_than_0: bool) -> Any:
    for name in path.split("."):
        result = result[{"first": 0, "last": -1}[name] if isinstance(result, list) else name]
    if result in (None, "", [], {}) or (needs_more_than_0 and not result):
        raise LookupError(path)
    return result


def _text(value: Any, form: str) -> str:
    """Spell a `value` in some `form`.

    That is a number's format; `all` for a whole list; `words` for keys that are our own; or `if` for no text at all.
    """
    if form == "if":
        return ""
    if isinstance(value, Mapping):  # counts by cause, or names by role
        pairs = [(name.replace("_", " ") if form == "words" else name, each) for name, each in value.items() if each]
        return ", ".join(f"{name}={each}" if isinstance(each, str) else f"{name} ({each:,})" for name, each in pairs)
    if isinstance(value, list):
        names = list(dict.fromkeys(_road(each) if isinstance(each, Mapping) else str(each) for each in value))
        shown = names if form == "all" or len(names) <= _LISTED + 1 else names[:_LISTED]
        between = "; " if any(", " in name for name in shown) else ", "
        return between.join(shown) + " and more" * (len(shown) < len(names))
    return format(value, form or ("" if isinstance(value, str) else ",.10g"))


def _road(row: Result) -> str:
    return f"{row['street']} ({row['edge']})" if "street" in row else str(row.get("edge"))


def _findings(result: Result) -> Iterator[str]:
    for key, value in result.items():
        if key == "understood":
            yield from value
        elif key == "screened":
            yield from _screened(value, result["screened_in_all"])
        elif key in _FINDINGS:
            total = result.get(f"{key}_in_all", len(value)) if isinstance(value, list) else 0
            is_cut = total > _LISTED + 1 and f"{{{key}}}" in _FINDINGS[key]
            yield filled(_FINDINGS[key], result) + f" There are {total:,} in all; --json lists them." * is_cut
        elif isinstance(value, Mapping):
            yield from _findings(value)


def _screened(entries: list[dict[str, str]], total: int) -> Iterator[str]:
    for each in entries[:_SCREENED]:
        where = ", ".join([each["edge"], *(f"{name} {each[name]}" for name in ("detector", "lane") if name in each)])
        yield f"Left out as {each['why']}: {where}, {each['time']} ({each['counts']})."
    if total > _SCREENED:
        yield f"Screening left out {total:,} such stretches in all; --json lists up to 1,000."


def outline(result: Result, indent: str = "") -> str:
    """Give a whole `result` as lines, each with an `indent`. It serves a command that has no wording of its own."""
    return "\n".join(
        f"{indent}{key.replace('_', ' ')}:"
        + (f"\n{outline(value, indent + '  ')}" if isinstance(value, Mapping) else f" {value}")
        for key, value in result.items()
    )
