"""Find and run SUMO's programs: those of the user's `SUMO_HOME`, or else those installed by pip."""

import importlib.util
import os
import shutil
import subprocess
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


def environment() -> dict[str, str]:
    """The environment in which SUMO's programs find their schemas and projections."""
    settings = {**os.environ, "SUMO_HOME": str(sumo_home())}
    projections = sumo_home() / "data" / "proj"
    if projections.is_dir():
        for name in ("PROJ_DATA", "PROJ_LIB"):  # older builds of PROJ read only the second
            settings.setdefault(name, str(projections))
    return settings


def reason_in(messages: str) -> str:
    """SUMO's own account of a failure, from the `messages` that it printed."""
    start = messages.find("Error:")
    reason = messages[start:] if start >= 0 else messages[-300:]
    return " ".join(reason.replace("Quitting (on error).", "").split())[:600]


def run(name: str, *arguments: object) -> str:
    """Run the SUMO program `name` with `arguments` to its end, and give what it printed."""
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", env=environment())
    if done.returncode:
        raise TrajsimError(f"{name} failed: {reason_in(done.stderr) or f'exit code {done.returncode}'}")
    return done.stdout + done.stderr
