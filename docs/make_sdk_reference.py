"""Write sdk.md from the docstrings of the public names."""

import dataclasses
import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import trajsim
import trajsim_sumo

SECTIONS = ("Args:", "Attributes:", "Returns:", "Yields:")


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


def members(kind: type) -> Iterator[str]:
    """Yield the options of a class of options, or else the first sentence on each of its own public members."""
    if issubclass(kind, trajsim.Options) and kind is not trajsim.Options:
        for field in dataclasses.fields(kind):
            default = "" if field.default in (None, dataclasses.MISSING) else f"={field.default!r}"
            yield f"- `{field.name}{default}`: {' '.join(field.metadata['option'].help.split())}"
        return
    for name, member in vars(kind).items():
        member = getattr(member, "__func__", member)
        if not name.startswith("_") and inspect.isfunction(member) and member.__doc__:
            yield f"- {call(name, member)}: {prose(member.__doc__).splitlines()[0]}"
        elif (
            not name.startswith("_")
            and hasattr(member, "__get__")
            and type(member).__name__.endswith("property")
            and member.__doc__
        ):
            yield f"- `{name}`: {prose(member.__doc__).splitlines()[0]}"


def entry(name: str, value: object) -> str:
    """Describe one public name."""
    if inspect.isfunction(value):
        parts = [call(name, value), prose(value.__doc__)]
    elif inspect.isclass(value) and value.__module__.startswith("trajsim"):
        parts = [prose(value.__doc__), "\n".join(members(value))]
    else:
        parts = [prose(value.__doc__) if inspect.ismodule(value) else "A name for use in type annotations."]
    return "\n\n".join(filter(None, [f"### {name}", *parts]))


def reference() -> str:
    """Give the whole page."""
    parts = [
        "# SDK reference",
        "This page is made from the docstrings.",
        "[Commands and conventions](reference.md#the-sdk) says how the pieces fit.",
    ]
    for package in (trajsim, trajsim_sumo):
        parts += [
            f"## {package.__name__}",
            *(entry(name, getattr(package, name)) for name in sorted(package.__all__, key=str.lower)),
        ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("sdk.md").write_text(reference(), encoding="utf-8")
