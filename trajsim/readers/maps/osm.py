"""OpenStreetMap files, which netconvert reads itself once they are plain XML."""

from pathlib import Path
from typing import NamedTuple

from trajsim._support import TrajsimError, refuse_archive_bomb, root_tag, unpacked
from trajsim.readers.contract import MapReader
from trajsim.readers.options import BuildOptions

NETCONVERT_OPTIONS = (
    "--geometry.remove", "--junctions.join", "--tls.guess-signals", "--tls.discard-simple", "--tls.join",
    "--keep-edges.by-vclass=passenger,bus,delivery,bicycle,pedestrian",
)  # fmt: skip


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
