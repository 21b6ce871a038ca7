"""A user's file as a table of cells, with its header found and its empty rows gone."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import pandas as pd

from xai_helpers.errors import UsageError, check_name

MOST_BYTES = {".csv": 1000, ".tsv": 1000, ".txt": 1000, ".parquet": 500, ".xlsx": 25}  # in millions
MOST_ROWS = 5_000_000
MOST_COLUMNS = 200
HEADER_WITHIN = 30  # lines
SEPARATORS = ",;\t|"


def key(name: object) -> str:
    """What stays of a name or a value when spacing and letter case are set aside."""
    return " ".join(str(name).split()).casefold()


def check_file(path: Path) -> None:
    if not path.is_file():
        raise UsageError(f"There is no file {path}.")
    if (limit := MOST_BYTES.get(path.suffix.lower())) is None:
        raise UsageError(f"Cannot read {path.name}: save it as {', '.join(MOST_BYTES)}.")
    if not 0 < path.stat().st_size <= limit * 1e6:
        problem = f"is over the limit of {limit} MB; save a sample of it" if path.stat().st_size else "is empty"
        raise UsageError(f"{path.name} {problem}.")


def check_shape(n_rows: int, n_columns: int) -> None:
    if n_rows > MOST_ROWS:
        raise UsageError(f"The table has over {MOST_ROWS:,} rows, which is the limit; save a sample of it.")
    if n_columns > MOST_COLUMNS + 1:
        raise UsageError(f"The table has {n_columns:,} columns; keep the target and at most {MOST_COLUMNS} others.")


def read_file(
    path: Path, target: str, *, encoding: str | None = None, separator: str | None = None, sheet: str | None = None
) -> pd.DataFrame:
    """Read CSV, TSV, xlsx or Parquet. Cells of text files stay text, for `columns` to interpret."""
    check_file(path)
    try:
        if path.suffix.lower() == ".parquet":
            return _read_parquet(path)
        if path.suffix.lower() == ".xlsx":
            return _read_workbook(path, target, sheet)
        return _read_text(_decode(path.read_bytes(), encoding), target, separator)
    except UsageError:
        raise
    except (ValueError, LookupError, OSError, BadZipFile, csv.Error) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise UsageError(f"Cannot read {path.name}: {cause}. Check the file, --separator and --encoding.") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    about = parquet.read_metadata(path)
    check_shape(about.num_rows, about.num_columns)
    return pd.read_parquet(path)


def _read_workbook(path: Path, target: str, sheet: str | None) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="openpyxl") as book:
        tops = {name: pd.read_excel(book, name, header=None, nrows=HEADER_WITHIN) for name in book.sheet_names}
        holding = [name for name, top in tops.items() if key(target) in map(key, top.to_numpy().ravel())]
        if sheet is None and len(holding) > 1:
            raise UsageError(
                f"The sheets {', '.join(map(repr, holding))} all have the target; choose one with --sheet."
            )
        chosen = check_name("sheet", sheet, tops) if sheet else next(iter(holding or tops))
        cells = pd.read_excel(book, chosen, header=None, dtype=object, keep_default_na=False)
    header = _header_line(cells.head(HEADER_WITHIN).to_numpy().tolist(), target)
    return cells.iloc[header + 1 :].set_axis(cells.iloc[header].tolist(), axis=1)


def _decode(content: bytes, encoding: str | None) -> bytes:
    """Return UTF-8, which takes a quarter of the memory that parsing from a string does."""
    from charset_normalizer import from_bytes

    usual = ["utf_8", "utf_16", "cp1252"]
    text = content.decode(encoding) if encoding else from_bytes(content, cp_isolation=usual, threshold=1).best()
    if text is None:
        raise UsageError("The file is not text in UTF-8, UTF-16 or Windows-1252; name its encoding with --encoding.")
    return str(text).removeprefix("\ufeff").encode()


def _read_text(content: bytes, target: str, separator: str | None) -> pd.DataFrame:
    start = content[:500_000].decode(errors="ignore")

    def top(mark: str) -> list[list[str]]:
        return list(
            islice(csv.reader(io.StringIO(start, newline=None), delimiter=mark, skipinitialspace=True), HEADER_WITHIN)
        )

    def fit(mark: str) -> tuple[bool, int, int]:
        widths = Counter(len(line) for line in top(mark) if len(line) > 1)
        names_target = any(len(line) > 1 and key(target) in map(key, line) for line in top(mark))
        return names_target, max(widths.values(), default=0), max(widths, default=0)

    mark = {"tab": "\t", "\\t": "\t"}.get(separator, separator) if separator else max(SEPARATORS, key=fit)
    if len(mark) != 1:
        raise UsageError(f"The separator must be one character, or `tab`, not {separator!r}.")
    header = _header_line(top(mark), target)
    names = top(mark)[header]
    check_shape(0, sum(bool(name.strip()) for name in names))
    # One spare column takes a separator at the end of each line, and shows a line with too many cells.
    layout = {"sep": mark, "skiprows": header + 1, "names": range(len(names) + 1), "skipinitialspace": True}
    chunks = []
    for chunk in pd.read_csv(io.BytesIO(content), dtype="str", na_filter=False, chunksize=50_000, **layout):
        if not isinstance(chunk.index, pd.RangeIndex) or chunk.pop(len(names)).str.strip().ne("").any():
            raise UsageError(
                f"A line has more cells than the header; quote values that hold {mark!r}, or give --separator."
            )
        chunks.append(chunk)
        check_shape(sum(map(len, chunks)), 0)
    return pd.concat(chunks).set_axis(names, axis=1)


def _header_line(lines: list[list[Any]], target: str) -> int:
    """The fullest line that names the target or, failing that, the first line that is mostly full."""
    filled = [sum(bool(key(cell)) for cell in line) for line in lines]
    if not any(filled):
        raise UsageError("The file is empty.")
    if max(filled) < 2:
        raise UsageError("The file has only one column; if it should have more, give --separator.")
    naming = [n for n, line in enumerate(lines) if filled[n] > 1 and key(target) in map(key, line)]
    return (
        max(naming, key=filled.__getitem__) if naming else next(n for n, f in enumerate(filled) if f > max(filled) / 2)
    )
