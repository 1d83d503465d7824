"""The files that a user's SUMO configuration and options name."""

import contextlib
import gzip
import re
import shutil
import zlib
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote

from trajsim import PathLike, TrajsimError, sumo_configuration

_OUTPUT = re.compile(r"(--)?([\w.-]*(-output|-dump|\.output)|tripinfo|summary|vehroutes|statistics?-output)")
_TAIL_BYTES = 4096


def outputs_in(sumocfg: PathLike | None, arguments: Sequence[object]) -> list[Path]:
    """Give the output files that a `sumocfg` and SUMO's own `arguments` name."""
    words = [part for argument in arguments for part in str(argument).split("=", 1)]
    named = [(name, Path(value)) for name, value in pairwise(words) if name.startswith("--")]
    settings = sumo_configuration.settings_of(sumocfg) if sumocfg else {}
    named += [(name, Path(unquote(value))) for name, value in settings.items()]
    return [path.absolute() for name, path in named if _OUTPUT.fullmatch(name)]


def require_whole(outputs: Sequence[Path]) -> None:
    """Refuse a run whose `outputs` are cut short. SUMO itself says nothing when the disk is full."""
    for path in outputs:
        if path.resolve() == Path("/dev/full") or (path.is_file() and not _is_whole(path)):
            raise TrajsimError(f"SUMO's output {path} is cut short; make room on its disk, and run again.")


def _is_whole(path: Path) -> bool:
    name = path.name.lower()
    tail = b""
    try:
        with gzip.open(path) if name.endswith(".gz") else path.open("rb") as file:
            head = file.read(_TAIL_BYTES * 16)
            if not name.endswith(".gz"):
                file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
            while chunk := file.read(1 << 20):
                tail = (tail + chunk)[-_TAIL_BYTES:]
    except (EOFError, OSError, zlib.error):
        return False
    tail = tail or head
    if name.endswith(".parquet"):
        return tail.endswith(b"PAR1")
    root = re.search(rb"<([\w-]+)", re.sub(rb"(?s)<!--.*?(-->|\Z)", b"", head))
    if head.startswith(b"<") or name.endswith((".xml", ".xml.gz")):
        return root is not None and tail.rstrip().endswith((b"</" + root[1] + b">", b"<" + root[1] + b"/>"))
    with contextlib.suppress(OSError):
        return shutil.disk_usage(path).free > 0
    return True
