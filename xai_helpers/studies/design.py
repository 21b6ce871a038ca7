"""From checked parameters to the experiments that they ask for."""

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import pandas as pd

from xai_helpers.data.catalogue import CATALOGUE, FEATURE_STUDY, RULE_STUDY, STUDY_ONE, STUDY_TWO, source
from xai_helpers.data.table import Source
from xai_helpers.engine.runner import Runner
from xai_helpers.engine.unit import unit
from xai_helpers.errors import MissingDataError, NotApplicableError, UsageError
from xai_helpers.models.registry import BLACK_BOXES, GLASS_BOXES
from xai_helpers.studies.extensions import Classroom
from xai_helpers.studies.fidelity import Box, Grid
from xai_helpers.studies.imitation import Contest
from xai_helpers.studies.parameters import is_as_recorded, resolve
from xai_helpers.surrogates.registry import LABELS, LEARNERS

DATA_SETS = {
    "full": {"one": STUDY_ONE, "rules": RULE_STUDY, "features": FEATURE_STUDY, "two": STUDY_TWO},
    "quick": {
        "one": ("compas", "diabetes", "housing"),
        **dict.fromkeys(["rules", "features", "two"], ("german", "heart")),
    },
}
EXPLAINED_ROWS = {"full": 100, "quick": 6}
LORE_ROWS = {"full": (None, 250), "quick": (40, 40)}  # in the first split, and in later ones; None is all
SAMPLE_REPEATS = 2


def is_binary(one: Source) -> bool:
    return len(CATALOGUE[one.name].classes if one.name in CATALOGUE else one.load().classes) == 2


class Design:
    """The grids of one run. Each parameter is an attribute."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given, self.values, self.as_recorded = given, resolve(given), is_as_recorded(given)
        self.left_out: dict[str, str] = {}
        for one in self.datasets or ():
            from xai_helpers.data.splits import check_class_sizes  # it brings scikit-learn, a second's wait

            if (table := one.load()).classes:
                check_class_sizes(table)
        # The command line gives all notebooks of a fresh run one starting time, so that they share its work.
        since = float(os.environ.get("XAI_FRESH_SINCE") or time.time()) if self.fresh else 0
        self.runner = Runner(
            n_jobs=self.n_jobs, use_record=self.profile == "full", since=since, scheduler=self.scheduler
        )

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["values"][name]
        except KeyError:
            raise AttributeError(name) from None

    def sources(self, part: str) -> list[Source]:
        """The data sets that were named, or else those of the profile that can be had."""
        return self.datasets or [source(name) for name in DATA_SETS[self.profile][part] if self._available(name)]

    def _available(self, name: str) -> bool:
        if not self.as_recorded and name not in self.left_out:
            try:
                CATALOGUE[name].path()
            except MissingDataError as error:
                self.left_out[name] = str(error)
        return name not in self.left_out

    def binary_sources(self, part: str, strict: bool = True) -> list[Source]:
        sources = self.sources(part)
        if strict and (others := [one.name for one in sources if not is_binary(one)]):
            raise UsageError(
                f"Study two needs a target with two classes, and {others[0]} is not binary. "
                f"Choose from {', '.join(STUDY_TWO)}, or use `xai-study audit`, which takes any target."
            )
        return [one for one in sources if is_binary(one)]

    @property
    def seeds(self) -> Sequence[int]:
        return range(self.seed, self.seed + self.n_splits)

    @cached_property
    def grid(self) -> Grid:
        """Study one."""
        n_rows = self.n_rows or EXPLAINED_ROWS[self.profile]
        grid = Grid(
            self.runner,
            self.sources("one"),
            self.models,
            self.explainers,
            self.protocol,
            [self.seed],
            n_rows,
            self.n_repeats,
            self.cut,
        )
        if not grid.boxes:
            raise NotApplicableError(
                "None of these models fits these data sets' kind of target; `tree` fits every kind."
            )
        if not any(work for _, _, work in grid.cells()):
            raise NotApplicableError("LINDA-BN explains classifiers only, and these are all regression models.")
        return grid

    @cached_property
    def sample(self) -> Grid:
        """Study one on fewer rows and repeats, under the last protocol, without `all_features`."""
        explainers = [one for one in self.explainers if one.name != "all_features"] or self.explainers
        sizes = {"n_rows": min(self.sample_rows, self.grid.n_rows), "n_repeats": min(SAMPLE_REPEATS, self.n_repeats)}
        return self.grid.but(protocols=self.protocol[-1:], explainers=explainers, **sizes)

    def preferred(self, grid: Grid) -> Box:
        """The box to work through by hand: the paper's diabetes tree if the grid has it, else its first."""
        return min(grid.boxes, key=lambda box: (box.source.name != "diabetes", box.model.name != "tree"))

    def illustration(self) -> Any:
        """A classification tree to look inside: on one of the data sets if any has classes, else on diabetes."""
        from xai_helpers.studies.examples import worked_example

        sources = [one for one in self.grid.sources if one.task == "classification"] or [source("diabetes")]
        grid = self.grid.but(sources=sources, models=[GLASS_BOXES["tree"]], protocols=self.protocol[-1:])
        return worked_example(grid, self.preferred(grid))

    def profiles(self) -> pd.DataFrame:
        """What each data set of both studies holds."""
        sources = {one.name: one for one in [*self.sources("one"), *self.sources("two")]}.values()
        work = [
            ({"dataset": s.name, "task": s.task}, unit("profiles:profile", table=s, seed=self.seed)) for s in sources
        ]
        return self.runner.table(work, "summary", "Reading data")

    def contest(self, part: str, strict: bool = True) -> Contest:
        """Study two on the data sets of its `rules` or its `features` half, or of both (`two`)."""
        explained = (self.n_rows, self.n_rows) if self.n_rows else LORE_ROWS[self.profile]
        sources = self.binary_sources(part, strict)
        return Contest(self.runner, sources, BLACK_BOXES["forest"], self.seeds, explained, self.alphas, self.light_ga2m)

    def classroom(self, strict: bool = True) -> Classroom:
        """Every learner under every black box, with every kind of labels."""
        sources, learners = self.binary_sources("two", strict), list(LEARNERS.values())
        return Classroom(self.runner, sources, self.black_boxes, learners, list(LABELS), self.seeds, self.learning_rows)
