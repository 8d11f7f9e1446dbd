"""A multi-label file with one row for each node and label."""

import json
from dataclasses import replace

import numpy as np

from unsmooth.data.options import DataOptions
from unsmooth.data.schema import TableSchema
from unsmooth.data.tables import ids, names, strings
from unsmooth.data.tables.columns import Column, Table


def gathered(key: Column, table: Table, options: DataOptions, saved: TableSchema | None) -> tuple[Column, Table]:
    """In a multi-label task, give each id one row, with a list of its labels. Any other table comes back as it is."""
    if (labels := _label_column(table, options, saved)) is None:
        return key, table
    distinct, codes = strings.factorise(key.text)
    first = ids.first_rows(codes, len(distinct))
    if not ids.disagreements(labels, codes, first).any():
        return key, table

    of_id: list[set[str]] = [set() for _ in first]
    spellings, numbers = labels.spellings()
    for code, number in zip(codes.tolist(), numbers.tolist(), strict=True):
        if code >= 0 and number >= 0:
            of_id[code].add(spellings[number])
    lists = strings.texts([json.dumps(sorted(own), ensure_ascii=False) if own else None for own in of_id])
    listed = replace(labels, values=strings.take(lists, codes))
    table = replace(table, columns=tuple(listed if column is labels else column for column in table))
    # A row that differs in another column stays, to be refused with its line.
    stays = np.any([codes < 0, *(ids.disagreements(column, codes, first) for column in table)], axis=0)
    rows = np.union1d(first, np.flatnonzero(stays))
    return key.take(rows), table.take(rows)


def _label_column(table: Table, options: DataOptions, saved: TableSchema | None) -> Column | None:
    if saved is not None:  # The targets of a column of lists are called `column=label`.
        column, equals, _ = saved.task.target.names[0].partition("=")
        return table.find(column) if equals and saved.task.target.kind == "multilabel" else None
    if not names.key(options.task or "").endswith("multilabel") or len(options.target) > 1:
        return None
    if options.target:
        return table.find(*options.target)
    return table.columns[0] if len(table.columns) == 1 else table.find(*names.TARGET)
