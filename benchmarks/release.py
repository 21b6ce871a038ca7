"""A sample of the full study from nothing, on this commit and on the first release. It needs the history.

Each kind of unit counts by its time in the first release's record. A kind that the sample lacks counts as no faster.
"""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import pandas as pd

from xai_helpers.paths import ROOT

FIRST_RELEASE = "307a76e"
ITS_OWN_LIBRARY = "seaborn==0.13.2"  # the only one that it needs and this commit does not
SCRIPT = """
import os, shutil
from xai_helpers.notebook import begin

def sample(**given):
    def study(**more):
        return begin("sample", {"fresh": True, "n_jobs": 1, "n_splits": 1} | more | given)

    study(datasets=["diabetes", "housing"]).grid.scores()
    study(datasets=["german", "compas"], n_rows=100).contest("two").scores(["ripper", "glocalx", "ga2m", "maple"])
    study(datasets="german").classroom().scores()

sample(profile="quick", n_rows=1, datasets="heart")  # a whole run imports and compiles only once
shutil.rmtree(os.environ["XAI_CACHE_DIR"] + "/units")
sample()
"""


@contextmanager
def first_release() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=files, check=True)
        install = ["pip", "install", "--quiet", "--no-deps", "--target", folder, ITS_OWN_LIBRARY]
        subprocess.run([sys.executable, "-m", *install], check=True)
        yield Path(folder)


def seconds_by_kind(units: Iterable[dict[str, Any]]) -> pd.Series:
    lines = pd.DataFrame([unit["labels"] | unit for unit in units])
    methods = lines["explainer"].fillna(lines["learner"]).fillna("")
    return lines["seconds"].groupby((lines["kind"] + " " + methods).str.strip()).sum()


def sampled(checkout: Path) -> pd.Series:
    with TemporaryDirectory() as cache:
        variables = os.environ | {"XAI_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
        subprocess.run([sys.executable, "-c", SCRIPT], cwd=cache, env=variables, check=True)
        return seconds_by_kind(json.loads(ZipFile(path).read("unit.json")) for path in Path(cache).rglob("*.zip"))


def run() -> pd.DataFrame:
    with first_release() as old:
        whole = seconds_by_kind(json.loads((old / "data/results/manifest.json").read_bytes())["units"].values())
        table = pd.DataFrame({"share": whole / whole.sum(), "first_release": sampled(old), "now": sampled(ROOT)})
    table["times_faster"] = (table["first_release"] / table["now"]).where(table["now"] > 0)
    table = table.dropna(subset="share").sort_values("share", ascending=False)
    speed = 1 / (table["share"] / table["times_faster"].fillna(1)).sum()
    table.loc["the whole study"] = [1, table["first_release"].sum(), table["now"].sum(), speed]
    return table.reset_index(names="units")
