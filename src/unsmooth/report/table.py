"""One table, for the terminal, a spreadsheet, a paper and the page."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import rich.box
import rich.table
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from unsmooth.cells import inert
from unsmooth.report.templating import render
from unsmooth.report.wording import printable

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
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    align: str
    groups: Sequence[tuple[str, Sequence[Sequence[Entry]]]]
    records: Sequence[dict[str, Any]]

    def rich(self) -> RenderableType:
        return self

    def html(self) -> str:
        return render("table.html", table=self)

    def csv(self) -> str:
        stream = io.StringIO()
        writer = csv.DictWriter(stream, list({name: None for record in self.records for name in record}))
        writer.writeheader()
        for record in self.records:
            writer.writerow({name: inert(cell) if isinstance(cell, str) else cell for name, cell in record.items()})
        return stream.getvalue()

    def latex(self) -> str:
        """A `table` environment that needs the booktabs package."""
        body = [" & ".join(map(_escaped, self.header)) + r" \\"]
        for heading, rows in self.groups:
            body.append(r"\midrule")
            if heading:
                body.append(rf"\multicolumn{{{len(self.header)}}}{{l}}{{\emph{{{_escaped(heading)}}}}} \\")
            body += [" & ".join(map(_latex_entry, row)) + r" \\" for row in rows]
        caption = rf"\caption{{{_escaped(f'{self.title}. {self.caption}')}}}"
        tabular = [rf"\begin{{tabular}}{{{self.align}}}", r"\toprule", *body, r"\bottomrule", r"\end{tabular}"]
        return "\n".join([r"\begin{table}", r"\centering", caption, *tabular, r"\end{table}", ""])

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        """Columns that do not fit the terminal continue below, so that no number is cut short."""
        yield Text(printable(self.title), "bold")
        for heading, rows in self.groups:
            if heading:
                yield Text(printable(heading), "italic")
            for columns in self._fitted(rows, options.max_width):
                block = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
                for i in columns:
                    justify: Literal["left", "right"] = "left" if self.align[i] == "l" else "right"
                    block.add_column(Text(self.header[i]), justify=justify, overflow="fold", no_wrap=i > 0)
                for row in rows:
                    block.add_row(*(_rich_entry(row[i]) for i in columns))
                yield block
                yield Text()

    def _fitted(self, rows: Sequence[Sequence[Entry]], room: int) -> list[list[int]]:
        """Runs of columns that fit, each led by the first column."""
        widths = [max(cell_len(str(cell)) for cell in column) for column in zip(self.header, *rows, strict=True)]
        widths[0] = min(widths[0], room // 3)
        blocks = [[0]]
        for i in range(1, len(widths)):
            if len(blocks[-1]) > 1 and sum(widths[j] + 3 for j in blocks[-1]) + widths[i] > room:
                blocks.append([0])
            blocks[-1].append(i)
        return blocks


def _rich_entry(entry: Entry) -> Text:
    return Text(str(entry), {"best": "bold", "second": "underline"}.get(entry.mark, ""))


def _latex_entry(entry: Entry) -> str:
    command = {"best": r"\textbf", "second": r"\underline"}.get(entry.mark)
    return f"{command}{{{_escaped(str(entry))}}}" if command else _escaped(str(entry))


def _escaped(text: str) -> str:
    return printable(text).translate(_LATEX)
