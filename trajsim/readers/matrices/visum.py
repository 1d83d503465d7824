"""VISUM's text matrices: the O format, which lists pairs of zones, and the V format, which has every cell."""

import csv
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from trajsim._support import Floats, TrajsimError
from trajsim.data import vehicle_class
from trajsim.readers.matrices.cells import cells, coded, interval, numbers

# The flags say that there is a mode (M), that values are rounded (R), or that there are no times and no factor (N).
VISUM_START = re.compile(
    r"(?:\s*\*.*\n)*\s*\$(?P<format>[OVES])(?P<flags>[MRN]*)[ \t]*(?:;.*)?(?:\n|\Z)", re.IGNORECASE
)
_NO_DATA = re.compile(r"^[ \t]*(?:\*.*)?\n", re.MULTILINE)
_NAMES = re.compile(r"^[ \t]*\$NAMES\b", re.MULTILINE | re.IGNORECASE)
_NO_PAIR = re.compile(r"^(?![ \t]*\S+[ \t]+\S+[ \t]+\S+[ \t]*$).+", re.MULTILINE)


def read_visum(text: str, path: Path) -> tuple[str, pd.DataFrame]:
    """Give the name of the format and the cells of the `text` at `path`, which begins with `VISUM_START`."""
    start = VISUM_START.match(text)
    assert start
    letter, flags = start["format"].upper(), start["flags"].upper()
    if letter not in "OV":
        raise TrajsimError(f"{path} is in VISUM's {letter} format; save it in the O or V format, or as OMX.")
    body = _NO_DATA.sub("", _NAMES.split(text[start.end() :], 1)[0] + "\n")
    wanted = (
        ["mode"] * ("M" in flags) + ["times", "factor"] * ("N" not in flags) + ["number of zones"] * (letter == "V")
    )
    *lines, body = body.split("\n", len(wanted))
    if len(lines) < len(wanted):
        raise TrajsimError(f"{path} is cut short before its {wanted[len(lines)]}; save or copy it again.")
    head = dict(zip(wanted, map(str.strip, lines), strict=True))
    columns = _times(head["times"], path) if "times" in head else {}
    if vclass := vehicle_class(head.get("mode", ""), {}):
        columns["vclass"] = vclass
    factor = numbers([head.get("factor", "1")], path)[0]
    origin, destination, count = _pairs(body, path) if letter == "O" else _square(head["number of zones"], body, path)
    return f"VISUM's {letter} format", cells(origin, destination, count * factor, path, **columns)


def _times(line: str, path: Path) -> dict[str, str]:
    """Read two times as H.MM. VISUM writes both as 0 for a matrix of no particular time."""
    times = [re.fullmatch(r"(\d+)(?:[.:](\d*))?", word) for word in line.split()]
    if len(times) != 2 or not all(times):
        raise TrajsimError(f"{path} has {line[:40]!r} where its two times belong; write them as in 7.00 8.30.")
    seconds = []
    for time in filter(None, times):
        minutes = time[2] or "0"
        if int(minutes) and (len(minutes) != 2 or int(minutes) >= 60):
            raise TrajsimError(
                f"{path} has the time {time[0]}, which may be in hours and minutes or in decimal hours; "
                "write the minutes with two digits, as in 7.30 for half past seven."
            )
        seconds.append(3600 * int(time[1]) + 60 * int(minutes))
    return interval(seconds[0], seconds[1], path) if any(seconds) else {}


def _pairs(body: str, path: Path) -> tuple[pd.Categorical, pd.Categorical, Floats]:
    if faulty := _NO_PAIR.search(body):
        raise TrajsimError(
            f"{path} has the line {faulty[0].strip()[:40]!r}, which is not an origin, a destination and a number; "
            "correct it, or copy the file again if it is cut short."
        )
    table = pd.read_csv(
        io.BytesIO(body.encode()), sep=r"\s+", names=[0, 1, 2], dtype=object, na_filter=False, quoting=csv.QUOTE_NONE
    )
    return pd.Categorical(table[0]), pd.Categorical(table[1]), numbers(table[2].to_numpy(), path)


def _square(stated: str, body: str, path: Path) -> tuple[pd.Categorical, pd.Categorical, Floats]:
    """The zones' numbers come first and then the rows. Each may be wrapped over any number of lines."""
    if not stated.isdecimal():
        raise TrajsimError(f"{path} has {stated[:40]!r} where its number of zones belongs; correct it.")
    size, words = int(stated), body.split()
    if len(words) != size + size**2:
        fix = "it is cut short, so save or copy it again" if len(words) < size + size**2 else "correct it"
        raise TrajsimError(
            f"{path} has {len(words):,} values, where the names and cells of its {size:,} zones are "
            f"{size + size**2:,}; {fix}."
        )
    zones = words[:size]
    if (is_repeated := pd.Index(zones).duplicated()).any():
        raise TrajsimError(f"{path} lists the zone {zones[is_repeated.argmax()]!r} twice; correct it.")
    count = numbers(words[size:], path).reshape(size, size)
    origin, destination = np.nonzero(count)
    return coded(zones, origin), coded(zones, destination), count[origin, destination]
