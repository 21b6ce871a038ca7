"""Finished units on disk: the user's cache, and the record of the full run.

Both hold Parquet tables and JSON. `docs/architecture.md` describes the two formats.
"""

import hashlib
import io
import json
import os
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile

import pandas as pd

from xai_helpers.engine.unit import Tables
from xai_helpers.errors import UsageError, check_name
from xai_helpers.paths import cache_dir, record_dir, write_atomically

FORMAT_VERSION = 1
LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "numba", "lime", "shap", "wittgenstein", "interpret-core")


class Stored(NamedTuple):
    about: dict[str, Any]  # kind, labels and seconds
    tables: Tables


@cache
def library_versions() -> dict[str, str]:
    return {"python": "{}.{}".format(*sys.version_info), **{name: version(name) for name in LIBRARIES}}


class Cache:
    """One zip file per unit, in a folder per set of library versions. Units older than `since` count as absent."""

    def __init__(self, since: float = 0) -> None:
        versions = hashlib.sha256(json.dumps(library_versions()).encode()).hexdigest()[:8]
        self.folder, self.since = cache_dir() / "units" / versions, since

    def get(self, key: str) -> Stored | None:
        path = self.folder / f"{key}.zip"
        try:
            return _read_zip(path) if os.path.getmtime(path) >= self.since else None  # noqa: PTH204
        except (FileNotFoundError, BadZipFile):  # a damaged unit is computed again
            return None

    def put(self, key: str, stored: Stored) -> None:
        about = {"format_version": FORMAT_VERSION, **stored.about, "tables": list(stored.tables)}
        with ZipFile(buffer := io.BytesIO(), "w") as archive:
            archive.writestr("unit.json", json.dumps(about | {"versions": library_versions()}))
            for name, table in stored.tables.items():
                archive.writestr(f"{name}.parquet", table.to_parquet(index=False))
        write_atomically(self.folder / f"{key}.zip", buffer.getvalue())


def _read_zip(path: Path) -> Stored:
    with ZipFile(path) as archive:
        about = _checked(json.loads(archive.read("unit.json")), path)
        tables = {name: pd.read_parquet(io.BytesIO(archive.read(f"{name}.parquet"))) for name in about["tables"]}
    return Stored({name: about[name] for name in ("kind", "labels", "seconds")}, tables)


def _checked(about: dict[str, Any], path: Path) -> dict[str, Any]:
    if about["format_version"] > FORMAT_VERSION:
        raise UsageError(f"{path} has format {about['format_version']}, from a later release; upgrade xai-study.")
    return about


class Record:
    """The units of one kind share a Parquet file per table, and `manifest.json` lists them all."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or record_dir()
        self._files: dict[tuple[str, str], tuple[pd.DataFrame, dict[Any, Any]]] = {}

    @cached_property
    def manifest(self) -> dict[str, Any]:
        path = self.folder / "manifest.json"
        return _checked(json.loads(path.read_text("utf-8")), path) if path.exists() else {"units": {}, "notebooks": {}}

    def get(self, key: str) -> Stored | None:
        if (about := self.manifest["units"].get(key)) is None:
            return None
        tables = {name: self._slice(about["kind"], name, key) for name in about["tables"]}
        return Stored({name: about[name] for name in ("kind", "labels", "seconds")}, tables)

    def _slice(self, kind: str, name: str, key: str) -> pd.DataFrame:
        if (kind, name) not in self._files:
            content = (self.folder / (file := f"{kind}/{name}.parquet")).read_bytes()
            if hashlib.sha256(content).hexdigest() != self.manifest["files_sha256"][file]:
                raise UsageError(
                    f"{self.folder / file} differs from its hash in the manifest; restore it, or use --fresh."
                )
            whole = pd.read_parquet(io.BytesIO(content))
            self._files[kind, name] = whole.drop(columns="unit"), whole.groupby("unit").indices
        whole, lines = self._files[kind, name]
        own = lines.get(key, [0, -1])
        return whole.iloc[own[0] : own[-1] + 1].reset_index(drop=True)

    def replace(self, units: Mapping[str, Stored], about: Mapping[str, Any]) -> None:
        """Make the record hold exactly these units."""
        files: dict[tuple[str, str], list[pd.DataFrame]] = defaultdict(list)
        listed = {}
        for key in sorted(units, key=lambda key: (units[key].about["kind"], str(units[key].about["labels"]), key)):
            listed[key] = units[key].about | {"tables": list(units[key].tables)}
            for name, table in units[key].tables.items():
                files[units[key].about["kind"], name].append(table.assign(unit=key))
        for kind in {unit["kind"] for unit in self.manifest["units"].values()} - {kind for kind, _ in files}:
            shutil.rmtree(self.folder / kind)
        hashes = {}
        for (kind, name), tables in files.items():
            whole = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)
            content = whole.to_parquet(index=False, compression="zstd")
            write_atomically(self.folder / kind / f"{name}.parquet", content)
            hashes[f"{kind}/{name}.parquet"] = hashlib.sha256(content).hexdigest()
        manifest = {
            "format_version": FORMAT_VERSION,
            "versions": library_versions(),
            **about,
            "files_sha256": hashes,
            "units": listed,
        }
        write_atomically(self.folder / "manifest.json", _one_entry_a_line(manifest).encode())


def _one_entry_a_line(manifest: Mapping[str, Any]) -> str:
    def section(value: Any) -> str:
        if not isinstance(value, dict):
            return json.dumps(value)
        return "{\n" + ",\n".join(f"  {json.dumps(k)}: {json.dumps(v)}" for k, v in value.items()) + "\n }"

    return "{\n" + ",\n".join(f" {json.dumps(name)}: {section(value)}" for name, value in manifest.items()) + "\n}\n"


def read_units(kind: str, table: str, folder: str | Path | None = None) -> pd.DataFrame:
    """Return one table of every stored unit of a kind, with the units' labels as further columns.

    `folder` is a record, by default the project's, or a cache. It may be from any earlier release.
    """
    place = Path(folder) if folder else record_dir()
    units = dict(_everything_in(place))
    if not units:
        raise UsageError(f"{place} holds no stored results; name a record folder or a cache folder.")
    check_name("kind of unit", kind, sorted({stored.about["kind"] for stored in units.values()}))
    chosen = {key: stored for key, stored in units.items() if stored.about["kind"] == kind}
    check_name("table", table, sorted({name for stored in chosen.values() for name in stored.tables}))
    parts: Iterable[pd.DataFrame] = (
        stored.tables[table].assign(unit=key, **stored.about["labels"])
        for key, stored in chosen.items()
        if table in stored.tables
    )
    return pd.concat(parts, ignore_index=True)


def _everything_in(folder: Path) -> Iterator[tuple[str, Stored]]:
    record = Record(folder)
    for key in record.manifest["units"]:
        if stored := record.get(key):
            yield key, stored
    for path in sorted(folder.glob("units/*/*.zip")):
        yield path.stem, _read_zip(path)
