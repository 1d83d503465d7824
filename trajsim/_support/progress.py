"""Progress bars on stderr. The SDK is silent unless it runs inside `show_progress()`."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from trajsim._support.memory import release_memory

log = logging.getLogger("trajsim")
_LOG_EVERY_S = 10.0  # where there is no terminal to redraw
_console: ContextVar[Console | None] = ContextVar("console", default=None)


class _ConsoleHandler(logging.Handler):
    """Prints log messages through the console that draws the bars, so that they do not garble each other."""

    def __init__(self, console: Console) -> None:
        super().__init__()
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        self.console.print(record.getMessage(), markup=False, highlight=False, emoji=False, soft_wrap=True)


@contextmanager
def show_progress() -> Iterator[None]:
    """Within this block, long jobs draw progress bars and print their messages on stderr."""
    console = Console(stderr=True)
    handler = _ConsoleHandler(console)
    level = log.level
    token = _console.set(console)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        _console.reset(token)


@contextmanager
def stage(title: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show one stage of a job as a progress bar, or as a log line now and then where there is no terminal.

    Args:
        title: What the stage does.
        total: The amount of work, in any unit, if it is known.

    Yields:
        A function to call with each further amount that is done.
    """
    release_memory()
    console = _console.get()
    if console is None or not console.is_terminal:
        so_far = 0.0
        with status_line(title) as say:

            def advance(done: float) -> None:
                nonlocal so_far
                so_far += done
                say(f"{min(so_far / total, 1):.0%}" if total else "still at work")

            yield advance
        return
    columns = (TextColumn("{task.description:<34}", markup=False), BarColumn(), TaskProgressColumn())
    with Progress(*columns, TimeElapsedColumn(), console=console, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=total)
        yield lambda done: bar.advance(task, done)
        bar.update(task, total=1, completed=1)


@contextmanager
def status_line(title: str) -> Iterator[Callable[[str], None]]:
    """Show a job of unknown length as a line that changes, or as a log line now and then where there is no terminal.

    Args:
        title: What the job does.

    Yields:
        A function to call with the latest state, as text.
    """
    console = _console.get()
    logged = time.monotonic()
    if console is not None and console.is_terminal:
        with console.status(title) as status:
            yield lambda state: status.update(f"{title}  {state}")
        return

    def note(state: str) -> None:
        nonlocal logged
        if time.monotonic() > logged + _LOG_EVERY_S:
            logged = time.monotonic()
            log.info("%s  %s", title, state)

    log.info("%s ...", title)
    yield note
