"""Dates as people write them: 2024-12-31, 31/12/2024, 12/31/24, 31.12.2024, 31-Dec-24, December 31st, 2024."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from unsmooth.data.tables import strings
from unsmooth.features.encoders import DateOrder

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"\d\d?(st|nd|rd|th|\.)?", r"(\d{4}|\d\d)"
_DOTTED = r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d"  # 1.2.10 is more likely a version.
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    rf"\d\d?[-/]\d\d?[-/]{_YEAR}|{_DOTTED}",
    rf"{_DAY}[-/ ]?{_MONTH}[-/, ]*{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY}[-/, ]+{_YEAR}",
)
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DATE = rf"(?i){_WEEKDAY}({'|'.join(_FORMS)})((t|,? (at )?)\d.*)?"
_CLOCK = r"(?i)[t ](?P<clock>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?[+-]\d\d:?\d\d)?)"

_CLEAR_FORMATS = ("%Y %m %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y")
_FORMATS: dict[DateOrder, tuple[str, ...]] = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y")}


@dataclass(frozen=True, eq=False)
class ParsedDates:
    """A column read as dates.

    Attributes:
        days: For each order of day and month, the days since 1970 of every cell. NaN where that gives no date.
        order: The order that more cells fit. If both fit as many, dates with points have the day first.
    """

    days: dict[DateOrder, np.ndarray]
    order: DateOrder | None

    @property
    def ambiguous(self) -> np.ndarray:
        return np.abs(self.days["dmy"] - self.days["mdy"]) > 0


def parse(cells: pa.Array) -> ParsedDates:
    """The time of day is dropped. Two-digit years run from 1969 to 2068."""
    iso = pc.strptime(pc.utf8_slice_codeunits(cells, 0, 10), "%Y-%m-%d", "s", error_is_null=True)
    iso_days = iso.cast("int64").cast("float64").to_numpy(zero_copy_only=False) / 86400
    others = strings.blank(cells, iso.is_valid())
    if others.null_count == len(others):
        return ParsedDates(dict.fromkeys(_FORMATS, iso_days), None)

    written, codes = strings.factorise(pc.replace_substring_regex(_dates_only(others), f"^{DATE}$", r"\3"))
    plain = _three_words(written)
    days = {
        order: np.fmin(iso_days, np.append(_days(plain, (*_CLEAR_FORMATS, *formats)), np.nan)[codes])
        for order, formats in _FORMATS.items()
    }
    lead = int(np.isnan(days["mdy"]).sum() - np.isnan(days["dmy"]).sum())
    if lead:
        return ParsedDates(days, "dmy" if lead > 0 else "mdy")
    return ParsedDates(days, "dmy" if strings.matches(written, _DOTTED).any() else None)


def time_of_day(cells: pa.Array) -> np.ndarray:
    """The share of the day that has passed in UTC, where a cell has a time, and else 0."""
    import pandas as pd

    clocks, codes = strings.factorise(pc.struct_field(pc.extract_regex(cells, _CLOCK), "clock"))
    moments = [f"1970-01-01 {clock}" for clock in clocks.to_pylist()]
    times = pd.to_datetime(moments, format="mixed", utc=True, errors="coerce") - pd.Timestamp(0, tz="UTC")
    return np.append(np.nan_to_num(times.total_seconds().to_numpy()), 0)[codes] / 86400


def _dates_only(cells: pa.Array) -> pa.Array:
    return strings.blank(cells, pa.array(~strings.matches(cells, DATE)))


def _three_words(written: pa.Array) -> list[str]:
    """`December 31st, 2024` becomes `dec 31 2024`."""
    short = pc.replace_substring_regex(pc.utf8_lower(written), _MONTH, r" \1 ")
    spaced = pc.replace_substring_regex(short, r"(st|nd|rd|th)?[-/., ]+", " ")
    return pc.utf8_trim_whitespace(spaced).to_pylist()


def _days(dates: list[str], formats: tuple[str, ...]) -> np.ndarray:
    """Each date in the first of the formats that fits it."""
    import pandas as pd

    days = np.full(len(dates), np.nan)
    for form in formats:
        found = pd.to_datetime(dates, format=form, errors="coerce").to_numpy("datetime64[D]")
        days = np.where(np.isnan(days) & ~np.isnat(found), found.astype(np.int64), days)
    return days
