"""Run units: take what is stored, compute the rest, and store that."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from xai_helpers.data.table import Source
from xai_helpers.engine.shared_pool import POOL_VARIABLE, run_on_shared_pool
from xai_helpers.engine.store import Cache, Record, Stored
from xai_helpers.engine.unit import Failure, Tables, Unit
from xai_helpers.engine.workers import Done, Job, run_locally, run_on_cluster, stop_local_workers
from xai_helpers.errors import UsageError

LABELS = ["dataset", "seed", "method", "black_box", "learner", "labels", "status"]  # of a table with no lines


class Runner:
    """`since` makes it ignore the record and every unit cached before that time."""

    def __init__(
        self,
        *,
        n_jobs: int = 1,
        use_record: bool = False,
        use_cache: bool = True,
        since: float = 0,
        scheduler: str | None = None,
    ) -> None:
        self.n_jobs, self.scheduler, self.cache = n_jobs, scheduler, Cache(since) if use_cache else None
        self.record = Record() if use_record and not since else None
        self.results: dict[str, Tables | Failure] = {}
        self.units: dict[str, Unit] = {}  # all that were asked for, and all that those need
        self.n_computed, self.has_own_workers = 0, False

    def run(self, units: Iterable[Unit], doing: str = "Computing") -> None:
        """Make every unit's result, or its failure, available as `runner[unit]`."""
        missing = [unit for unit in self._noted(units) if unit.key not in self.results and not self._load(unit)]
        if needed := [need for unit in missing for need in unit.needs()]:
            self.run(needed, "Preparing")
        for unit in missing:
            if failures := [result for need in unit.needs() if isinstance(result := self[need], Failure)]:
                self.results[unit.key] = failures[0]
        if pending := [unit for unit in missing if unit.key not in self.results]:
            self._compute(pending, doing)

    def __getitem__(self, unit: Unit) -> Tables | Failure:
        if unit.key not in self.results:
            self.run([unit])
        return self.results[unit.key]

    def result(self, unit: Unit) -> Tables:
        """Return a result that the caller cannot go on without."""
        if isinstance(result := self[unit], Failure):
            raise UsageError(f"{unit.kind} failed for {unit.labels}: {result.reason}")
        return result

    def table(self, units: Sequence[tuple[dict[str, Any], Unit]], name: str, doing: str = "Computing") -> pd.DataFrame:
        """Stack one table of each unit, after its labels. A failed unit is one line, whose `status` says why."""
        if not units:
            return pd.DataFrame(columns=LABELS)
        self.run([unit for _, unit in units], doing)
        heads, bodies = [], []
        for labels, unit in units:
            result = self[unit]
            heads.append(labels | {"status": f"failed: {result.reason}" if isinstance(result, Failure) else "ok"})
            bodies.append(pd.DataFrame(index=[0]) if isinstance(result, Failure) else result[name])
        head = pd.DataFrame(heads).loc[np.repeat(np.arange(len(heads)), [len(body) for body in bodies])]
        body = pd.concat([body for body in bodies if len(body)] or bodies, ignore_index=True)
        return head.reset_index(drop=True).join(body)

    @property
    def failures(self) -> dict[Unit, str]:
        return {self.units[key]: result.reason for key, result in self.results.items() if isinstance(result, Failure)}

    def _noted(self, units: Iterable[Unit]) -> list[Unit]:
        distinct = {unit.key: unit for unit in units}
        for key, unit in distinct.items():
            if key not in self.units:
                self.units[key] = unit
                self._noted(unit.needs())
        return list(distinct.values())

    def _load(self, unit: Unit) -> bool:
        if stored := (self.record and self.record.get(unit.key)) or (self.cache and self.cache.get(unit.key)):
            self.results[unit.key] = stored.tables
        return stored is not None

    def _compute(self, units: list[Unit], doing: str) -> None:
        jobs = [Job(u.key, u.address, {name: self._resolved(v) for name, v in u.arguments.items()}) for u in units]
        # Under the command line, the bar goes to the terminal instead of into the notebook.
        screen = sys.__stderr__ if os.environ.get("XAI_TERMINAL") else sys.stderr
        interval = 0.5 if screen and screen.isatty() else 5
        bar = {"unit": "unit", "file": screen, "leave": False, "mininterval": interval, "delay": 1, "smoothing": 0}
        for key, result, seconds in tqdm(self._start(jobs), doing, len(jobs), **bar):
            self.results[key] = result
            if self.cache and not isinstance(result, Failure):
                unit = self.units[key]
                self.cache.put(key, Stored({"kind": unit.kind, "labels": unit.labels, "seconds": seconds}, result))
                self.n_computed += 1
                self._load(unit)  # as a later run will see it

    def _start(self, jobs: list[Job]) -> Iterator[Done]:
        if self.scheduler:
            return run_on_cluster(jobs, self.scheduler)
        if self.n_jobs != 1 and POOL_VARIABLE in os.environ:
            return run_on_shared_pool(jobs)
        self.has_own_workers |= self.n_jobs != 1 and len(jobs) > 1
        return run_locally(jobs, self.n_jobs if self.has_own_workers else 1)

    def close(self) -> None:
        """Let idle workers go: they would hold their memory, and delay the end of a notebook's kernel."""
        if self.has_own_workers:
            stop_local_workers()
            self.has_own_workers = False

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._resolved(item) for item in value]
        if isinstance(value, Source):
            return value.load()
        return self[value] if isinstance(value, Unit) else value
