"""Decode the bytes of a user's text file."""

import math

from unsmooth.errors import InputError, warn

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_WITHOUT_MARK = ["utf_16_le", "utf_16_be"]


def decode(content: bytes, file: str, encoding: str | None = None, remedy: str = "save it as UTF-8") -> str:
    """Return the text of `file`. A byte-order mark wins over a stated `encoding`. `remedy` ends the messages."""
    from charset_normalizer import from_bytes

    # Nearly any bytes are valid UTF-16, but a table in it has a zero byte in each delimiter and line end.
    has_zeros = 0 in content
    candidates = _ENCODINGS + _WITHOUT_MARK if has_zeros else _ENCODINGS
    # Tables are full of digits and symbols, which any threshold may reject as noise.
    matches = from_bytes(content, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    # `best` alone ranks valid UTF-8 with symbols such as ± below cp1252, which garbles it.
    utf_8 = (match for match in matches if match.encoding == "utf_8" and not (has_zeros and match.chaos > 1))
    found = next(utf_8, matches.best())
    if encoding is not None and not (found is not None and found.bom):
        return _decode_as(encoding, content, file)
    if found is None:
        raise InputError(f"{file} is not text in a known encoding. If it is a text file, {remedy}.")
    if not found.encoding.startswith("utf"):
        warn(f"{file} is not UTF-8 and was read as {found.encoding}. If its letters come out wrong, {remedy}.")
    return str(found)


def _decode_as(encoding: str, content: bytes, file: str) -> str:
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{file}, line {line} is not valid {encoding}. Give the right --text-encoding.") from error
    except (LookupError, ValueError) as error:
        raise InputError(f"--text-encoding {encoding!r} is not known. Try utf-8, cp1252, cp1251 or gbk.") from error
