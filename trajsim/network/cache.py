"""Keep the parsed tables of large networks in the user's cache folder, since parsing takes seconds."""

import contextlib
import hashlib
import os
from dataclasses import fields
from pathlib import Path

import safetensors.numpy

from trajsim import __version__
from trajsim.network.net_file import NetTables, parse_net

_FEWEST_EDGES = 5000  # a smaller network is parsed in a moment
_KEPT = 8


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(home) / "trajsim" / "networks"


def tables_of(source: bytes, name: str) -> NetTables:
    """Do what `parse_net` does with a `source` and its `name`.

    The key is the file's content and the number of tables, so no entry is stale or lacks a table.
    """
    key = f"{__version__}-{len(fields(NetTables))}-{hashlib.sha256(source).hexdigest()}.safetensors"
    with contextlib.suppress(OSError, RuntimeError, LookupError, TypeError, ValueError, safetensors.SafetensorError):
        return NetTables.from_arrays(safetensors.numpy.load((_folder() / key).read_bytes()))[0]
    tables = parse_net(source, name)
    if len(tables.edge_ids) >= _FEWEST_EDGES:
        with contextlib.suppress(OSError, RuntimeError):  # a cache that can't be written is done without
            _keep(tables, _folder() / key)
    return tables


def _keep(tables: NetTables, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    draft = path.with_suffix(f".{os.getpid()}")
    draft.write_bytes(safetensors.numpy.save(tables.to_arrays()))
    draft.replace(path)
    for old in sorted(path.parent.iterdir(), key=lambda each: each.stat().st_mtime)[:-_KEPT]:
        old.unlink()
