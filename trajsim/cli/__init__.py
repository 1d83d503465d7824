"""The command line. Each command is a thin module that imports the SDK only when it runs."""

import gc
import json
import re
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import entry_points
from typing import NoReturn

import click

from trajsim import __version__
from trajsim._support import TrajsimError
from trajsim.cli.declaring import flags
from trajsim.cli.shell import command
from trajsim.cli.tables import per_file_flag
from trajsim.cli.wording import saying

__all__ = ["command", "flags", "main", "per_file_flag", "run", "saying"]

_BUILT_IN = (
    "demo", "network", "match", "days", "train", "counts", "matrix", "calibrate", "adapt", "forecast", "assign",
    "generate", "export", "evaluate", "compare", "release", "ledger", "split", "audit", "info",
)  # fmt: skip

# How torch, the loader of libraries, threads and C++ say that memory has run out.
_OUT_OF_MEMORY = re.compile(
    r"(?i)(can't|cannot) allocate memory|out of memory|failed to map segment|start new thread|bad_alloc"
)


class _Commands(click.Group):
    """Our commands, and those that packages add through the `trajsim.commands` entry points."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*_BUILT_IN, *sorted(entry_points(group="trajsim.commands").names - set(_BUILT_IN))]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command: click.Command | None = None
        if cmd_name in _BUILT_IN:
            command = getattr(import_module(f"trajsim.cli.{cmd_name}"), cmd_name)
        for point in () if command else entry_points(group="trajsim.commands", name=cmd_name):
            command = point.load()
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="trajsim")
def commands() -> None:
    """Learn how a city travels from GPS, and generate new trips for SUMO. Try `trajsim demo` first."""


def main() -> NoReturn:
    """Run this process's command line, and exit with its code."""
    for name in ("SIGTERM", "SIGHUP"):  # so that drafts and child processes are cleared; nohup ignores the second
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    gc.set_threshold(100_000)  # imports and XML make many objects and no garbage; this saves a sixth of a short run
    code = run(sys.argv[1:])
    gc.freeze()  # and none is worth collecting on the way out
    sys.exit(code)


def run(arguments: Sequence[str]) -> int:
    """Run the command line `arguments`, and give its exit code. A user's mistake is one sentence on stderr."""
    try:
        return int(commands.main(list(arguments), "trajsim", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        return 0
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else "trajsim"
        code = 2
        message = f"{error.format_message().rstrip('.')}; see `{where} --help`."
    except click.Abort as error:
        code = 130
        message = _with_notes("Interrupted; no output was changed.", error.__cause__ or error.__context__)
    except TrajsimError as error:
        code = 1
        message = str(error)
    except (MemoryError, ImportError, OSError, RuntimeError) as error:
        code = 1
        if isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
            message = "There is not enough memory; close other programs or use less data."
        elif isinstance(error, OSError):
            message = f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}."
        else:
            raise
        message = _with_notes(message, error)
    click.echo(f"Error: {message}", err=True)
    if "--json" in arguments:
        click.echo(json.dumps({"error": message}))
    return code


def _with_notes(message: str, error: BaseException | None) -> str:
    """The `message`, and then what the SDK noted on the `error` of the state that it leaves behind."""
    return " ".join([message, *getattr(error, "__notes__", ())])
