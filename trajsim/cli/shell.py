"""What every command shares: `--json`, progress on stderr, and the way a result is shown."""

import functools
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from trajsim._support import (
    FileKind,
    Options,
    Report,
    TrajsimError,
    check_replaceable,
    existing_file,
    protecting_inputs,
)
from trajsim.cli.declaring import PluginFlag, plugin_flags, value_of, with_flags
from trajsim.cli.wording import Result, Show, outline

Body = Callable[..., Result]
PluginOptions = Callable[[], Mapping[str, type[Options]]]
_OUTPUTS = ("output", "html", "csv")


class _Command(click.Command):
    """A command whose plug-ins add their flags only when it is used, as loading them is slow."""

    plugins: PluginOptions | None = None

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        if self.plugins:
            taken = ["-h", "--help", *(flag for each in self.params for flag in each.opts)]
            self.params += plugin_flags(self.plugins(), taken)
            self.plugins = None
        return super().get_params(ctx)


def command(
    show: Show = outline, plugins: PluginOptions | None = None, passed: Callable[[Result], bool] | None = None
) -> Callable[[Body], click.Command]:
    """Make a command of a function that returns its result. It gets `--json`, progress, and flags in its messages.

    Args:
        show: It words the result for people. By default that is an indented outline.
        plugins: It gives the `Options` class of each plug-in that the command can use, by name. Their fields become
            flags, and the function gets those that the user has set as the dict `plugin_options`.
        passed: It tells whether the result is a pass. Any other is printed all the same, with the exit code 3.

    Returns:
        The decorator.
    """

    def decorate(body: Body) -> click.Command:
        @functools.wraps(body)
        def wrapper(*, as_json: bool, **given: Any) -> None:
            from trajsim._support import show_progress

            # Where a plug-in's option has the keyword of one of the command's own, a message means the one in use.
            in_use = [each for each in made.params if given.get(str(each.name)) not in (None, ())]
            try:
                if plugins:
                    added = [each for each in made.params if isinstance(each, PluginFlag)]
                    values = [
                        (each.declared.name, value_of(each.declared, given.pop(str(each.name)))) for each in added
                    ]
                    given["plugin_options"] = {name: value for name, value in values if value is not None}
                outputs = [each.resolve() for name in _OUTPUTS if isinstance(each := given.get(name), Path)]
                if len(set(outputs)) < len(outputs):
                    raise TrajsimError("The page and another output would be one file; give `html` another name.")
                with show_progress(), protecting_inputs():
                    result = body(**given)
            except TrajsimError as error:
                raise TrajsimError(with_flags(str(error), [*in_use, *made.params], given)) from error
            page = {"html": str(given["html"])} if given.get("html") else {}
            click.echo(json.dumps(_with_balances(result), allow_nan=False) if as_json else show({**result, **page}))
            if passed and not passed(result):
                raise click.exceptions.Exit(3)

        made = click.command(cls=_Command)(wrapper)
        made.plugins = plugins
        made.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON."))
        return made

    return decorate


def _with_balances(result: Result) -> dict[str, Any]:
    """The result, in which each report has its balances under the key `balance`."""
    figures = {key: _with_balances(value) if isinstance(value, Mapping) else value for key, value in result.items()}
    if isinstance(result, Report) and result.balances:
        figures["balance"] = {unit: asdict(balance) for unit, balance in result.balances.items()}
    return figures


def check_output(output: Path, kind: FileKind, *inputs: object, force: bool) -> None:
    """Refuse, before any work is done, an output file that would replace an input or the user's own work.

    Args:
        output: The file to write.
        kind: What it will hold.
        *inputs: What the command will read. Each may be a file, or a folder or glob of GPS.
        force: Whether it may replace anything but an input.
    """
    for source in inputs if output.exists() else ():
        if isinstance(source, str | Path) and os.path.isfile(source):  # noqa: PTH113
            existing_file(source)
        elif isinstance(source, Path):
            from trajsim.readers.gps.files import files_in

            list(files_in([source]))
    check_replaceable(output, kind, force=force)
    if kind in ("trips file", "days file") and output.suffix.lower() in (".csv", ".xlsx", ".xml", ".json", ".geojson"):
        raise TrajsimError(
            f"This command writes Parquet, not {output.suffix}; name a .parquet file, or use `trajsim export`."
        )
