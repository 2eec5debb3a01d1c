"""Opens a source by its content, whatever its name: compressed or not, in any Unicode form."""

from __future__ import annotations

import bz2
import codecs
import contextlib
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from adtls_bench.errors import BenchError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# By the first bytes. A zstd file may begin with a frame that is to be skipped, as pzstd's do.
_UNPACKERS: dict[bytes, Callable[[io.BufferedReader], object]] = {
    rb"\x1f\x8b": gzip.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": zstd.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
}
_CANNOT_UNPACK = (
    EOFError,
    NotImplementedError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)

# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def _buffered(stream: object) -> io.BufferedReader:
    return io.BufferedReader(cast(io.RawIOBase, stream))


def _only_member(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX/")
    ]
    if {"xl/workbook.xml", "content.xml"} & set(archive.namelist()):
        raise BenchError(f"{path}: this is a spreadsheet; save it as CSV")
    if len(members) != 1:
        raise BenchError(f"{path}: the archive holds {len(members)} files; unpack the one to use")
    if members[0].flag_bits & 1:
        raise BenchError(f"{path}: the archive is encrypted")
    return members[0]


@contextlib.contextmanager
def open_source(path: Path) -> Iterator[io.BufferedReader]:
    """Gives the unpacked bytes. A failure to read them becomes a BenchError."""
    try:
        with contextlib.ExitStack() as stack:
            stream = stack.enter_context(path.open("rb"))
            start = stream.peek(10)
            if magic := next((magic for magic in _UNPACKERS if re.match(magic, start)), None):
                stream = stack.enter_context(_buffered(_UNPACKERS[magic](stream)))
            elif start.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(_buffered(archive.open(_only_member(archive, path))))
            yield stream
    except _CANNOT_UNPACK as bad:
        raise BenchError(f"{path}: cannot unpack it: {bad}") from bad
    except OSError as error:
        raise BenchError(f"{path}: {error.strerror or error}") from error


def _encoding_of(start: bytes) -> str:
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    # Unmarked UTF-16 shows in the zero half of each ASCII character.
    even, odd = start[0:64:2].count(0), start[1:64:2].count(0)
    if max(even, odd) > len(start[:64]) // 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    return "utf-8"


def as_text(stream: io.BufferedReader) -> io.TextIOWrapper:
    """Bytes that do not decode are kept as marks: they are an error in a name, not in a comment."""
    encoding = _encoding_of(stream.peek(64))
    errors = "surrogateescape" if encoding == "utf-8" else "replace"
    return io.TextIOWrapper(stream, encoding, errors)
