"""DATASHEET.md, which explains a release's manifest to the partner."""

from collections.abc import Iterator, Mapping
from typing import Any

from trajsim.privacy import tables
from trajsim.privacy.advice import NOT_PROTECTED, meaning_of

UNITS = {
    "person": "one person, with all their trips",
    "person-day": "one day of one person: their trips that begin on one date",
    "trip": "one trip, with its route and times",
}
_DAYS = {"working_day": "a working day", "day_off": "a day off"}
_TABLES = """
## The tables

`od.csv` has the trips between the owner's zones in each part of the day. It leaves out trips that begin or end in no
zone. `flows.csv` has the vehicles on each road and their mean speed, with any wait at the road's end, by the hour in
which their trips began. Each `count` is that of one day of its `day_type`. A pair or a road on which the model has next
to no trips has no row, though real trips may lie there.

With its {zones:,} zones the matrix is **{grade}**: a usual trip's cell is known to within {within_share:.0%}.

`low` and `high`, and `speed_low` and `speed_high`, are meant to hold the real figure nine times in ten. They allow for
the noise and for the model's error, part of which is assumed and not measured. The errors of neighbouring cells go
together, so the range of a sum is not the sum of the ranges. A matrix of fewer zones has narrower ranges.
"""


def data_sheet(manifest: Mapping[str, Any]) -> str:
    """Return the text of the sheet for a `manifest`."""
    ranges = manifest["ranges"]
    by_class = manifest.get("by_class", {manifest["vclass"]: manifest})
    minutes = [f"{seconds / 60:.1f}" for seconds in ranges["mean_duration_s"]]
    km = [f"{metres / 1000:.2f}" for metres in ranges["mean_distance_m"]]
    spent = manifest["epsilon_spent_so_far"]
    day = _DAYS[manifest["day"]]
    volumes = [f"| trips on {_DAYS[kind]} | {low:,} to {high:,} |" for kind, (low, high) in ranges["trips_on"].items()]
    volumes += [
        "| {} trips on {} | {:,} to {:,} |".format(vclass, day, *each["ranges"]["trips_on"][manifest["day"]])
        for vclass, each in manifest.get("by_class", {}).items()
    ]
    caps = " or ".join(f"{each['bounds']['trips_per_unit']:,} {vclass}" for vclass, each in by_class.items())
    not_measured = "" if "pace_by_hour" in manifest["tables"] else " Speeds do not change with the hour."
    newline = "\n"
    return f"""# About these trips

The {manifest["trips"]:,} trips in this folder are synthetic: nobody made them. They were drawn from counts of real
trips, after random noise had been added to every count. They stand for **{day}**, which has about
{manifest["trips_on"][manifest["day"]]:,} trips. Their date, {manifest["nominal_date"]}, is nominal. The number of days
in the data is {manifest["days_are"]}.

## What is protected

The unit of protection is **{UNITS[manifest["unit"]]}**. Where the data names vehicles or devices and not people,
each of those is taken as a person.

Had any one unit been left out of the data, this folder would have come out almost the same. Precisely: it is
differentially private with epsilon {manifest["epsilon"]:g} and delta {manifest["delta"]:g},
for adding or removing one unit. This holds whatever else the reader knows, and for any number of further trips drawn
from `model.trajsim`.

With this release, the owner has spent epsilon {spent:g} on this data so far, at the same delta. A smaller epsilon
protects more. {meaning_of(spent)}

## What is not

{"".join(f"- {caveat}{newline}" for caveat in not_covered(manifest["unit"]))}
## How far off it may be

These ranges are worked out from the noise. Each holds the real figure at least nine times in ten.

| Figure | Range |
|---|---|
{newline.join(volumes)}
| a trip's mean duration | {minutes[0]} to {minutes[1]} minutes |
| a trip's mean distance | {km[0]} to {km[1]} km |

The main roads are the busiest ones, which together have half of the traffic. These are their flows on {day}:

| Class and hours | Main roads | Mean vehicles on one | The real flow is within | Grade |
|---|---|---|---|---|
{newline.join(_flow_rows(by_class))}

Good flows will do for a study. Rough ones show which roads are busy, but the figure for any one road is only a hint.
**Do not use flows that are graded unfit.** Quiet streets and single pairs of places are mostly noise.
Where trips go changes between the parts of the day, and not within one: {_parts()}.{not_measured}

Two things may be missing:

- No unit counts for more than {caps} trips. The noise hides a group of fewer than about
  {manifest["bounds"]["units_that_the_noise_hides"]:,} units. If such a group makes far more trips than the rest, or far
  longer ones, most of that is missing from every figure and range here.
- It has these vehicle classes: {", ".join(by_class)}. Any other in the data is left out, as the owner chose
  or since it has too few units.
{_TABLES.format_map(ranges["matrix"]) if "matrix" in ranges else ""}
## Use

    sumo -c scenario.sumocfg
    trajsim export model.trajsim --sumo --begin 07:00 --end 09:00 -o morning

The model draws {day} too, unless `--date` names a day of the other kind.
`manifest.json` lists the noise on each table, and a checksum of each file.
"""


def not_covered(unit: str) -> list[str]:
    """Say what the guarantee for this `unit` does not cover."""
    return [
        NOT_PROTECTED[unit],
        "Someone who has several ids in the data, such as several vehicles, is several units, and is protected less.",
        "What many people do alike is meant to show: busy streets, rush hours, where the fleet works.",
        "Later releases from the same data add to the risk. The owner's ledger adds them up.",
        "The road network, and any period and zones that the owner named, are treated as public.",
        "A synthetic trip may resemble a real one by chance. That is no evidence that the real one is in the data.",
    ]


def _flow_rows(by_class: Mapping[str, Any]) -> Iterator[str]:
    hours = {"main_roads": "the whole day"} | {name: _named(name) for name in tables.PEAKS}
    for vclass, figures in by_class.items():
        for key, name in hours.items():
            roads = figures["ranges"][key]
            cells = (f"{roads[each]:,}" for each in ("count", "mean_flow_per_day", "within_per_day"))
            yield f"| {vclass}, {name} | {' | '.join(cells)} | {roads['grade']} |"


def _named(part: str) -> str:
    return "{} {:02d}:00-{:02d}:00".format(part.replace("_", " "), *tables.PARTS_OF_A_DAY[part])


def _parts() -> str:
    return ", ".join(map(_named, tables.PARTS_OF_A_DAY))
