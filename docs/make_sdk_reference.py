"""Write sdk.md and sdk-plugins.md from the docstrings of the public names."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import trajsim
import trajsim_sumo

SECTIONS = ("Args:", "Attributes:", "Returns:", "Yields:")
# What a user needs first, each with a line on it and, for a class, the members that matter.
FIRST = {
    "read_network": ("opens a SUMO network", ""),
    "real_trips": ("makes trips of GPS, or opens finished ones", ""),
    "TSTrajGen": ("learns a model from those", "fit"),
    "load": ("opens a saved model", ""),
    "TripModel": ("draws new trips", "generate stream save replace from_parts summary"),
    "Trips": ("holds real or new trips", "route flows driven_m duration_s concat to_arrow to_geodataframe save"),
    "export": ("writes them for SUMO, or as tables", ""),
    "DemandInjector": ("feeds them into a running SUMO; it is in `trajsim_sumo`", ""),
    "calibrate": ("fits a model to counts or a matrix", ""),
    "adapt": ("carries a model onto an edited network", ""),
    "forecast": ("adds growth or a development to it", ""),
    "compare": ("says what those change", ""),
    "release": ("makes a private release for a partner", ""),
}
FOR_USERS = {
    "Networks and zones": "build_network RoadNetwork Zones read_zones roads_at",
    "GPS, trips and days": "read_traces Traces match match_file read_trips stream_trips write_trips TripStream "
    "without_parking trips_for_class to_days read_days Days Frame DaysOff trips_of_days",
    "Models and their parts": "LogitModel CSGAN Segment VehicleClass Departures ODDemand RouteDemand LogitRouteChoice "
    "TravelTimes avoiding",
    "Counts, schemes and scores": "read_counts Counts read_matrix ODMatrix validate Validation assign Comparison "
    "JunctionTables LinkFlows evaluate evaluate_days Evaluation write_report",
    "Live": "simulate Closure",
    "Privacy": "forecast_release check_release Ledger split audit",
    "Reports and errors": "info Report Balance TrajsimError NoDepartures show_progress",
}


def prose(docstring: str | None) -> str:
    """Turn a docstring into Markdown, with a list item for each parameter."""
    blocks = []
    for block in inspect.cleandoc(docstring or "").split("\n\n"):
        heading, _, rest = block.partition("\n")
        if heading in SECTIONS[:2]:
            items = (" ".join(item.split()).partition(": ") for item in re.split(r"\n(?=    \S)", rest))
            blocks.append("\n".join(f"- `{name}`: {text}" for name, _, text in items))
        else:
            blocks.append(" ".join(block.split()))
    return "\n\n".join(blocks)


def call(name: str, function: object) -> str:
    """Write how a function is called, without its types."""
    signature = inspect.signature(function)
    parameters = [
        each.replace(annotation=each.empty) for key, each in signature.parameters.items() if key not in ("self", "cls")
    ]
    return re.sub(
        r"<[^>]*>", "...", f"`{name}{signature.replace(parameters=parameters, return_annotation=signature.empty)}`"
    )


def members(kind: type, chosen: str = "") -> Iterator[str]:
    """Yield the options of a class of options, or else the first sentence on its own members or the `chosen` ones."""
    if issubclass(kind, trajsim.Options) and kind is not trajsim.Options:
        for field in dataclasses.fields(kind):
            default = "" if field.default in (None, dataclasses.MISSING) else f"={field.default!r}"
            yield f"- `{field.name}{default}`: {' '.join(field.metadata['option'].help.split())}"
        return
    for name in chosen.split() or vars(kind):
        member = inspect.getattr_static(kind, name)
        member = getattr(member, "__func__", member)
        if chosen and inspect.isfunction(member) and "Args:" in member.__doc__:
            yield f"\n#### {call(name, member)}\n\n{prose(member.__doc__)}\n"
        elif not name.startswith("_") and inspect.isfunction(member) and member.__doc__:
            yield f"- {call(name, member)}: {prose(member.__doc__).splitlines()[0]}"
        elif (
            not name.startswith("_")
            and hasattr(member, "__get__")
            and type(member).__name__.endswith("property")
            and member.__doc__
        ):
            yield f"- `{name}`: {prose(member.__doc__).splitlines()[0]}"


def value_of(name: str) -> object:
    """Give what a public `name` stands for."""
    return getattr(trajsim if name in trajsim.__all__ else trajsim_sumo, name)


def entry(name: str, chosen: str = "") -> str:
    """Describe one public name, perhaps with only some `chosen` members."""
    value = value_of(name)
    if inspect.isfunction(value):
        parts = [call(name, value), prose(value.__doc__)]
    elif inspect.isclass(value) and value.__module__.startswith("trajsim"):
        parts = [prose(value.__doc__), "\n".join(members(value, chosen)).strip()]
    else:
        parts = [prose(value.__doc__) if inspect.ismodule(value) else "A name for use in type annotations."]
    return "\n\n".join(filter(None, [f"### {name}", *parts]))


def reference() -> dict[str, str]:
    """Give each page by its file name. Options are a user's, and any other name that is not listed is an author's."""
    named = {*FIRST, *" ".join(FOR_USERS.values()).split()}
    others = sorted({*trajsim.__all__, *trajsim_sumo.__all__} - named, key=str.lower)
    options = [name for name in others if name.endswith(("Options", "Config")) and name != "Options"]
    for_users = [
        "# SDK reference",
        "Most work needs these thirteen names. [Commands and conventions](reference.md#the-sdk) says how they fit.\n"
        "The names for [plug-in authors](sdk-plugins.md) have their own page. Both are made from the docstrings.",
        "| Name | What it does |\n|---|---|\n"
        + "\n".join(f"| [`{name}`](#{name.lower()}) | {does} |" for name, (does, _) in FIRST.items()),
        "## The first thirteen",
        *(entry(name, chosen) for name, (_, chosen) in FIRST.items()),
    ]
    for title, names in (FOR_USERS | {"Options": " ".join(options)}).items():
        for_users += [f"## {title}", *map(entry, names.split())]
    for_authors = [
        "# SDK reference for plug-in authors",
        "[Plug-ins](plugins.md) says how to use these names. The others are in the [SDK reference](sdk.md).",
        "## Names",
        *(entry(name) for name in others if name not in options),
    ]
    return {"sdk.md": "\n\n".join(for_users) + "\n", "sdk-plugins.md": "\n\n".join(for_authors) + "\n"}


if __name__ == "__main__":
    for page, text in reference().items():
        Path(__file__).with_name(page).write_text(text, encoding="utf-8")
