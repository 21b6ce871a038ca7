"""The commands that a newcomer types, on two workers, from an empty cache."""

from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measuring import watched

STEPS = {
    "quick, 01 to 06": "run 1 2 3 4 5 6 --jobs 2",
    "quick, 07 to 09": "run 7 8 9 --jobs 2",
    "quick, 10 to 12 and 00": "run 10 11 12 0 --jobs 2",
    "quick, 13": "run 13 --jobs 2",
    "quick, all again": "run --jobs 2",
    "every figure in another style": "figures --style one_column --jobs 2",
}


def run() -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        lines = [
            {"command": name} | watched("-m", "xai_helpers", *words.split(), "--out", folder, XAI_CACHE_DIR=folder)
            for name, words in STEPS.items()
        ]
    return pd.DataFrame([*lines, {"command": "help"} | watched("-m", "xai_helpers", "--help")])
