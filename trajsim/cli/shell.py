"""What every command shares: `--json`, progress on stderr, and the way a result is shown."""

import functools
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from trajsim.errors import TrajsimError

Result = Mapping[str, Any]
Body = Callable[..., Result]


def command(show: Callable[[Result], str] | None = None) -> Callable[[Body], click.Command]:
    """Make a command of a function that returns its result. `show` words the result for people."""

    def decorate(body: Body) -> click.Command:
        @functools.wraps(body)
        def wrapper(*, as_json: bool, **options: Any) -> None:
            from trajsim.progress import show_progress

            with show_progress():
                result = body(**options)
            click.echo(json.dumps(result, allow_nan=False) if as_json else (show or outline)(result))

        made = click.command()(wrapper)
        made.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."))
        return made

    return decorate


def outline(result: Result) -> str:
    """A result as indented lines."""
    return "\n".join(_lines(result, ""))


def _lines(result: Result, indent: str) -> Iterator[str]:
    for key, value in result.items():
        name = f"{indent}{key.replace('_', ' ')}:"
        if isinstance(value, Mapping):
            yield from [name, *_lines(value, indent + "  ")] if value else []
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            yield from [name, *(f"{indent}  " + ", ".join(_lines(item, "")) for item in value)]
        elif isinstance(value, list):
            more = f" and {len(value) - 12:,} more" if len(value) > 12 else ""
            yield from [f"{name} {', '.join(map(str, value[:12]))}{more}"] if value else []
        elif value is not None:
            yield f"{name} {value:,}" if type(value) is int else f"{name} {value}"


def check_table_output(output: Path, *inputs: Path | None) -> None:
    """Like `check_output`, for a Parquet file."""
    check_output(output, *inputs)
    if output.suffix.lower() in (".csv", ".xlsx", ".xml", ".json", ".geojson"):
        raise TrajsimError(
            f"This command writes Parquet, not {output.suffix}; name a .parquet file, or use `trajsim export`."
        )


def check_output(output: Path, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output file that is a folder or one of the inputs."""
    if output.is_dir():
        raise TrajsimError(f"{output} is a folder; name a file to write.")
    for source in inputs:
        if source and source.exists() and output.exists() and output.samefile(source):
            raise TrajsimError(f"{output} is also an input, and would be lost; write to another file.")
