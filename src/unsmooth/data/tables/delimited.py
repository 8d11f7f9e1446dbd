"""Split text into rows and cells, with the delimiter that its first lines show."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from unsmooth.data.tables import limits
from unsmooth.data.tables.grid import COMMENT, Grid
from unsmooth.data.tables.messages import quote
from unsmooth.errors import InputError

_NAMED = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}
_NETWORKX_DATA = re.compile(r" \{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*\}$")


def split(content: bytes, file: str, given_delimiter: str | None) -> tuple[Grid, str]:
    """Return the rows of UTF-8 text, and their delimiter. A space stands for any run of spaces and tabs."""
    _check_line_lengths(content, file)

    def lines() -> Iterator[str]:
        return io.TextIOWrapper(io.BytesIO(content), "utf-8")

    delimiter = delimiter_of(lines(), given_delimiter)
    try:
        return Grid.of(numbered_rows(lines(), delimiter, file)), delimiter
    except InputError:
        if delimiter != "\t":
            raise
    # Many tools write tab-separated text without quoting, so that a quotation mark is an ordinary character.
    return Grid.of(numbered_rows(lines(), delimiter, file, quoted=False)), delimiter


def delimiter_of(lines: Iterator[str], given: str | None) -> str:
    return _given(given) if given else _detect(lines)


def numbered_rows(
    lines: Iterable[str], delimiter: str, file: str, quoted: bool = True
) -> Iterator[tuple[int, list[str]]]:
    lines = map(_single_spaced, lines) if delimiter == " " else lines
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=True, quotechar='"' if quoted else None
    )
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{file}, line {line}: a quotation mark is out of place or a cell is too long ({error}). "
            "Correct the line, or give the right --delimiter."
        ) from error


def _single_spaced(line: str) -> str:
    """Also reduce the dictionary that networkx writes after an edge to its weight."""
    line = line.replace("\t", " ").strip()
    return _NETWORKX_DATA.sub(r" \1", line).rstrip() if line.endswith("}") and len(line) < 1000 else line


def _given(name: str) -> str:
    delimiter = _NAMED.get(name.casefold(), name)
    if len(delimiter) != 1 or delimiter in '"\r\n\0':
        raise InputError(f"--delimiter is one character, or tab or space, not {quote(name)}.")
    return delimiter


def _detect(lines: Iterator[str]) -> str:
    """The delimiter that cuts the most lines into one number of cells. In a tie the comma may be a decimal mark."""
    sample: list[str] = []
    size = 0
    for line in islice(lines, 1000):
        if not sample and (declared := re.fullmatch(r'"?sep=([^"\0])"?\n', line)):
            return declared[1]
        if line.strip() and not re.fullmatch(COMMENT, line.strip()):
            sample.append(line)
            size += len(line)
        if len(sample) == 200 or size > 2**20:
            break
    scores = {delimiter: _score(sample, delimiter) for delimiter in "\t;|,"}
    best, spaces = max(scores, key=scores.__getitem__), _score(sample, " ")
    if spaces > 1 >= scores[best] or (best == "," and spaces == 2 > scores[best] and ", " not in sample[-1]):
        return " "
    return best if scores[best] > 0 else ","


def _score(sample: list[str], delimiter: str) -> float:
    """The share of the rows that are cut at all, plus the share that are cut into the commonest number of cells."""
    widths: Counter[int] = Counter()
    with suppress(csv.Error):
        lines = map(_single_spaced, sample) if delimiter == " " else sample
        widths.update(map(len, csv.reader(lines, delimiter=delimiter, skipinitialspace=True)))
    cut = [rows for width, rows in widths.items() if width > 1]
    return (sum(cut) + max(cut)) / widths.total() if cut else 0


def _check_line_lengths(content: bytes, file: str) -> None:
    start = 0
    while (stop := start + limits.MAX_LINE_BYTES) < len(content):
        if (end := max(content.rfind(b"\n", start, stop), content.rfind(b"\r", start, stop))) < 0:
            line = content.count(b"\n", 0, start) + 1
            raise InputError(f"{file}, line {line} is longer than the limit of {limits.MAX_LINE_BYTES >> 20} MB.")
        start = end + 1
