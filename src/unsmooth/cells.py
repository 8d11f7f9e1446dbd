"""Users' text as CSV cells that a spreadsheet shows and never runs."""

import re

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@＝＋－＠]")  # East Asian locales also evaluate the full-width signs.
_NUMBER = re.compile(r" *[+-]?([0-9]+([.,][0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)? *")


def inert(text: str) -> str:
    """Put an apostrophe before text that could be read as a formula. A plain number, such as -1.5, is left alone."""
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
