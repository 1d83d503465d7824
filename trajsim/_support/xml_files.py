"""Stream through an XML file, perhaps compressed, within limits that stop entity and archive bombs."""

import io
import zlib
from collections.abc import Callable
from typing import IO, NoReturn
from xml.parsers import expat

from trajsim._support.errors import TrajsimError
from trajsim._support.packed import refuse_archive_bomb, unpacked

_MOST_DEPTH = 64
_MOST_BETWEEN_TAGS = 64 << 20

Start = Callable[[str, dict[str, str]], None]


def scan_xml(
    file: IO[bytes],
    name: str,
    start: Start,
    end: Callable[[str], None] | None = None,
    text: Callable[[str], None] | None = None,
) -> None:
    """Call handlers for each element of an XML file. A missing or bad value that trips one is reported with its line.

    Args:
        file: The file, plain or compressed. It is read from its start.
        name: What messages call the file.
        start: Is called with the name and attributes of each start tag.
        end: Is called with the name of each end tag.
        text: Is called with the text between tags, perhaps in several pieces.
    """
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    depth = 0
    total = 0  # bytes unpacked
    since_tag = 0  # bytes since the last start tag

    def opened(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth, since_tag
        depth += 1
        since_tag = 0
        if depth > _MOST_DEPTH:
            raise TrajsimError(f"{name} nests elements over {_MOST_DEPTH} deep, as no real data does; discard it.")
        start(tag, attributes)

    def closed(tag: str) -> None:
        nonlocal depth
        depth -= 1
        if end:
            end(tag)

    def refuse_entity(*_: object) -> NoReturn:
        raise TrajsimError(f"{name} declares XML entities, which trajsim does not expand; save it without them.")

    parser = expat.ParserCreate()
    parser.StartElementHandler = opened
    parser.EndElementHandler = closed
    parser.EntityDeclHandler = refuse_entity
    parser.CharacterDataHandler = text
    try:
        stream = unpacked(file)
        while chunk := stream.read(1 << 20):
            total += len(chunk)
            since_tag += len(chunk)
            refuse_archive_bomb(total, size, name)
            if since_tag > _MOST_BETWEEN_TAGS:
                raise TrajsimError(f"{name} has over 64 MB between two tags, as no real data does; discard it.")
            parser.Parse(chunk)
        parser.Parse(b"", True)
    except TrajsimError:
        raise
    except (expat.ExpatError, EOFError, OSError, zlib.error) as error:
        problem = "is cut short or damaged" if depth or isinstance(error, EOFError) else "is not XML"
        raise TrajsimError(f"{name} {problem} ({error}); check the path, or copy the file again.") from None
    except (LookupError, ValueError) as error:
        raise TrajsimError(
            f"{name} has a missing or bad value in line {parser.CurrentLineNumber} ({error}); mend it."
        ) from None


class _Found(Exception):
    """Stops the scan at the first tag, and carries its name."""


def root_tag(file: IO[bytes]) -> str | None:
    """Give the name of the first element in `file`, or None if it is not XML."""

    def found(tag: str, _: dict[str, str]) -> NoReturn:
        raise _Found(tag)

    try:
        scan_xml(file, getattr(file, "name", "The file"), found)
    except _Found as first:
        return str(first)
    except TrajsimError as error:
        if "is not XML" not in str(error):
            raise
    return None
