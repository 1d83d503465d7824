"""`simulate`: run SUMO with injected demand, in a child process that never outlives this one."""

import contextlib
import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import trajsim
from trajsim import Balance, PathLike, Report, TrajsimError, progress, sumo_programs
from trajsim_sumo.options import SimulateOptions

_GRACE_S = 5.0
_LOG_HEADING = "SUMO's messages, kept by trajsim simulate\n"
_SHOWN = 3  # of SUMO's warnings
_NOT_ARRIVED = ("removed", "driving", "walking", "waiting")


def simulate(
    source: "trajsim.Model | trajsim.Trips | PathLike", options: SimulateOptions | None = None, **keywords: Any
) -> Report:
    """Drive a model's trips, or finished ones, in SUMO.

    Args:
        source: The model or the trips, or their file.
        options: Which SUMO runs, and what happens in it.
        **keywords: The same options, one by one; see `SimulateOptions`. SUMO is started on the source's network, on
            `net` or on `sumocfg`, with no socket unless `gui` is set. With `port`, a SUMO that is waiting on this
            machine is joined instead, as client number `order`. The options of `DemandInjector` say what is drawn.

    Returns:
        The counts of `DemandInjector`, the second at which the run ended, and the `verdict`: flowed, jammed or
        gridlocked. Unless it flowed, also when and where it stopped. `log` names the file of SUMO's messages.
    """
    options = SimulateOptions.of(options, **keywords)
    if not (options.port or options.gui) and sumo_programs.sumo_home() != sumo_programs.packaged_home():
        progress.log.warning(
            "SUMO_HOME is not used here: the libsumo package runs, as it opens no port. "
            "To use your own SUMO, start it with --remote-port, and give trajsim that port."
        )
    with tempfile.TemporaryDirectory(prefix="trajsim-") as name:
        folder = Path(name)
        options = replace(
            options, closures=tuple(options.closures), router=_model_as_file(options.router, folder / "router.trajsim")
        )
        (folder / "job").write_bytes(pickle.dumps((_model_as_file(source, folder / "source.trajsim"), options)))
        with _log_file(options.log) as log:
            counts = _run_child(folder / "job", log, endless=options.endless)
        counts |= {"log": log.name} if Path(log.name).exists() else {}
    trips = Balance(counts["generated"], counts["arrived"], {state: counts[state] for state in _NOT_ARRIVED})
    return Report(counts, trips=trips)


@contextlib.contextmanager
def _log_file(path: PathLike | None) -> Iterator[IO[str]]:
    """Open the file for SUMO's messages at `path`. A temporary one is kept only if there are any."""
    if path is None:
        with tempfile.NamedTemporaryFile(
            "w", encoding="utf-8", prefix="trajsim-sumo-", suffix=".log", delete=False
        ) as log:
            try:
                yield log
            finally:
                is_empty = not log.tell()
                log.close()
                if is_empty:
                    Path(log.name).unlink()
        return
    with contextlib.suppress(FileNotFoundError), Path(path).open(encoding="utf-8", errors="replace") as earlier:
        if earlier.read(len(_LOG_HEADING)) not in ("", _LOG_HEADING):
            raise TrajsimError(f"{path} is not a log that trajsim wrote; name another file with `log`.")
    with Path(path).open("w", encoding="utf-8") as log:
        log.write(_LOG_HEADING)
        yield log


def _model_as_file(source: Any, path: Path) -> Any:
    """A model reaches the child as a file, since not every model can be pickled. Anything else stays as it is."""
    if not hasattr(source, "to_checkpoint"):
        return source
    source.save(path)
    return path


def _run_child(job: Path, log: IO[str], *, endless: bool) -> dict[str, Any]:
    pipe = subprocess.PIPE
    messages = deque[str](maxlen=20)
    last = dict[str, Any]()
    # In a session of its own the child misses Ctrl-C. It stops when its stdin closes, however this process ends.
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "trajsim_sumo.worker", str(job)],
        stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace", start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )  # fmt: skip
    assert child.stdout
    assert child.stdin
    relay = threading.Thread(target=_relay, args=(child.stderr, messages, log), daemon=True)
    relay.start()
    try:
        with progress.status_line("Simulating") as show:
            for line in child.stdout:
                if "time_s" in (last := json.loads(line)):
                    hours, minutes = divmod(int(last["time_s"]) // 60, 60)
                    show(f"{hours:02d}:{minutes:02d}  {last['driving']:,} driving, {last['arrived']:,} arrived")
                elif "sumo" in last:
                    progress.log.info("Running %s.", last["sumo"])
                elif "warning" in last:
                    progress.log.warning("%s", last["warning"])
    except KeyboardInterrupt:
        if not (endless and last):
            raise
        child.stdin.close()  # this is how endless demand ends, so the child is asked for its counts
        last = [last, *map(json.loads, child.stdout)][-1]
    finally:
        _end(child)
        relay.join(_GRACE_S)
    if "result" in last:
        return dict(last["result"])
    if "error" in last:
        raise TrajsimError(last["error"])
    # Over a socket the exception says only that the connection failed; the cause is in what SUMO printed.
    printed = "".join(messages)
    raised = last.get("sumo_error", "")
    told_more = "Error:" in printed or (printed.strip() and (not raised or "connect" in raised.lower()))
    reason = sumo_programs.reason_in(printed) if told_more else raised or f"exit code {child.returncode}"
    hint = " SUMO counts seconds from local midnight, and begins with the demand." * ("the begin time" in reason)
    raise TrajsimError(f"SUMO stopped: {reason}{hint}")


def _relay(stream: IO[str], messages: deque[str], log: IO[str]) -> None:
    warnings = 0
    for line in stream:
        messages.append(line)
        with contextlib.suppress(OSError, ValueError):  # a full disk must not block SUMO
            log.write(line)
        warnings += line.startswith("Warning")
        if line.strip() and (warnings <= _SHOWN or not line.startswith("Warning")):
            progress.log.info("SUMO: %s", line.rstrip())
        elif line.strip() and warnings == _SHOWN + 1:
            progress.log.info("SUMO's further warnings are in %s.", log.name)


def _end(child: "subprocess.Popen[str]") -> None:
    """Let the child close SUMO's output files, then make sure that it and any SUMO it started are gone."""
    try:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            if child.stdin:
                child.stdin.close()
            child.wait(_GRACE_S)
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            child.kill() if sys.platform == "win32" else os.killpg(child.pid, signal.SIGKILL)
        child.wait()
