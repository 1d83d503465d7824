"""A user's own SUMO scenario: its settings, its files and its vehicle types."""

import gzip
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree
from xml.sax.saxutils import escape, unescape

from trajsim import Export, PathLike, TrajsimError, existing_file, sumo_configuration

_COPIED = ("route-files", "additional-files")
_OUTPUT = re.compile(r"[\w.-]*(-output|-dump|\.output|log)|device\.\w+\.file|save-state\.(files|prefix)|output-dir")
_TAG = re.compile(rb"<(\w+)\s[^<>]*?\b(?:file|href|dest|output|imgFile)\s*=[^<>]*>")
_PATH = re.compile(rb"""\b(file|href|dest|output|imgFile)\s*=\s*(["'])(.*?)\2""")
_READERS_OF_A_FILE = (b"rerouter", b"variableSpeedSign", b"calibrator")


class VehicleType(NamedTuple):
    """One of the user's types, with its share of the type or distribution that was asked for."""

    name: str
    vclass: str
    share: float
    speed_factor: str = ""  # as the type gives it
    speed_deviation: str = ""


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
        return types_in(file for name in _COPIED for file in self.files(name))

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


def _elements(path: Path) -> Iterator[ElementTree.Element]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag == "include":
                    yield from _elements(path.parent / element.attrib["href"])
                elif element.tag in ("vType", "vTypeDistribution"):
                    yield element
                else:
                    element.clear()
    except (ElementTree.ParseError, OSError, KeyError, RecursionError) as error:
        raise TrajsimError(f"{path} can't be read for its vehicle types ({error}); mend it.") from None


def types_in(paths: Iterable[Path]) -> dict[str, list[VehicleType]]:
    """Give the members of each vType and vTypeDistribution that the files at some `paths` define."""
    types: dict[str, list[VehicleType]] = {}
    weights = {}
    for element in (element for path in paths for element in _elements(path)):
        name = element.get("id", "")
        if element.tag == "vType":
            like = types.get(element.get("refId", ""), [VehicleType("", "passenger", 1)])[0]
            types[name] = [
                VehicleType(
                    name,
                    element.get("vClass", like.vclass),
                    1.0,
                    element.get("speedFactor", like.speed_factor),
                    element.get("speedDev", like.speed_deviation),
                )
            ]
            weights[name] = float(element.get("probability", 1))
            continue
        listed = element.get("vTypes", "").split()
        given = dict(zip(listed, map(float, element.get("probabilities", "").split()), strict=False))
        members = {
            each: given.get(each, weights.get(each, 1))
            for each in [*listed, *(child.get("id", "") for child in element.iter("vType"))]
        }
        total = sum(members.values()) or 1
        types[name] = [
            each._replace(share=each.share * weight / total)
            for member, weight in members.items()
            for each in types.get(member, [])
        ]
    return types
