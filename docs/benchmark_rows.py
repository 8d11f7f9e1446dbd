"""Read the benchmarks' results, for the tables that generate.py writes."""

import csv
from pathlib import Path

from reference import table

ROOT = Path(__file__).parents[1]


def results(name):
    with (ROOT / "benchmarks" / "results" / f"{name}.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def measured(name, column, titles):
    """The rows that have been measured, in the order of the titles, each with its title."""
    rows = {row[column]: row for row in results(name)}
    return [rows[key] | {"title": title} for key, title in titles.items() if key in rows]


def columns(name, **headings):
    return table(headings.values(), [[row[column] for column in headings] for row in results(name)])


def per_cent(score):
    return f"{100 * float(score):.1f}"
