"""`xai-study audit` on made-up CSV files of 30 columns, each from an empty cache."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.measuring import watched


def made_up(n_rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers, levels = rng.standard_normal((n_rows, 21)).round(4), rng.integers(0, 5, (n_rows, 8))
    signal = numbers[:, :8] @ np.linspace(1, 0.2, 8) + numbers[:, 0] * numbers[:, 1] + (levels[:, 0] == 2)
    table = (
        pd.DataFrame(numbers)
        .add_prefix("number ")
        .join(pd.DataFrame(np.array(list("abcde"))[levels]).add_prefix("kind "))
    )
    return table.assign(outcome=np.where(signal + rng.standard_normal(n_rows) > 1, "yes", "no"))


def run() -> pd.DataFrame:
    lines = []
    for n_rows in (10_000, 1_000_000):
        with TemporaryDirectory() as folder:
            made_up(n_rows).to_csv(file := Path(folder) / "table.csv", index=False)
            command = ["-m", "xai_helpers", "audit", file, "--target", "outcome", "--out", folder, "--jobs", 2]
            lines.append({"rows": n_rows} | watched(*command, XAI_CACHE_DIR=folder))
    return pd.DataFrame(lines)
