"""A sample of the released experiments, from nothing, on this commit and on the first release. It needs the history."""

import json
import os
import subprocess
import sys
from tempfile import TemporaryDirectory

import pandas as pd

from xai_helpers.paths import ROOT

FIRST_RELEASE = "307a76e"
SCRIPT = """
import json, time
from xai_helpers.notebook import begin

def study(**given):
    return begin("sample", given | {"fresh": True, "n_jobs": 1, "n_splits": 1})

def all_of(**given):
    yield "study one", lambda: study(datasets=["diabetes", "real_estate"], **given).grid.scores()
    yield "study two", lambda: study(datasets="german", **given).contest("two").scores(METHODS)
    yield "distillation", lambda: study(datasets="german", **given).classroom().scores()

METHODS, seconds = ["ripper", "glocalx", "ga2m", "maple"], {}
for name, work in all_of(profile="quick", n_rows=1):  # importing and compiling happen once in a whole run
    work()
for name, work in all_of():
    start = time.process_time()
    work()
    seconds[name] = time.process_time() - start
print(json.dumps(seconds))
"""


def seconds_in(folder: object) -> dict[str, float]:
    with TemporaryDirectory() as cache:
        variables = os.environ | {"XAI_CACHE_DIR": cache, "PYTHONPATH": str(folder)}
        return json.loads(subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=cache, env=variables))


def run() -> pd.DataFrame:
    with TemporaryDirectory() as old:
        files = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", old], input=files, check=True)
        table = pd.DataFrame({"first_release": seconds_in(old), "now": seconds_in(ROOT)})
    table.loc["all"] = table.sum()
    return table.assign(times_faster=table["first_release"] / table["now"]).reset_index(names="experiment")
