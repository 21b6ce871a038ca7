"""Study one on made-up tables, in which one property changes at a time."""

from collections.abc import Sequence
from itertools import product

import pandas as pd

from xai_helpers.data.synthetic import FACTORS, synthetic_source
from xai_helpers.studies.fidelity import Grid, cell_means


def synthetic_scores(grid: Grid, levels: Sequence[float], truths: Sequence[str]) -> pd.DataFrame:
    """Run `grid` on made-up tables in which one factor at a time rises from 0, with a new table per seed."""
    grids = {
        (factor, level, seed): grid.but(sources=[synthetic_source(seed, factor, level)], seeds=[seed])
        for factor, level, seed in product(FACTORS, levels, grid.seeds)
    }
    grid.runner.run([unit for one in grids.values() for unit in one.units(truths)], "Explaining made-up data")
    means = [cell_means(one.scores(truths)).assign(factor=f, level=level) for (f, level, _), one in grids.items()]
    return pd.concat(means, ignore_index=True)
