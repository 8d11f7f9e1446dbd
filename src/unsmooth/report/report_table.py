"""A table of the report, which can be written as HTML, CSV, LaTeX or text for the terminal."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd
import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from unsmooth.cells import inert
from unsmooth.report.templating import render
from unsmooth.report.wording import printable

_MAX_COLUMNS = 7
# pandas cannot write our LaTeX: it has no headings over groups of rows, and leaves [, *, <, > and | unescaped.
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After \\ or a rule, these would start an argument.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "≥": r"$\geq$", "–": "--"}
)


@dataclass(frozen=True)
class Entry:
    """One cell of a table."""

    text: str
    mark: Literal["", "best", "second"] = ""
    note: str = ""

    def __str__(self) -> str:
        return printable(f"{self.text} ({self.note})" if self.text and self.note else self.text or self.note)


@dataclass(frozen=True, kw_only=True)
class ReportTable:
    """Rows in groups, each under a heading, which may be empty.

    Attributes:
        name: The stem of its files.
        align: `l` or `r` for each column.
        records: The same content at full precision, one observation to a row. This is what the CSV holds.
        long: Whether the page shows it in a window that scrolls.
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    align: str
    groups: Sequence[tuple[str, Sequence[Sequence[Entry]]]]
    records: Sequence[dict[str, Any]]
    long: bool = False

    def html(self) -> str:
        return render("table.html", tables=[self] if self.long else self._blocks())

    def csv(self) -> str:
        rows = [{name: inert(v) if isinstance(v, str) else v for name, v in record.items()} for record in self.records]
        return pd.DataFrame(rows, dtype=object).to_csv(index=False, lineterminator="\r\n")

    def latex(self) -> str:
        """A `table` environment that needs the booktabs package."""
        caption = rf"\caption{{{_escaped(f'{self.title}. {self.caption}')}}}"
        tabulars = "\n\\par\\medskip\n".join(block._tabular() for block in self._blocks())
        return "\n".join([r"\begin{table}", r"\centering\small", caption, tabulars, r"\end{table}", ""])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        """Columns that do not fit the terminal continue below, so that no number is cut short."""
        yield Text(printable(self.title), "bold")
        for heading, rows in self.groups:
            if heading:
                yield Text(printable(heading), "italic")
            cells = [[_rich_entry(entry, side) for entry, side in zip(row, self.align, strict=True)] for row in rows]
            for columns in self._column_groups(cells, options.max_width):
                block = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
                for i in columns:
                    justify: Literal["left", "right"] = "left" if self.align[i] == "l" else "right"
                    block.add_column(Text(self.header[i]), justify=justify, overflow="fold", no_wrap=i > 0)
                for row in cells:
                    block.add_row(*(row[i] for i in columns))
                yield block
                yield Text()

    def _blocks(self) -> list["ReportTable"]:
        """Split a wide table evenly into tables that fit a page. Each repeats the first column."""
        others = range(1, len(self.header))
        size = math.ceil(len(others) / math.ceil(len(others) / _MAX_COLUMNS)) if others else 1
        return [self._with_columns([0, *others[i : i + size]]) for i in range(0, len(others) or 1, size)]

    def _with_columns(self, columns: Sequence[int]) -> "ReportTable":
        return replace(
            self,
            header=[self.header[i] for i in columns],
            align="".join(self.align[i] for i in columns),
            groups=[(heading, [[row[i] for i in columns] for row in rows]) for heading, rows in self.groups],
        )

    def _tabular(self) -> str:
        body = [" & ".join(map(_escaped, self.header)) + r" \\"]
        for heading, rows in self.groups:
            body.append(r"\midrule")
            if heading:
                body.append(rf"\multicolumn{{{len(self.header)}}}{{l}}{{\emph{{{_escaped(heading)}}}}} \\")
            body += [" & ".join(map(_latex_entry, row)) + r" \\" for row in rows]
        return "\n".join([rf"\begin{{tabular}}{{{self.align}}}", r"\toprule", *body, r"\bottomrule", r"\end{tabular}"])

    def _column_groups(self, cells: Sequence[Sequence[Text]], max_width: int) -> list[list[int]]:
        """Split the columns into groups that fit the terminal. Each repeats the first column."""
        columns = zip(self.header, *cells, strict=True)
        widths = [max(map(cell_len, "\n".join(map(str, column)).split("\n"))) for column in columns]
        widths[0] = min(widths[0], max_width // 3)
        blocks = [[0]]
        for i in range(1, len(widths)):
            if len(blocks[-1]) > 1 and sum(widths[j] + 3 for j in blocks[-1]) + widths[i] > max_width:
                blocks.append([0])
            blocks[-1].append(i)
        return blocks


def _rich_entry(entry: Entry, side: str) -> Text:
    """A number's note goes below it, so that the digits of a column stay aligned."""
    text = str(entry)
    if side == "r" and entry.text and entry.note:
        text = f"{printable(entry.text)}\n{printable(entry.note)}"
    return Text.assemble((text, {"best": "bold", "second": "underline"}.get(entry.mark, "")))


def _latex_entry(entry: Entry) -> str:
    command = {"best": r"\textbf", "second": r"\underline"}.get(entry.mark)
    return f"{command}{{{_escaped(str(entry))}}}" if command else _escaped(str(entry))


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
