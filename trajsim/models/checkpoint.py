"""The `.trajsim` file: a zip of JSON, safetensors and the SUMO network. Opening one runs no code."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import safetensors.numpy

from trajsim._support import PathLike, TrajsimError, starts_with, writing_file, zip_seal
from trajsim.data import ZIP_MAGIC
from trajsim.models.weights import Arrays, contiguous
from trajsim.network import NetTables, RoadNetwork

FORMAT_VERSION = 3
_MANIFEST = "trajsim.json"
_MOST_BYTES = 8 << 30  # unpacked; a model of a million roads is about 1 GB


@dataclass(frozen=True)
class Checkpoint:
    """What a model file holds. `settings` and `summary` must be fit for JSON."""

    kind: str  # the model's name in the registry
    settings: dict[str, Any]
    summary: dict[str, Any]  # what `trajsim info` shows of the data and the training
    arrays: Arrays
    network: RoadNetwork | None

    def require_network(self) -> RoadNetwork:
        """The network, for a model that can't do without one."""
        if self.network is None:
            raise ValueError("the network is missing")
        return self.network


def arrays_of(part: Any) -> Arrays:
    """The array fields of a dataclass."""
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}


def _as_bytes(arrays: Arrays) -> bytes:
    return safetensors.numpy.save(contiguous(arrays))


def write_checkpoint(checkpoint: Checkpoint, path: PathLike, *, force: bool) -> None:
    network = checkpoint.network
    manifest = {
        "format": FORMAT_VERSION,
        "model": checkpoint.kind,
        "settings": checkpoint.settings,
        "network": None if network is None else network.describe(),
        **checkpoint.summary,
    }
    members = {_MANIFEST: json.dumps(manifest, indent=2).encode(), "weights.safetensors": _as_bytes(checkpoint.arrays)}
    if network is not None:
        tables = arrays_of(network.tables)
        members["network.net.xml.gz"] = network.compressed
        members["network.safetensors"] = _as_bytes(tables)
        members["network.json"] = json.dumps(
            {k: v for k, v in vars(network.tables).items() if k not in tables}
        ).encode()
    with writing_file(path, "model", force=force) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in members.items():
            # Weights would shrink by only a third, and unpacking them would slow every command down.
            is_packed = name in ("network.safetensors", "network.json")
            method = zipfile.ZIP_DEFLATED if is_packed else zipfile.ZIP_STORED
            archive.writestr(zipfile.ZipInfo(name), content, method, compresslevel=1)
        archive.comment = zip_seal(archive)


def read_manifest(path: PathLike) -> dict[str, Any]:
    """A model file's description of itself, once the whole file is known to be sound."""
    with _opened(path) as (archive, manifest):
        if archive.testzip():
            raise zipfile.BadZipFile("a checksum is wrong")
        return manifest


def read_checkpoint(path: PathLike) -> Checkpoint:
    with _opened(path) as (archive, manifest):
        network = None
        if described := manifest["network"]:
            arrays = safetensors.numpy.load(archive.read("network.safetensors"))
            tables = NetTables(**json.loads(archive.read("network.json")) | arrays)
            tables.check()
            source = archive.read("network.net.xml.gz")
            network = RoadNetwork(tables, source, vclass=described["vclass"], timezone=described["timezone"])
        arrays = safetensors.numpy.load(archive.read("weights.safetensors"))
        summary = {key: manifest[key] for key in manifest if key not in ("format", "model", "settings", "network")}
        return Checkpoint(manifest["model"], manifest["settings"], summary, arrays, network)


@contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    """Report whatever goes wrong in making sense of a model file as damage to that file."""
    try:
        yield
    except TrajsimError:
        raise
    except (
        zipfile.BadZipFile, zlib.error, safetensors.SafetensorError, EOFError, LookupError, NotImplementedError,
        RuntimeError, TypeError, ValueError,
    ) as error:  # fmt: skip
        raise TrajsimError(f"{path} is damaged ({error}); copy it again, or train it again.") from None


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    foreign = TrajsimError(f"{path} is not a trajsim model; make one with `trajsim train`.")
    if not starts_with(path, ZIP_MAGIC):
        raise foreign
    if not zipfile.is_zipfile(path):
        raise TrajsimError(f"{path} is truncated: its end is missing; copy or download it again.")
    with reporting_damage(path), zipfile.ZipFile(path) as archive:
        if _MANIFEST not in archive.namelist():
            raise foreign
        if sum(member.file_size for member in archive.infolist()) > _MOST_BYTES:
            raise TrajsimError(f"{path} unpacks to over {_MOST_BYTES >> 30} GB, which no model does; discard it.")
        manifest = json.loads(archive.read(_MANIFEST))
        if manifest["format"] > FORMAT_VERSION:
            raise TrajsimError(
                f"{path} has model format {manifest['format']}, newer than this trajsim's {FORMAT_VERSION}; "
                "upgrade trajsim."
            )
        yield archive, manifest
