"""One table, for the terminal, a spreadsheet, a paper and the page."""

import csv
import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from unsmooth.cells import inert
from unsmooth.report.templating import render
from unsmooth.report.wording import printable

_MOST_COLUMNS = 7
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # After \\ or a rule, these would start an argument.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "≥": r"$\geq$", "–": "--"}
)


@dataclass(frozen=True)
class Entry:
    text: str
    mark: Literal["", "best", "second"] = ""
    note: str = ""

    def __str__(self) -> str:
        return printable(f"{self.text} ({self.note})" if self.text and self.note else self.text or self.note)


@dataclass(frozen=True, kw_only=True)
class Table:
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

    def rich(self) -> RenderableType:
        return self

    def html(self) -> str:
        return render("table.html", tables=[self] if self.long else self._blocks())

    def csv(self) -> str:
        stream = io.StringIO()
        writer = csv.DictWriter(stream, list({name: None for record in self.records for name in record}))
        writer.writeheader()
        for record in self.records:
            writer.writerow({name: inert(cell) if isinstance(cell, str) else cell for name, cell in record.items()})
        return stream.getvalue()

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
            for columns in self._fitted(cells, options.max_width):
                block = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
                for i in columns:
                    justify: Literal["left", "right"] = "left" if self.align[i] == "l" else "right"
                    block.add_column(Text(self.header[i]), justify=justify, overflow="fold", no_wrap=i > 0)
                for row in cells:
                    block.add_row(*(row[i] for i in columns))
                yield block
                yield Text()

    def _blocks(self) -> list["Table"]:
        """Even slices that are narrow enough for a page, each led by the first column."""
        others = range(1, len(self.header))
        size = math.ceil(len(others) / math.ceil(len(others) / _MOST_COLUMNS)) if others else 1
        return [self._only([0, *others[i : i + size]]) for i in range(0, len(others) or 1, size)]

    def _only(self, columns: Sequence[int]) -> "Table":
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

    def _fitted(self, cells: Sequence[Sequence[Text]], room: int) -> list[list[int]]:
        """Runs of columns that fit, each led by the first column."""
        columns = zip(self.header, *cells, strict=True)
        widths = [max(map(cell_len, "\n".join(map(str, column)).split("\n"))) for column in columns]
        widths[0] = min(widths[0], room // 3)
        blocks = [[0]]
        for i in range(1, len(widths)):
            if len(blocks[-1]) > 1 and sum(widths[j] + 3 for j in blocks[-1]) + widths[i] > room:
                blocks.append([0])
            blocks[-1].append(i)
        return blocks


def _rich_entry(entry: Entry, side: str) -> Text:
    """A number's note goes below it, so that the digits of a column stay aligned."""
    text = printable(entry.text) + "\n" + printable(entry.note) if side == "r" and entry.text and entry.note else entry
    return Text.assemble((str(text), {"best": "bold", "second": "underline"}.get(entry.mark, "")))


def _latex_entry(entry: Entry) -> str:
    command = {"best": r"\textbf", "second": r"\underline"}.get(entry.mark)
    return f"{command}{{{_escaped(str(entry))}}}" if command else _escaped(str(entry))


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
