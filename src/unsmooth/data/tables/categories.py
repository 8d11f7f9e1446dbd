"""Which spellings in a column are one category, and which only look like another or like a missing value."""

import re
import unicodedata
from collections import defaultdict

from unsmooth.data.tables import strings
from unsmooth.data.tables.numbers import MISSING

_FORMULA = r"(?!(No|NO)$)([A-Z][a-z]?\d*){1,6}"


def fold(value: str) -> str:
    """Reduce the spellings of one category to one: `North`, `north.` and `ＮＯＲＴＨ`, or `2` and `2.0`."""
    folded = " ".join(unicodedata.normalize("NFKC", value).casefold().split())
    return (
        "0" if re.fullmatch(r"-?0([.,]0+)?(e[+-]\d+)?", folded) else strings.whole(folded).removesuffix(".") or folded
    )


def look_alikes(spellings: list[str]) -> list[list[str]]:
    """The groups of words that `fold` makes one. `2` and `2.0` are one number beyond doubt, and are not listed."""
    groups = defaultdict(list)
    for spelling in sorted(spellings):
        if spelling.lower() not in MISSING:
            groups[fold(spelling)].append(spelling)
    return [group for name, group in groups.items() if len(group) > 1 and not name.lstrip("-").isdigit()]


def are_formulas(group: list[str]) -> bool:
    """Whether letter case tells these spellings apart, as it does cobalt, `Co`, from carbon monoxide, `CO`."""
    return all(re.fullmatch(_FORMULA, spelling) for spelling in group)


def special_words(spellings: list[str]) -> list[str]:
    """`NA` among codes such as `EU` is a region, and `Na` among symbols such as `Fe` is sodium."""
    others = [spelling for spelling in spellings if spelling.lower() not in MISSING]
    peers = {"NA": r"[A-Z]{2,5}", "Na": r"[A-Z][a-z]?"}
    return [
        word
        for word, pattern in peers.items()
        if word in spellings and 2 * sum(bool(re.fullmatch(pattern, other)) for other in others) >= len(others) > 0
    ]
