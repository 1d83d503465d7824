"""`simulate`: run SUMO with injected demand, in a child process that never outlives this one."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from trajsim.errors import TrajsimError
from trajsim.files import PathLike
from trajsim.progress import log, status_line
from trajsim.sumo_programs import reason_in
from trajsim_sumo.plan import Closure, Plan

if TYPE_CHECKING:
    from trajsim import Model, Trips

_GRACE_S = 5.0


def simulate(
    source: "Model | Trips | PathLike",
    *,
    net: PathLike | None = None,
    sumocfg: PathLike | None = None,
    gui: bool = False,
    port: int | None = None,
    order: int | None = None,
    closures: Iterable[Closure] = (),
    sumo_options: Sequence[object] = (),
    vclass: str | None = None,
    timezone: str | None = None,
    **demand: Any,
) -> dict[str, Any]:
    """Drive a model's trips, or finished ones, in SUMO, and give the counts of `DemandInjector`.

    SUMO is started on the source's network or on `sumocfg`, with no socket unless `gui` is set. With `port`, a SUMO
    that is waiting on this machine is joined instead, as client number `order`. `demand` goes to the injector.
    """
    if port and (sumocfg or gui or sumo_options):
        raise TrajsimError("--port joins a SUMO that is already running; give its options where it is started.")
    if order is not None and not port:
        raise TrajsimError("--order is for joining a SUMO with several clients; add --port.")
    files = [str(path) if path else None for path in (net, sumocfg)]
    options = list(map(str, sumo_options))
    plan = Plan(str(source), files[0], vclass, timezone, files[1], gui, port, order, list(closures), options, demand)
    with tempfile.TemporaryDirectory(prefix="trajsim-") as folder:
        if not isinstance(source, str | os.PathLike):
            plan = replace(plan, source=str(Path(folder) / "source"))
            source.save(plan.source)
            if not net and not hasattr(source, "stream"):
                source.network.save(Path(folder) / "network.net.xml.gz")
                plan = replace(plan, net=str(Path(folder) / "network.net.xml.gz"))
        if not isinstance(demand.get("router", ""), str | os.PathLike):
            demand["router"].save(Path(folder) / "router")
            plan = replace(plan, demand=demand | {"router": str(Path(folder) / "router")})
        return _run_child(plan)


def _run_child(plan: Plan) -> dict[str, Any]:
    pipe, messages, last = subprocess.PIPE, deque[str](maxlen=20), dict[str, Any]()
    # In a session of its own the child misses Ctrl-C. It stops when its stdin closes, however this process ends.
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", "trajsim_sumo.worker"],
        stdin=pipe, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace", start_new_session=True,
    )  # fmt: skip
    assert child.stdin
    assert child.stdout
    relay = threading.Thread(target=_relay, args=(child.stderr, messages), daemon=True)
    relay.start()
    try:
        print(json.dumps(asdict(plan), default=str), file=child.stdin, flush=True)
        with status_line("Simulating") as show:
            for line in child.stdout:
                if "time_s" in (last := json.loads(line)):
                    hours, minutes = divmod(int(last["time_s"]) // 60, 60)
                    show(f"{hours:02d}:{minutes:02d}  {last['driving']:,} driving, {last['arrived']:,} arrived")
    finally:
        _end(child)
        relay.join(_GRACE_S)
    if "result" in last:
        return dict(last["result"])
    if "error" in last:
        raise TrajsimError(last["error"])
    # Over a socket the exception says only that the connection failed; the cause is in what SUMO printed.
    printed, raised = "".join(messages), last.get("sumo_error", "")
    told_more = "Error:" in printed or (printed.strip() and (not raised or "connect" in raised.lower()))
    reason = reason_in(printed) if told_more else raised or f"exit code {child.returncode}"
    hint = " SUMO counts seconds from local midnight, and begins with the demand." * ("the begin time" in reason)
    raise TrajsimError(f"SUMO stopped: {reason}{hint}")


def _relay(stream: IO[str], messages: deque[str]) -> None:
    for line in stream:
        messages.append(line)
        if line.strip():
            log.info("SUMO: %s", line.rstrip())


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
