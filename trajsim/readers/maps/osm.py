"""OpenStreetMap files, which netconvert reads itself once they are plain XML."""

import contextlib
import shutil
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from trajsim._support import TrajsimError, refuse_archive_bomb, root_tag, sumo_programs, unpacked
from trajsim.readers.contract import MapReader
from trajsim.readers.maps.driving_side import drives_on_the_left
from trajsim.readers.options import BuildOptions

# Not --tls.join: it gives groups of junctions cycles of six minutes, in which waiting vehicles teleport.
_NETCONVERT_OPTIONS = (
    "--geometry.remove", "--junctions.join", "--tls.guess-signals", "--tls.discard-simple",
    "--keep-edges.by-vclass=passenger,bus,delivery,bicycle,pedestrian",
)  # fmt: skip


def type_files() -> list[Path]:
    """netconvert's maps of OSM's road types. Without the second, a town's streets get the speeds of country roads."""
    folder = sumo_programs.packaged_home() / "data" / "typemap"
    return [folder / "osmNetconvert.typ.xml", folder / "osmNetconvertUrbanDe.typ.xml"]


def netconvert_options(osm_file: Path) -> list[str]:
    """Give netconvert's options for the plain XML `osm_file`, beside which the files that they name are put."""
    types = [shutil.copy(path, osm_file.parent) for path in type_files()]
    options = [f"--osm-files={osm_file}", f"--type-files={','.join(map(str, types))}", *_NETCONVERT_OPTIONS]
    with contextlib.suppress(ElementTree.ParseError, KeyError, ValueError), osm_file.open("rb") as file:
        node = next((each for _, each in ElementTree.iterparse(file, ["start"]) if each.tag == "node"), None)
        if node is not None and drives_on_the_left(float(node.attrib["lon"]), float(node.attrib["lat"])):
            options.append("--lefthand")
    return options


class OsmFile(NamedTuple):
    path: Path

    def write_xml(self, target: Path) -> None:
        """Write the map as plain XML."""
        path = self.path
        if path.suffix.lower() == ".pbf":
            import osmium

            try:
                with osmium.SimpleWriter(target) as writer:
                    for count, element in enumerate(osmium.FileProcessor(path)):
                        writer.add(element)
                        if count % 100_000 == 0:
                            refuse_archive_bomb(target.stat().st_size, path.stat().st_size, str(path))
            except RuntimeError as error:
                raise TrajsimError(f"{path} is not a sound .pbf file ({error}); download it again.") from None
            return
        try:
            with path.open("rb") as file, unpacked(file) as stream, target.open("wb") as out:
                while chunk := stream.read(1 << 20):
                    out.write(chunk)
                    refuse_archive_bomb(out.tell(), path.stat().st_size, str(path))
        except EOFError:
            raise TrajsimError(f"{path} is cut short; download it again.") from None


class OsmReader(MapReader):
    suffixes = (".pbf",)
    options = ()
    priority = -1

    def accepts(self, path: Path) -> bool:
        with path.open("rb") as file:
            return super().accepts(path) or root_tag(file) == "osm"

    def read(self, path: Path, options: BuildOptions) -> OsmFile:
        return OsmFile(path)
