"""Seals: a checksum inside a file of ours, by which it is known later to be ours and unedited."""

import gzip
import hashlib
import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Literal

FileKind = Literal[
    "trips file", "days file", "model", "network", "page", "table of counts", "matrix", "table of results"
]

PARQUET_SEAL = "trajsim.seal"  # in the footer: the length and the checksum of all that comes before it
PAGE_MARK = '<meta name="generator" content="trajsim">'
_TABLES: dict[bytes, FileKind] = {  # by how their headers begin
    b"edge": "table of counts", b"orig": "matrix", b"junc": "table of results", b"rout": "table of results",
}  # fmt: skip
_TABLE_SEAL = 15  # digits; a column of numbers may be empty elsewhere without troubling a reader of CSV
_TEXT_SEAL = re.compile(rb"<!-- Written by trajsim\. sha256 ([0-9a-f]{64}) -->\n\Z")


def checksum(path: Path, length: int | None = None) -> str:
    """Give the SHA-256 of the file at `path`, or of its first `length` bytes."""
    digest = hashlib.sha256()
    left = path.stat().st_size if length is None else length
    with path.open("rb") as file:
        while chunk := file.read(min(left, 1 << 20)):
            digest.update(chunk)
            left -= len(chunk)
    return digest.hexdigest()


def sealed_text(text: bytes) -> bytes:
    """Give the XML or HTML `text` with its seal, as a closing comment."""
    return text + f"<!-- Written by trajsim. sha256 {hashlib.sha256(text).hexdigest()} -->\n".encode()


def sealed_table(text: bytes) -> bytes:
    """Give the CSV `text`, whose last cell is empty, with its seal in that cell."""
    return text + str(int(hashlib.sha256(text).hexdigest(), 16))[-_TABLE_SEAL:].encode() + b"\n"


def zip_seal(archive: zipfile.ZipFile) -> bytes:
    """Give the seal of an `archive`, which is kept as its comment."""
    members = [(member.filename, member.CRC, member.file_size) for member in archive.infolist()]
    return b"trajsim " + hashlib.sha256(json.dumps(members).encode()).hexdigest().encode()


def unedited_kind(path: Path) -> FileKind | None:
    """Say what kind of our files the one at `path` is, or give None if it is not ours or has been edited."""
    with path.open("rb") as file:
        start = file.read(4)
    try:
        if start == b"PAR1":
            return _parquet_kind(path)
        if start == b"PK\x03\x04":
            return _zip_kind(path)
        if start in _TABLES:
            return _TABLES[start] if _is_sealed_table(path) else None
        if start[:1] == b"<" or start[:2] == b"\x1f\x8b":
            return _text_kind(path, packed=start[:1] != b"<")
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error):
        pass
    return None


def _parquet_kind(path: Path) -> FileKind | None:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        marks = file.schema_arrow.metadata or {}
        seal = (file.metadata.metadata or {}).get(PARQUET_SEAL.encode(), b"0 none").decode().split()
    if checksum(path, int(seal[0])) != seal[1]:
        return None
    kinds: dict[str, FileKind] = {"trips": "trips file", "days": "days file"}
    return kinds[json.loads(marks[b"trajsim"])["kind"]]


def _is_sealed_table(path: Path) -> bool:
    with path.open("rb") as file:
        header = file.readline(4000)
        text = header + file.read() if header.endswith(b",trajsim_seal\n") else b""
    return text == sealed_table(text[: -_TABLE_SEAL - 1])


def _zip_kind(path: Path) -> FileKind | None:
    with zipfile.ZipFile(path) as archive:
        return "model" if archive.comment == zip_seal(archive) else None


def _text_kind(path: Path, *, packed: bool) -> FileKind | None:
    with gzip.open(path) if packed else path.open("rb") as file:
        text = file.read(1000)
        is_page = text.startswith(b"<!DOCTYPE html>")
        if not is_page and b"<net " not in text:
            return None
        text += file.read()
    seal = _TEXT_SEAL.search(text, max(len(text) - 200, 0))
    if seal and hashlib.sha256(text[: seal.start()]).hexdigest() == seal[1].decode():
        return "page" if is_page else "network"
    return None
