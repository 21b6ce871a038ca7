import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]

# Tests start from an empty cache and never download. Only compiled kernels are kept between them.
_CACHE = tempfile.TemporaryDirectory()
os.environ |= {"XAI_CACHE_DIR": _CACHE.name, "XAI_OFFLINE": "1", "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
os.environ.setdefault("NUMBA_CACHE_DIR", str(ROOT / ".pytest_cache" / "kernels"))


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache, and a working directory, of the test's own."""
    monkeypatch.setenv("XAI_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


@pytest.fixture
def few_local_rules(monkeypatch):
    """LORE takes most of a small audit's time."""
    monkeypatch.setattr("xai_helpers.auditing.run.LOCAL_RULES", 10)


def python(*arguments, **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return subprocess.run(
        [sys.executable, *map(str, arguments)], env=variables, capture_output=True, text=True, check=False
    )


def made_up_table(n_rows=300, seed=0):
    """Income and colour decide the outcome; the other columns are noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "income": (rng.random(n_rows) * 5000).round(2),
            "age": rng.integers(18, 80, n_rows),
            "colour": rng.choice(["blue", "grün", "red"], n_rows),
            "member": rng.random(n_rows) < 0.5,
        }
    )
    signal = table["income"] / 1000 + 1.5 * (table["colour"] == "red") + rng.normal(0, 0.7, n_rows)
    return table.assign(outcome=np.where(signal > 3, "good", "bad"))
