"""What commit 307a76e promised: its names, its notebooks and its stored formats. Never edit these to fit a change."""

import inspect
import json
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
from conftest import executed

from xai_helpers import read_units
from xai_helpers.cli import main, parser

HERE = Path(__file__).parent
FORMAT_1 = HERE.parent / "fixtures" / "format_1"
NAMES = json.loads((HERE / "names.json").read_text())  # each with its arguments; a star marks a keyword


@pytest.mark.parametrize("name", NAMES)
def test_a_name_takes_its_arguments_in_their_order(name):
    found = resolve_name(name)
    if (arguments := NAMES[name]) is not None:
        positional = [one for one in arguments if not one.startswith("*")]
        signature = inspect.signature(found)
        assert list(signature.parameters)[: len(positional)] == positional
        signature.bind(*positional, **{one[1:]: None for one in arguments if one.startswith("*")})


@pytest.mark.long
def test_the_released_notebooks_run(cache):
    small = {"profile": "quick", "datasets": "heart", "models": ["tree", "logistic"], "n_rows": 3, "n_repeats": 1}
    small |= {"n_splits": 1, "black_boxes": "shallow_forest", "learning_rows": 100}
    for path in sorted((HERE / "notebooks").glob("*.ipynb")):
        assert executed(path, small)[1], path.stem


@pytest.mark.parametrize(
    "command",
    [
        "run 5 --profile full -p n_rows 3 --fresh --scheduler a --record --out b --jobs 1",
        "audit a.csv --target b --seed 1 --explainers lime --task regression --categorical c --drop d --missing e "
        "--decimal , --date-order dmy --separator ; --encoding utf-8 --sheet f --out g --jobs 1",
        "init a",
        "figures --style slides --from a --out b --jobs 1",
        "site --from a --out b",
    ],
)
def test_a_command_takes_its_flags(command):
    assert parser().parse_args(command.split()).command == command.split()[0]


@pytest.mark.parametrize("place", ["cache", "record"])
def test_results_stored_in_format_1_open(place):
    rows = read_units("truths", "rows", FORMAT_1 / place)
    assert rows[["dataset", "model", "row"]].to_numpy().tolist() == [["iris", "logistic", 0], ["iris", "logistic", 1]]
    assert np.stack(rows.weights).shape == (2, 4)


def test_a_figure_stored_in_format_1_is_drawn_again(tmp_path):
    assert main(["figures", "--from", str(FORMAT_1), "--out", str(tmp_path), "--jobs", "1"]) == 0
    assert (tmp_path / "07_floor.csv").read_bytes() == (FORMAT_1 / "figures" / "07_floor.csv").read_bytes()
    assert (tmp_path / "07_floor.pdf").stat().st_size > 5000
