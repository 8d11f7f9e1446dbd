"""The bytes of a file, unpacked, and the encoding of those that are text."""

import codecs
import gzip
import zlib
from pathlib import Path
from typing import BinaryIO

from unsmooth.data.tables import limits
from unsmooth.data.tables.messages import quote
from unsmooth.errors import InputError, warn

_MEMORY_PER_BYTE = 10
_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROL = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))


def suffix(path: Path) -> str:
    """The extension in lower case, with any .gz removed."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_bytes(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file.")
        limits.check_memory(_MEMORY_PER_BYTE * path.stat().st_size, f"Reading {path.name}")
        with path.open("rb") as stream:
            packed = stream.read(2) == b"\x1f\x8b"
            stream.seek(0)
            return _unpack(stream, path.name) if packed else stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path.name} is a damaged or incomplete gzip file: {error}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def text_encoding(content: bytes, file: str, given: str | None) -> str:
    """An encoding that decodes all of `content`."""
    evident = next((name for mark, name in _MARKS if content.startswith(mark)), None) or given or _wide(content)
    head = content[:4096]
    if not evident and 20 * (len(head) - len(head.translate(None, _CONTROL))) > len(head) + 20:
        raise InputError(f"{file} is not a table. Use CSV, TSV, xlsx, Parquet, GraphML or SDF.")
    try:
        content.decode(evident or "utf-8")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        if evident:
            raise InputError(f"{file}, line {line} is not valid {evident}. Give the right --text-encoding.") from error
        western = "latin-1" if any(byte in content for byte in b"\x81\x8d\x8f\x90\x9d") else "cp1252"
        example = quote(content[max(error.start - 10, 0) : error.start + 15].decode(western))
        warn(
            f"{file} is not UTF-8 and was read as {western}. "
            f"If {example} on line {line} is wrong, give --text-encoding."
        )
        return western
    except (LookupError, ValueError) as error:
        raise InputError(f"--text-encoding {quote(given)} is not known. Try utf-8, cp1252, cp1251 or gbk.") from error
    return evident or "utf-8"


def _wide(content: bytes) -> str | None:
    """UTF-16 without a byte-order mark shows as a zero in every other byte."""
    even, odd = (content[start:400:2].count(0) / max(len(content[start:400:2]), 1) for start in (0, 1))
    return "utf-16-le" if odd > 0.5 > 5 * even else "utf-16-be" if even > 0.5 > 5 * odd else None


def _unpack(stream: BinaryIO, file: str) -> bytes:
    chunks, size = [], 0
    with gzip.open(stream) as unpacked:
        while chunk := unpacked.read(2**22):
            chunks.append(chunk)
            size += len(chunk)
            limits.check_expansion(file, stream.tell(), size)
            limits.check_memory(_MEMORY_PER_BYTE * size, f"Reading just the start of {file}")
    return b"".join(chunks)
