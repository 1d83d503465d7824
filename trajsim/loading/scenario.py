"""A user's own SUMO scenario: its settings, its files and its vehicle types."""

import gzip
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from xml.sax.saxutils import escape, unescape

from trajsim._support import PathLike, existing_file
from trajsim.data.exporting import Export
from trajsim.loading import sumo_configuration
from trajsim.readers.routes.sumo_types import VehicleType, read_vehicle_types

_COPIED = ("route-files", "additional-files")
_OUTPUT = re.compile(r"[\w.-]*(-output|-dump|\.output|log)|device\.\w+\.file|save-state\.(files|prefix)|output-dir")
_TAG = re.compile(rb"<(\w+)\s[^<>]*?\b(?:file|href|dest|output|imgFile)\s*=[^<>]*>")
_PATH = re.compile(rb"""\b(file|href|dest|output|imgFile)\s*=\s*(["'])(.*?)\2""")
_READERS_OF_A_FILE = (b"rerouter", b"variableSpeedSign", b"calibrator")


@dataclass(frozen=True)
class Scenario:
    """The `settings` of the configuration at `path`, under their full names and with whole paths."""

    path: Path
    settings: dict[str, str]

    @classmethod
    def read(cls, path: PathLike) -> "Scenario":
        """Read the configuration at `path`."""
        return cls(Path(path), sumo_configuration.settings_of(path))

    def files(self, name: str) -> list[Path]:
        """Give the files that the setting `name` lists."""
        return [existing_file(unquote(each)) for each in self.settings.get(name, "").split(",") if each]

    @cached_property
    def types(self) -> dict[str, list[VehicleType]]:
        """Its vehicle types and distributions of them."""
        return read_vehicle_types(file for name in _COPIED for file in self.files(name))

    def copied(self, export: Export) -> dict[str, str]:
        """Copy its route and additional files into an `export`, and give its settings there.

        Every output is moved into that folder too, so that running the copy writes nothing among the user's files.
        """
        settings = {
            name: ",".join(each.rpartition("/")[2] for each in value.split(",")) if _OUTPUT.fullmatch(name) else value
            for name, value in self.settings.items()
        }
        for name in _COPIED:
            copies = []
            for number, file in enumerate(self.files(name), 1):
                copies.append(
                    f"base-{name[0]}{number}-" + re.sub(r"[^\w.-]", "_", file.name, flags=re.ASCII).removesuffix(".gz")
                )
                with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as source:
                    export.open(copies[-1]).write(_rehomed(source.read(), file.parent))
            settings[name] = ",".join(copies)
        return settings


def _rehomed(text: bytes, home: Path) -> bytes:
    """Give the `text` of a file from the folder `home`, with whole paths to inputs and bare names for outputs."""

    def in_tag(tag: re.Match[bytes]) -> bytes:
        def moved(found: re.Match[bytes]) -> bytes:
            path = unescape(found[3].decode(errors="surrogateescape"))
            is_input = found[1] in (b"href", b"imgFile") or (found[1] == b"file" and tag[1] in _READERS_OF_A_FILE)
            path = str(home / path) if is_input and path else path if path == "/dev/null" else Path(path).name
            return found[1] + b'="' + escape(path, {'"': "&quot;"}).encode(errors="surrogateescape") + b'"'

        return _PATH.sub(moved, tag[0])

    return _TAG.sub(in_tag, text)
