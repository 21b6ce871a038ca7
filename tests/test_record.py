"""The record cannot drift from the code: a sample of its units is computed again from nothing."""

import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

from xai_helpers import UsageError, read_units
from xai_helpers.engine.store import Record
from xai_helpers.studies.design import Design

STEADY = ["lime", "shap", "random"]  # in regression, ACV's forest breaks ties by last bits, which vary by processor


def study_one(design):
    return design.grid.scores(["paper", "contribution"])


def study_two(design):
    return design.contest("two").scores(["ripper", "glocalx", "ga2m", "maple", "majority"])


def distillation(design):
    return design.classroom().scores()


@pytest.mark.parametrize(
    ("experiment", "given"),
    [
        (study_one, {"datasets": "iris", "models": ["tree", "naive_bayes"]}),
        (study_one, {"datasets": "real_estate", "models": "linear", "protocol": "revised", "explainers": STEADY}),
        (study_two, {"datasets": "german", "n_splits": 1}),
        (distillation, {"datasets": "heart", "n_splits": 1, "black_boxes": "shallow_forest"}),
    ],
)
def test_recorded_units_are_what_the_code_computes(cache, experiment, given):
    recorded, fresh = (Design(given | {"n_jobs": 1, "fresh": fresh}) for fresh in (False, True))
    expected, found = experiment(recorded), experiment(fresh)
    assert recorded.runner.n_computed == 0 < fresh.runner.n_computed
    if "size" in found:  # a GA²M's count of distinct steps turns on last bits, which differ between processors
        pd.testing.assert_series_equal(found.pop("size"), expected.pop("size"), rtol=0.02)
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)


def test_the_record_holds_both_protocols_of_all_126_experiments():
    fidelity = pd.read_csv(ROOT / "data" / "results" / "fidelity.csv")
    done = fidelity.query("status == 'ok' and explainer not in ['random', 'all_features']")
    assert done.groupby("protocol").size().to_dict() == {"published": 126, "revised": 126}
    assert done.query("explainer == 'lime'").groupby("protocol").rows.sum().tolist() == [3278, 3278]


def test_a_damaged_record_is_refused(tmp_path):
    record = shutil.copytree(ROOT / "data" / "results", tmp_path / "record")
    manifest = Record(record).manifest
    key = next(key for key, unit in manifest["units"].items() if unit["kind"] == "profile")
    with (record / "profile" / "summary.parquet").open("ab") as file:
        file.write(b" ")
    with pytest.raises(UsageError, match="differs from its hash"):
        Record(record).get(key)


@pytest.mark.parametrize("place", ["cache", "record"])
def test_results_stored_in_format_1_open(place):
    rows = read_units("truths", "rows", ROOT / "tests" / "fixtures" / "format_1" / place)
    assert rows[["dataset", "model", "row"]].to_numpy().tolist() == [["iris", "logistic", 0], ["iris", "logistic", 1]]
    assert np.stack(rows.weights).shape == (2, 4)
