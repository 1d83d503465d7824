"""What the commands that read counts and matrices share."""

import functools
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import click

from trajsim._support import Options, Report, TrajsimError, option
from trajsim.cli.declaring import PATH, Decorator, flags
from trajsim.readers.options import CountOptions

if TYPE_CHECKING:
    from trajsim.data import DaysOff


@dataclass(frozen=True, kw_only=True)
class DayOptions(Options):
    """Which dates are days off, where no model says so."""

    weekend: str | None = option(None, "The weekend's days, or none.  [default: sat,sun]", metavar="DAY,...")
    holidays: str | None = option(None, "Dates that are days off too.", metavar="YYYY-MM-DD,...")

    def days_off(self) -> "DaysOff":
        """Give them as the readers take them."""
        from trajsim.data import DaysOff
        from trajsim.models.demand.calendar import parse_holidays, parse_weekend

        return DaysOff(parse_weekend(self.weekend or "sat,sun"), parse_holidays(self.holidays or ()))

    def refuse_without_days(self, report: Report) -> None:
        """Refuse those that had no day to act on, by the `report` of reading."""
        days_by = report["days_by"]
        self.refuse_unused(["weekend"] * bool(days_by) + ["holidays"] * ("dates" in days_by), "files without dates")


def per_file_flag(group: str) -> Decorator:
    """Give a command the flag for one file's own options. They join those of its `group`. It goes below `flags`."""

    @click.command(add_help_option=False)
    @flags(own=CountOptions)
    def parse(own: CountOptions) -> dict[str, Any]:
        return own.changed()

    def decorate(body: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(body)
        def wrapper(*, per_file: tuple[tuple[Any, str], ...], **given: Any) -> Any:
            own: dict[Any, dict[str, Any]] = {}
            for path, text in per_file:
                try:
                    own[path] = own.get(path, {}) | parse.main(shlex.split(text), standalone_mode=False)
                except (click.UsageError, ValueError) as error:
                    cause = error.format_message() if isinstance(error, click.UsageError) else str(error)
                    raise TrajsimError(f"`per_file` can't give {text!r} to {path} ({cause}); correct it.") from None
            return body(**given | {group: replace(given[group], per_file=own)})

        text = "Options for one of several files, in quotes, as in '--date-order day-first'."
        return click.option("--per-file", type=(PATH, str), multiple=True, metavar="PATH OPTIONS", help=text)(wrapper)

    return decorate
