"""The quick profile on two workers from an empty cache, beside the first release's, and the commands that follow it."""

from pathlib import Path

import pandas as pd

from benchmarks.measuring import command_line, watched
from benchmarks.release import first_release
from xai_helpers.paths import ROOT

IN_TURN = {"quick": "run", "quick again": "run", "every figure in another style": "figures --style one_column"}


def in_turn(commands: dict[str, str], checkout: Path) -> list[dict[str, object]]:
    with command_line(checkout) as xai_study:
        return [{"command": name, **xai_study(*words.split(), "--jobs", 2)} for name, words in commands.items()]


def run() -> pd.DataFrame:
    with first_release() as old:
        lines = in_turn({"quick, at the first release": "run"}, old) + in_turn(IN_TURN, ROOT)
    return pd.DataFrame([*lines, {"command": "help"} | watched("-m", "xai_helpers", "--help")])
