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


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("long"))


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


def executed(path, parameters):
    """Run a notebook's cells in this process, without painting its figures. Return its text, and the figures."""
    import nbformat

    from xai_helpers import plots
    from xai_helpers.plots.digest import digest
    from xai_helpers.reporting.figures import FORMATS, Recipe

    text, figures, namespace = [], [], {}

    def draw(recipe, style, formats=()):
        with plots.style(style), recipe._figure() as figure:
            figures.append(figure)
            return {"digest": digest(figure).encode()} | dict.fromkeys(FORMATS, b"")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Recipe, "draw", draw)
        patch.setattr("IPython.display.display", lambda shown, **_: text.append(shown["text/plain"]))
        for cell in (cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"):
            exec(cell.source, namespace)
            if "parameters" in cell.metadata.get("tags", ()):
                namespace |= {name: value for name, value in (parameters | {"n_jobs": 1}).items() if name in namespace}
    assert not namespace["study"].runner.failures
    return "\n".join(text), figures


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
