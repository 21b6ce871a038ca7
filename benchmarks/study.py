"""The quick profile on two workers, from an empty cache, and the commands that follow it."""

from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.measuring import watched

FIRST_RUNS = {
    "01 to 06": "1 2 3 4 5 6",
    "01 to 09": "1 2 3 4 5 6 7 8 9",
    "all but 13": "1 2 3 4 5 6 7 8 9 10 11 12 0",
}
IN_TURN = {"all": "run", "all again": "run", "every figure in another style": "figures --style one_column"}


def measure(name: str, words: str, folder: str) -> dict[str, object]:
    command = ["-m", "xai_helpers", *words.split(), "--jobs", 2, "--out", folder]
    return {"command": name} | watched(*command, XAI_CACHE_DIR=folder)


def run() -> pd.DataFrame:
    lines = []
    for name, notebooks in FIRST_RUNS.items():
        with TemporaryDirectory() as folder:
            lines.append(measure(name, f"run {notebooks}", folder))
    with TemporaryDirectory() as folder:
        lines += [measure(name, words, folder) for name, words in IN_TURN.items()]
    return pd.DataFrame([*lines, {"command": "help"} | watched("-m", "xai_helpers", "--help")])
