"""The quick profile on two workers from an empty cache, beside the first release's, and the commands that follow it."""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measuring import watched
from benchmarks.release import first_release
from xai_helpers.paths import ROOT

IN_TURN = {"quick": "run", "quick again": "run", "every figure in another style": "figures --style one_column"}


def in_turn(commands: dict[str, str], checkout: Path) -> list[dict[str, object]]:
    with TemporaryDirectory() as folder, chdir(folder):
        variables = {"XAI_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder, "PYTHONPATH": checkout}
        return [
            {"command": name, **watched("-m", "xai_helpers", *words.split(), "--jobs", 2, **variables)}
            for name, words in commands.items()
        ]


def run() -> pd.DataFrame:
    with first_release() as old:
        lines = in_turn({"quick, at the first release": "run"}, old) + in_turn(IN_TURN, ROOT)
    return pd.DataFrame([*lines, {"command": "help"} | watched("-m", "xai_helpers", "--help")])
