"""Find and run SUMO's programs: those of the user's `SUMO_HOME`, or else those installed by pip."""

import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajsim._support.errors import TrajsimError


def packaged_home() -> Path:
    """The folder of the eclipse-sumo package. Importing it would change this process's PROJ settings."""
    spec = importlib.util.find_spec("sumo")
    if spec is None or spec.origin is None:
        raise TrajsimError("SUMO is not installed; run `pip install eclipse-sumo`.")
    return Path(spec.origin).parent


def sumo_home() -> Path:
    """The SUMO installation to use. Importing libsumo points SUMO_HOME at `sumo_data`, which has no programs."""
    home = Path(os.environ.get("SUMO_HOME") or packaged_home())
    return packaged_home() if home.name == "sumo_data" else home


def program(name: str) -> str:
    """The path of the SUMO program `name`, such as netconvert."""
    found = shutil.which(name, path=sumo_home() / "bin")
    if found is None:
        raise TrajsimError(f"There is no {name} in {sumo_home() / 'bin'}; correct SUMO_HOME or unset it.")
    return found


def environment(*, packaged: bool = False) -> dict[str, str]:
    """The environment in which SUMO's programs, or the `packaged` ones, find their schemas and projections."""
    home = packaged_home() if packaged else sumo_home()
    settings = {**os.environ, "SUMO_HOME": str(home)}
    projections = home / "data" / "proj"
    if projections.is_dir():
        for name in ("PROJ_DATA", "PROJ_LIB"):  # older builds of PROJ read only the second
            settings.setdefault(name, str(projections))
    return settings


def seconds_of(text: str) -> float:
    """Read the `text` of one of SUMO's times, which may be written as H:M:S or D:H:M:S."""
    parts = zip(reversed(text.split(":")), (1, 60, 3600, 86_400), strict=False)
    return sum(float(part) * seconds for part, seconds in parts)


def reason_in(messages: str) -> str:
    """SUMO's own account of a failure, from the `messages` that it printed."""
    start = messages.find("Error:")
    reason = messages[start:] if start >= 0 else messages[-300:]
    return " ".join(reason.replace("Quitting (on error).", "").split())[:600]


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Give a temporary folder whose path SUMO can take. It splits a path at commas, and decodes each %."""
    homes = [tempfile.gettempdir(), "/tmp", "/var/tmp", os.path.expandvars(r"%SYSTEMROOT%\Temp"), str(Path.cwd())]
    home = next((each for each in homes if not {",", "%"} & set(each) and os.access(each, os.W_OK)), None)
    with tempfile.TemporaryDirectory(prefix="trajsim-", dir=home) as name:
        yield Path(name)


def run(name: str, *arguments: object, folder: Path | None = None, timeout_s: float | None = None) -> str:
    """Run the SUMO program `name` with `arguments` to its end, within a `folder` if given, and give what it printed.

    After any `timeout_s` it is stopped, and `subprocess.TimeoutExpired` is raised.
    """
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", env=environment(), cwd=folder, timeout=timeout_s
    )
    if done.returncode:
        raise TrajsimError(f"{name} failed: {reason_in(done.stderr) or f'exit code {done.returncode}'}")
    return done.stdout + done.stderr
