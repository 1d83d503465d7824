"""A user's own SUMO scenario: its settings, its files and its vehicle types."""

import gzip
import html
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote
from xml.sax.saxutils import quoteattr

from trajsim._support import PathLike, TrajsimError, existing_file, scan_xml, unpacked
from trajsim.data.exporting import Export
from trajsim.loading import sumo_configuration
from trajsim.readers.routes.sumo_types import VehicleType, read_vehicle_types

_OUTPUTS = "scenario-outputs"  # the folder into which a copy writes
_INDEX = "index.txt"  # it also keeps that folder in being, since SUMO makes none
_WITH_TYPES = ("additional-files", "route-files")  # in the order in which SUMO loads them
_OUTPUT = re.compile(
    r"[\w.-]*(-output|-dump|\.output)|(message-|error-)?log|device\.\w+\.file"
    r"|save-state\.(files|prefix)|pedestrian\.jupedsim\.(wkt|py)"
)
_OUTPUT_PARAMETER = re.compile(r"file|device\.\w+\.file|device\.[\w.-]+\.output")
_NO_FILES = ("", "nul", "NUL", "/dev/null", "stdout", "STDOUT", "-", "stderr", "STDERR")
_INPUT_ATTRIBUTES = ("edgesFile", "imgFile", "osgFile")
_READERS_OF_A_FILE = ("rerouter", "variableSpeedSign", "calibrator", "decal")
_ATTRIBUTE = re.compile(r"""([\w:.-]+)\s*=\s*("[^"]*"|'[^']*')""")
_COMMENT_OR_TAG = re.compile(r"""(?s)<!--.*?-->|<([\w-]+)\s(?:[^<>"']++|"[^"]*+"|'[^']*+')*+>""")
_SIGN_OF_A_PATH = re.compile(r"""(?:[fF]ile|href|dest|output)\s*[="']""")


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
        return read_vehicle_types(file for name in _WITH_TYPES for file in self.files(name))

    @cached_property
    def tags(self) -> set[str]:
        """The kinds of element in its additional files and route files, and in those that they include."""
        tags = set[str]()
        paths = [file.resolve() for name in _WITH_TYPES for file in self.files(name)]

        def note(tag: str, given: dict[str, str]) -> None:
            tags.add(tag)
            if tag == "include" and (included := (path.parent / given["href"]).resolve()) not in paths:
                paths.append(included)

        for path in paths:
            with existing_file(path).open("rb") as file:
                scan_xml(file, str(path), note)
        return tags

    def copied(self, export: Export, net_file: str) -> dict[str, str]:
        """Copy its files into an `export`, whose network is written as `net_file`, and give its settings there.

        Every output moves into one folder of the export, so that running the copy overwrites nobody's files.
        """
        copy = _Copy(export, self.path.absolute().parent)
        settings = dict(self.settings)
        for name, value in self.settings.items():
            if name in (*_WITH_TYPES, "gui-settings-file"):
                settings[name] = ",".join(copy.file(file, name[0]) for file in self.files(name))
            elif name in ("output-prefix", "output-suffix"):
                settings[name] = re.split(r"[/\\]", value)[-1]
            elif _OUTPUT.fullmatch(name):
                settings[name] = ",".join(copy.output(unquote(each), copy.home) for each in value.split(","))
        network = gzip.decompress(export.network.compressed)
        moved = copy.rehomed(network, [Path(unquote(self.settings["net-file"]))])
        export.open(net_file).write(export.network.compressed if moved == network else gzip.compress(moved, 4, mtime=0))
        if copy.outputs:
            (export.folder / _OUTPUTS).mkdir()
            lines = ["SUMO writes the scenario's outputs here.", *copy.outputs.values()]
            export.open(f"{_OUTPUTS}/{_INDEX}").write("".join(f"{line}\n" for line in lines).encode())
        return settings


class _Copy:
    """The files of a scenario, whose configuration is in the folder `home`, on their way into an `export`."""

    def __init__(self, export: Export, home: Path) -> None:
        self.export = export
        self.home = home
        self.files = 0
        self.outputs: dict[Path, str] = {}  # the name that each of the user's gets

    def file(self, path: Path, kind: str, within: Sequence[Path] = ()) -> str:
        """Copy the file at `path`, which is included `within` some others. Give its new name, marked by its `kind`."""
        if path.resolve() in map(Path.resolve, within):
            raise TrajsimError(f"{path} includes itself; remove that line.")
        self.files += 1
        name = f"base-{kind}{self.files}-" + re.sub(r"[^\w.-]", "_", path.name, flags=re.ASCII).removesuffix(".gz")
        content = unpacked(io.BytesIO(existing_file(path).read_bytes())).read()
        with self.export.open(name) as file:
            file.write(self.rehomed(content, [*within, path]))
        return name

    def output(self, given: str, folder: Path) -> str:
        """Give the new place of the output that a file in `folder` has `given`. Different outputs stay different."""
        if given in _NO_FILES:
            return given
        path = folder / sumo_configuration.expanded(given).replace("\\", "/")
        if path.resolve() not in self.outputs:
            taken = {_INDEX, *map(str.lower, self.outputs.values())}
            name = own = re.sub(r"[^\w.${}-]", "_", path.name)
            number = 1
            while name.lower() in taken:
                number += 1
                name = f"{number}-{own}"
            self.outputs[path.resolve()] = name
        return f"{_OUTPUTS}/{self.outputs[path.resolve()]}"

    def input(self, given: str, folder: Path) -> str:
        """Give the whole path of the input that a file in `folder` has `given`, if it can be found."""
        places = (each / given for each in (folder, self.home, Path.cwd()))  # SUMO looks for some from where it runs
        return next((str(place) for place in places if place.is_file()), given)

    def rehomed(self, content: bytes, chain: Sequence[Path]) -> bytes:
        """Move the paths in the `content` of the last file of a `chain`, in which each includes the next."""
        folder = chain[-1].parent

        def in_tag(tag: re.Match[str]) -> str:
            if not (tag[1] and _SIGN_OF_A_PATH.search(tag[0])):
                return tag[0]
            given = {name: html.unescape(value[1:-1]) for name, value in _ATTRIBUTE.findall(tag[0])}
            key = given.get("key", "") if tag[1] == "param" else ""

            def moved(found: re.Match[str]) -> str:
                name = found[1]
                if (tag[1], name) == ("include", "href"):
                    path = self.file(folder / given[name], "i", chain)
                elif (
                    name in _INPUT_ATTRIBUTES
                    or (name == "file" and tag[1] in _READERS_OF_A_FILE)
                    or (name, key) == ("value", "device.fcd-replay.file")
                ):
                    path = self.input(given[name], folder)
                elif name in ("file", "dest", "output") or (name == "value" and _OUTPUT_PARAMETER.fullmatch(key)):
                    path = self.output(given[name], folder)
                else:
                    return found[0]
                return f"{name}={quoteattr(path)}"

            return _ATTRIBUTE.sub(moved, tag[0])

        declared = re.match(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""", content)
        encoding = (
            "utf-16" if content[:2] in (b"\xff\xfe", b"\xfe\xff") else declared[1].decode() if declared else "utf-8"
        )
        text = content.decode(encoding, "replace")
        if not _SIGN_OF_A_PATH.search(text):
            return content
        return _COMMENT_OR_TAG.sub(in_tag, text).encode(encoding, "xmlcharrefreplace")
