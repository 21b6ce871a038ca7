"""What each column of a user's table is: a number, a category, a date, or of no use."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api import types

from xai_helpers.data.own import cells as spelling
from xai_helpers.errors import UsageError

MOST_LEVELS = 15
OTHER = "(other)"
FEW_VALUES = 10


@dataclass(frozen=True)
class Column:
    """`values` is None if the column is left out; `note` then says why."""

    name: str
    kind: str
    values: pd.Series | None
    note: str = ""
    warning: str = ""


def tidy_text(column: pd.Series) -> pd.Series:
    text = column.astype("str").fillna("")
    return (
        text.str.replace("[\\s\u00a0\u202f]+", " ", regex=True)
        .str.replace("[\u200b\ufeff]", "", regex=True)
        .str.strip()
        .str.normalize("NFC")
    )


class ColumnReader:
    """Reads the columns of one table, which share their decimal mark and their words for a gap."""

    def __init__(
        self, table: pd.DataFrame, decimal: str | None, date_order: str | None, missing: Sequence[str]
    ) -> None:
        self.decimal, self.date_order = decimal, date_order
        self.table = table.infer_objects()
        gaps = spelling.GAPS | {str(word).strip().casefold() for word in missing}
        self.numeric_gaps = pd.to_numeric(pd.Series(list(missing), dtype=object), errors="coerce").dropna()
        self.text = {name: tidy_text(column) for name, column in self.table.items() if not _is_typed(column)}
        self.keys = {name: (folded := text.str.casefold())[~folded.isin(gaps)] for name, text in self.text.items()}
        self.bare = {
            name: spelling.bare(keys[~keys.isin(spelling.GAPS_AMONG_NUMBERS)]) for name, keys in self.keys.items()
        }
        self.marks = spelling.decimal_marks(c for c in self.bare.values() if spelling.is_number(c).all())

    def read(self, name: str, as_category: bool = False) -> Column:
        """Interpret a column's cells, without judging whether it is of use."""
        column = self.table[name]
        if types.is_datetime64_any_dtype(column):
            return Column(name, "date", spelling.as_years(column), "as a year with decimals")
        if _is_typed(column):
            numbers = (column.dt.total_seconds() if types.is_timedelta64_dtype(column) else column).astype(float)
            return self._number(
                name, numbers.where(np.isfinite(numbers) & ~numbers.isin(self.numeric_gaps)), as_category
            )
        keys, bare = self.keys[name], self.bare[name]
        if len(keys) and keys.isin(spelling.TRUTH_VALUES).all():
            return self._number(name, keys.map(spelling.TRUTH_VALUES).astype(float), as_category=False)
        numeric = spelling.is_number(bare)
        if as_category or column.dtype == "category" or bare.empty:
            return self._category(name)
        if numeric.all():
            return self._number(name, spelling.to_numbers(name, bare, self.decimal, self.marks), as_category)
        if spelling.is_date(dated := keys[bare.index]).mean() > 0.5:
            years = spelling.as_years(spelling.to_dates(name, dated, self.date_order))
            return Column(name, "date", years.reindex(column.index), "as a year with decimals")
        if numeric.mean() < 0.5:
            return self._category(name)
        odd = self.text[name][bare.index[~numeric][0]]
        if keys.nunique() <= FEW_VALUES:
            return self._category(name, f"{name} is read as categories, because it has {odd!r} among a few numbers.")
        raise UsageError(
            f"Column {name!r} holds numbers, but also {odd!r}. Correct the cell, mark it as a gap with "
            f"--missing {odd!r}, or read the column as categories with --categorical {name!r}."
        )

    def _number(self, name: str, numbers: pd.Series, as_category: bool) -> Column:
        # Twelve digits survive every format, so that the same table gives the same scores from each.
        numbers = numbers.map(lambda value: float(f"{value:.12g}")).astype(float).reindex(self.table.index)
        if as_category:
            return Column(name, "category", numbers.map("{:.12g}".format, na_action="ignore").astype("category"))
        if numbers.dropna().isin([0, 1]).all() and numbers.notna().any():
            if numbers.notna().all():
                return Column(name, "yes or no", numbers.astype(bool))
            return Column(name, "yes or no", numbers.map({0: "no", 1: "yes"}).astype("category"))
        return Column(name, "number", numbers)

    def _category(self, name: str, warning: str = "") -> Column:
        """Values that differ in case or spacing are one level, under its most common spelling."""
        keys = self.keys[name]
        counted = pd.DataFrame({"key": keys, "text": self.text[name][keys.index]}).value_counts().reset_index()
        usual = counted.drop_duplicates("key").set_index("key")["text"].sort_index()
        values = keys.map(usual).reindex(self.table.index).astype(pd.CategoricalDtype(usual.tolist()))
        return Column(name, "category", values, warning=warning)


def _is_typed(column: pd.Series) -> bool:
    return bool(
        types.is_numeric_dtype(column) or types.is_datetime64_any_dtype(column) or types.is_timedelta64_dtype(column)
    )


def as_input(column: Column, wanted_as_category: bool = False) -> Column:
    """Leave out a column that cannot help, and pool the rare levels of a large category."""
    assert column.values is not None
    name, values, known = column.name, column.values, column.values.dropna()
    distinct = known.nunique()
    if distinct < 2 and not (distinct and column.kind == "category" and len(known) < len(values)):
        return Column(name, "left out", None, "every row has the same value" if distinct else "it is empty")
    if column.kind == "number" and distinct == len(known) > FEW_VALUES and (known % 1 == 0).all():
        in_order = known.is_monotonic_increasing and known.max() - known.min() <= 1.1 * np.ptp(known.index)
        if spelling.looks_like_id(name) or in_order:
            return Column(name, "left out", None, "an id: a different whole number in every row")
    if values.dtype != "category":
        return column
    if distinct > max(MOST_LEVELS, 0.9 * len(known)) and not wanted_as_category:
        return Column(name, "left out", None, "an id or free text: nearly every row has its own value")
    values, note = values.cat.remove_unused_categories(), f"{distinct:,} levels"
    if distinct > MOST_LEVELS:
        counts = values.value_counts(sort=False).drop(OTHER, errors="ignore")
        kept = counts.index[np.sort(np.argsort(-counts.to_numpy(), kind="stable")[: MOST_LEVELS - 1])].tolist()
        pooled = values.astype(object).where(values.isin(kept) | values.isna(), OTHER)
        values = pooled.astype(pd.CategoricalDtype([*kept, OTHER]))
        note += f"; all but the {len(kept)} most common are pooled as {OTHER}"
    return Column(name, column.kind, values, note, column.warning)
