"""A user's table, made ready for the studies, with an account of everything that was done to it."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xai_helpers.data.own.columns import FEW_VALUES, Column, ColumnReader, as_input, tidy_text
from xai_helpers.data.own.files import check_shape, key, read_file
from xai_helpers.data.splits import SMALLEST_CLASS
from xai_helpers.data.table import Table
from xai_helpers.errors import UsageError, check_name, nearest
from xai_helpers.seeds import sample_rows

LEAST_ROWS = 50
MOST_USED_ROWS = 20_000
MOST_CLASSES = 20
KEPT_PER_CLASS = 100  # when sampling, so that a rare class survives


@dataclass(frozen=True)
class Options:
    """What a user can settle about how their table is read."""

    task: str | None = None
    categorical: Sequence[str] = ()
    drop: Sequence[str] = ()
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Options":
        given = {
            check_name("option", name, [f.name for f in fields(cls)]): v for name, v in given.items() if v is not None
        }
        choices = {"task": ("classification", "regression"), "decimal": (".", ","), "date_order": ("dmy", "mdy")}
        for name in given.keys() & choices:
            check_name(name, given[name], choices[name])
        for name in given.keys() & {"categorical", "drop", "missing"}:
            given[name] = [
                str(item) for item in (given[name] if isinstance(given[name], list | tuple) else [given[name]])
            ]
        return cls(**given)


@dataclass(frozen=True, eq=False)
class OwnData:
    table: Table
    raw: pd.DataFrame  # the same rows as they came, under their own headers
    headers: dict[str, Any]  # from each name here to its header there
    columns: pd.DataFrame  # how each was read
    notes: list[str]
    warnings: list[str]


def prepare(data: pd.DataFrame | str | Path, target: object, options: Options | None = None) -> OwnData:
    """Read a frame or a file. The rows used, and so the scores, do not depend on how it was saved."""
    options = options or Options()
    notes: list[str] = []
    if isinstance(data, str | Path):
        data = read_file(
            Path(data), str(target), encoding=options.encoding, separator=options.separator, sheet=options.sheet
        )
    if not isinstance(data, pd.DataFrame):
        raise UsageError(f"Expected a pandas DataFrame or the path of a file, not {type(data).__name__}.")
    frame, headers = _named(data)
    target_name = _find(target, frame)
    dropped, categorical = ({_find(name, frame) for name in names} for names in (options.drop, options.categorical))
    frame = _without_idle_rows(frame, target_name)
    task = options.task or ("classification" if target_name in categorical else None)
    y, classes = _read_target(frame[[target_name]], task, options, notes, frame)
    y = _sampled(y, classes, notes)
    raw = frame.loc[y.index]
    reader = ColumnReader(
        raw.drop(columns=list(dropped - {target_name})), options.decimal, options.date_order, options.missing
    )
    columns = [
        Column(name, "left out", None, "as you asked")
        if name in dropped
        else as_input(reader.read(name, name in categorical), name in categorical)
        for name in raw
        if name != target_name
    ]
    in_use = sorted((column for column in columns if column.values is not None), key=lambda column: key(column.name))
    X = pd.DataFrame({column.name: column.values for column in in_use})  # sorted, so that their order has no effect
    if X.empty:
        raise UsageError("No column is left to predict from: each is constant, empty or an id.")
    table = Table(
        "your data", X.reset_index(drop=True), y.to_numpy("int64" if classes else "float64"), target_name, classes
    )
    account = [(c.name, c.kind, np.nan if c.values is None else c.values.isna().mean(), c.note) for c in columns]
    read = pd.DataFrame(account, columns=["column", "read_as", "share_of_gaps", "note"])
    return OwnData(table, raw.reset_index(drop=True), headers, read, notes, [c.warning for c in columns if c.warning])


def _named(data: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Give every column a tidy name, and drop those with neither a name nor content."""
    names = tidy_text(pd.Series(list(data.columns), dtype=object)).tolist()
    kept = [n for n, name in enumerate(names) if name or tidy_text(data.iloc[:1000, n]).ne("").any()]
    names = [names[n] or f"unnamed {n + 1}" for n in kept]
    check_shape(len(data), len(names))
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"Two columns are called {twice[0]!r}; rename one.")
    frame = data.iloc[:, kept].set_axis(names, axis=1).reset_index(drop=True)
    return frame, {name: data.columns[n] for name, n in zip(names, kept, strict=True)}


def _find(name: object, frame: pd.DataFrame) -> str:
    matches = [column for column in frame if column == str(name)] or [
        column for column in frame if key(column) == key(name)
    ]
    if len(matches) != 1:
        closest = f" Did you mean {nearest(name, frame.columns)!r}?" if len(frame.columns) else ""
        raise UsageError(f"The table has no column {str(name)!r}.{closest}")
    return matches[0]


def _without_idle_rows(frame: pd.DataFrame, target: str) -> pd.DataFrame:
    """Drop empty rows and repeats of the header, and number the rest afresh."""
    text = tidy_text(frame[target])
    suspects = frame[text.eq("") | text.eq(target)].apply(tidy_text)
    idle = (suspects.eq("") | suspects.eq(pd.Series(frame.columns, frame.columns))).all(axis=1)
    frame = frame.drop(index=idle.index[idle]).reset_index(drop=True) if idle.any() else frame
    _check_rows(len(frame))
    return frame


def _check_rows(n_rows: int) -> None:
    if n_rows < LEAST_ROWS:
        raise UsageError(f"The table has {n_rows} usable rows, and at least {LEAST_ROWS} are needed.")


def _read_target(
    target: pd.DataFrame, task: str | None, options: Options, notes: list[str], frame: pd.DataFrame
) -> tuple[pd.Series, tuple[str, ...]]:
    name, settings = target.columns[0], (options.decimal, options.date_order, options.missing)
    reader = ColumnReader(target, *settings)
    reader.marks = reader.marks or ColumnReader(frame.head(1000), *settings).marks
    column = reader.read(name)
    assert column.values is not None
    values = column.values.dropna()
    if len(values) < len(target):
        notes.append(f"Rows without a target are left out: {len(target) - len(values):,}.")
    _check_rows(len(values))
    if values.nunique() < 2:
        raise UsageError(f"The target {name!r} has only one class or value, so there is nothing to predict.")
    is_number = column.kind in ("number", "date")
    few_whole = is_number and (values.nunique() == 2 or (values.nunique() <= FEW_VALUES and (values % 1 == 0).all()))
    chosen = task or ("regression" if is_number and not few_whole else "classification")
    why = "as you asked" if task else f"inferred from its {values.nunique():,} distinct values; --task overrides this"
    notes.insert(0, f"Predicting {name} is treated as {chosen}, {why}.")
    if chosen == "regression":
        if column.kind == "category":
            raise UsageError(f"Regression needs a target of numbers, but {name!r} holds {str(values.iloc[0])!r}.")
        return (values == "yes" if values.dtype == "category" else values).astype(float), ()
    return _as_classes(name, values, tidy_text(target[name]), notes)


def _as_classes(name: str, values: pd.Series, text: pd.Series, notes: list[str]) -> tuple[pd.Series, tuple[str, ...]]:
    codes = pd.Series(pd.factorize(values, sort=True)[0], values.index)
    spelled, counts = text[codes.index].groupby(codes).first().str.removesuffix(".0"), codes.value_counts().sort_index()
    large = counts.index[counts >= SMALLEST_CLASS]
    if len(counts) > MOST_CLASSES:
        raise UsageError(
            f"The target {name!r} has {len(counts):,} classes; merge them to at most {MOST_CLASSES}, or give "
            "--task regression."
        )
    if len(large) < 2:
        rare = counts.drop(large).idxmax()
        raise UsageError(
            f"Class {spelled[rare]!r} has {counts[rare]} rows, too few to split: two classes need "
            f"{SMALLEST_CLASS} rows each."
        )
    if len(large) < len(counts):
        notes.append(f"Classes with under {SMALLEST_CLASS} rows are left out: {', '.join(spelled.drop(large))}.")
    codes = codes[codes.isin(large)]
    _check_rows(len(codes))
    return codes.map({code: place for place, code in enumerate(large)}), tuple(spelled[large])


def _sampled(y: pd.Series, classes: tuple[str, ...], notes: list[str]) -> pd.Series:
    if len(y) <= MOST_USED_ROWS:
        return y
    share, groups = MOST_USED_ROWS / len(y), [rows for _, rows in y.groupby(y)] if classes else [y]
    parts = [rows.iloc[sample_rows(len(rows), max(round(share * len(rows)), KEPT_PER_CLASS), "own")] for rows in groups]
    sample = pd.concat(parts).sort_index()
    shares = (
        f" It keeps the classes' shares, but at least {KEPT_PER_CLASS} rows of each where there are as many."
        * bool(classes)
    )
    notes.append(f"A random sample of {len(sample):,} of the {len(y):,} rows is used.{shares}")
    return sample
