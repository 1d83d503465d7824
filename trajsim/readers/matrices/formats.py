"""`read_matrix_file`: tell the matrix formats that are no tables by their content, and read them."""

import codecs
import zlib
from pathlib import Path

from trajsim._support import TrajsimError, refuse_archive_bomb, root_tag, starts_with, unpacked
from trajsim.readers.matrices.cells import MatrixFile
from trajsim.readers.matrices.omx import HDF5_MAGIC, read_omx
from trajsim.readers.matrices.tntp import TNTP_START, read_tntp
from trajsim.readers.matrices.visum import VISUM_START, read_visum
from trajsim.readers.matrices.xml_formats import read_xml_matrix

__all__ = ["MatrixFile", "read_matrix_file"]

_PIECE = 1 << 16  # bytes; the first piece tells the format
_VISUM_BINARY = b"\x03\x00$B"


def read_matrix_file(path: Path, *, encoding: str | None, table: str | None, lookup: str | None) -> MatrixFile | None:
    """Read a matrix in SUMO's `tazRelation`, Amitran's XML, VISUM's O or V format, TNTP or OMX.

    Args:
        path: The file. All but OMX may be compressed.
        encoding: That of a VISUM or TNTP file. By default it is UTF-8, or what a byte order mark says.
        table: The OMX matrices to read, joined by "+". It is needed if the file has several.
        lookup: The OMX lookup with the zones' ids. It is needed if several may be those. With none, zones count from 1.

    Returns:
        The matrix, or None if the file is in none of these formats.
    """
    if starts_with(path, HDF5_MAGIC):
        return read_omx(path, table, lookup)
    if starts_with(path, _VISUM_BINARY):
        raise TrajsimError(f"{path} is in VISUM's binary format; save it in the O or V format, or as OMX.")
    start = _text(path, encoding, whole=False)
    if VISUM_START.match(start):
        kind, rows = read_visum(_text(path, encoding, whole=True), path)
    elif TNTP_START.match(start):
        kind, rows = "the TNTP format", read_tntp(_text(path, encoding, whole=True), path)
    else:
        with path.open("rb") as file:
            return read_xml_matrix(path) if root_tag(file) else None
    # Comments are often in a local encoding, which matters only if a zone's id is too.
    if any("\ufffd" in zone for end in ("origin", "destination") for zone in rows[end].cat.categories):
        raise TrajsimError(f"{path} is not {encoding or 'UTF-8'} text; name its encoding with `encoding`.")
    return MatrixFile(kind, rows, {"encoding"} if encoding else set())


def _text(path: Path, encoding: str | None, *, whole: bool) -> str:
    """Give the `whole` text of the file at `path`, or else its start, with plain line ends."""
    content = bytearray()
    size = path.stat().st_size
    try:
        with path.open("rb") as file:
            stream = unpacked(file)
            while (whole or not content) and (piece := stream.read(_PIECE)):
                content += piece
                refuse_archive_bomb(len(content), size, str(path))
    except (EOFError, OSError, zlib.error) as error:
        raise TrajsimError(f"{path} is cut short or damaged ({error}); copy it again.") from None
    marked = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = content.removeprefix(codecs.BOM_UTF8).decode(encoding or marked, "replace")
    except LookupError:
        raise TrajsimError(f"{encoding!r} is not an encoding; use a name such as cp1252 or utf-16.") from None
    text = text.removeprefix("\ufeff").rstrip("\x1a")  # DOS ends a file with this character
    return text.replace("\r\n", "\n").replace("\r", "\n")
