"""Numbers and dates as people write them. Where a spelling has two meanings, the user is asked."""

import re
from collections.abc import Iterable

import pandas as pd

from xai_helpers.errors import UsageError

GAPS = {"", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "?"}
GAPS_AMONG_NUMBERS = {
    "none",
    "-",
    "--",
    "–",
    "—",
    ".",
    "n.a.",
    "missing",
    "unknown",
    "inf",
    "-inf",
    "#div/0!",
    "#value!",
}
TRUTH_VALUES = {"true": True, "yes": True, "y": True, "false": False, "no": False, "n": False}

_SPELLINGS = {
    ".": r"[+-]?((\d+|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?|\.\d+)(e[+-]?\d+)?",
    ",": r"[+-]?((\d+|\d{1,3}(\.\d{3})+)(,\d*)?|,\d+)(e[+-]?\d+)?",
}
_EITHER_WAY = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_UNIT = r"[\d.,] ([a-zµ°/²³]{1,6})$"
_SHORT_DATE = r"(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})([ t,].*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLEAR_DATE = r"\d{4}[./-]\d{1,2}[./-]\d{1,2}([ t].*)?|(\d{1,2}[ -])?" + _MONTH + r"[ -](\d{1,2},? )?\d{2,4}( .*)?"


def bare(cells: pd.Series) -> pd.Series:
    """Strip what surrounds numbers: currency and per cent signs, one shared unit, grouping by spaces."""
    if (units := cells.str.extract(_UNIT)[0].dropna()).nunique() == 1:
        cells = cells.str.removesuffix(f" {units.iloc[0]}")
    cells = cells.str.replace(r"^'| ?[$€£¥%] ?", "", regex=True).str.replace("−", "-")
    cells = cells.str.replace(r"(\d)[ '’](\d{3})", r"\1\2", regex=True).str.replace(
        r"(\d)[ '’](\d{3})", r"\1\2", regex=True
    )
    return cells.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace(r"^([\d.,]+)-$", r"-\1", regex=True)


def is_number(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_SPELLINGS["."]) | cells.str.fullmatch(_SPELLINGS[","])


def decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    """Return the marks that some cell of these number columns can only have as its decimal mark."""
    marks = set()
    for cells in columns:
        fits = {mark: cells.str.fullmatch(spelling) for mark, spelling in _SPELLINGS.items()}
        clear = ~cells.str.fullmatch(_EITHER_WAY)
        marks |= {"."} if (fits["."] & (~fits[","] | cells.str.match(r"[+-]?0\.")) & clear).any() else set()
        marks |= {","} if (fits[","] & (~fits["."] | cells.str.match(r"[+-]?0,")) & clear).any() else set()
    return marks


def to_numbers(name: str, cells: pd.Series, decimal: str | None, marks_in_table: set[str]) -> pd.Series:
    """Read bare cells with the given decimal mark, or else the one that the column or the table shows."""
    marks = {decimal} if decimal else decimal_marks([cells]) or marks_in_table
    if len(marks) != 1 and (unclear := cells[cells.str.contains("[.,]")]).size:
        if marks or unclear.str.contains(",").any() or unclear.size < cells.size:
            raise UsageError(
                f"Column {name!r} has {unclear.iloc[0]!r}, and the table does not show whether its decimal mark "
                "is a point or a comma; say which with --decimal."
            )
        marks = {"."}  # every cell has three decimals
    mark = min(marks, default=".")
    if (misfits := cells[~cells.str.fullmatch(_SPELLINGS[mark])]).size:
        raise UsageError(f"Column {name!r} has {misfits.iloc[0]!r}, which is no number with {mark!r} as --decimal.")
    return cells.str.replace("," if mark == "." else ".", "").str.replace(",", ".").astype(float)


def is_date(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_SHORT_DATE) | cells.str.fullmatch(_CLEAR_DATE)


def to_dates(name: str, cells: pd.Series, date_order: str | None) -> pd.Series:
    """`date_order` is `dmy` or `mdy`; without it, some day past the 12th must show the order."""
    short = cells.str.fullmatch(_SHORT_DATE)
    first, second = (cells[short].str.extract(_SHORT_DATE)[part].astype(int) for part in (0, 1))
    possible = [order for order, month in (("dmy", second), ("mdy", first)) if (month <= 12).all()]
    if not possible or (date_order or possible[0]) not in possible:
        raise UsageError(
            f"The dates in column {name!r} do not all have day and month in one order; check them and --date-order."
        )
    if date_order is None and len(possible) == 2 and (first != second).any():
        example = cells[short][first != second].iloc[0]
        raise UsageError(
            f"Column {name!r} has dates such as {example!r}; say which part is the day with --date-order dmy or mdy."
        )
    options = {"format": "mixed", "utc": True, "errors": "coerce"}
    day_first = (date_order or possible[0]) == "dmy"
    parts = [
        pd.to_datetime(cells[rows].str.upper(), dayfirst=flag, **options)
        for rows, flag in ((short, day_first), (~short, False))
        if rows.any()
    ]
    dates = pd.concat(parts).reindex(cells.index)
    if dates.isna().any():
        raise UsageError(
            f"Column {name!r} has {cells[dates.isna()].iloc[0]!r}, which is no date; correct it or give --missing."
        )
    return dates


def as_years(dates: pd.Series) -> pd.Series:
    """Return dates as numbers that a reader can still place, such as 2021.5."""
    moments = pd.to_datetime(dates, utc=True)
    return 1970 + (moments - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=365.25)


def looks_like_id(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return bool(re.search(r"(^|[\W_])(id|uuid|key|index|no|nr|number)$|^id[\W_]|^unnamed", words))
