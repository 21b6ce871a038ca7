import numpy as np
import pandas as pd
import pytest

from xai_helpers.data.published import published
from xai_helpers.studies.claims import looking_glass, post_hoc
from xai_helpers.studies.claims.evidence import Evidence, best_cuts
from xai_helpers.studies.claims.verdicts import judge

CLAIMS = [*looking_glass.CLAIMS, *post_hoc.CLAIMS]
NOISE = np.linspace(-0.02, 0.02, 7)


def find(words):
    return next(claim for claim in CLAIMS if words in claim.text)


def with_lead(lead):
    lines = [
        (n, "linear", name, 0.5 + (lead + noise) * (name == "lime"))
        for n, noise in enumerate(NOISE)
        for name in ("lime", "shap")
    ]
    return Evidence(pd.DataFrame(lines, columns=["dataset", "model", "explainer", "f1"]))


@pytest.mark.parametrize(
    ("as_published", "revised", "verdict"),
    [
        (0.2, 0.2, "holds"),
        (0.2, -0.2, "holds as published only"),
        (0.2, 0, "inconclusive"),
        (0, 0.2, "inconclusive"),
        (0, 0, "inconclusive"),
        (0, -0.2, "does not hold"),
        (-0.2, 0.2, "inconclusive"),
        (-0.2, 0, "does not hold"),
        (-0.2, -0.2, "does not hold"),
    ],
)
def test_made_up_results_give_each_verdict(as_published, revised, verdict):
    views = {"published": with_lead(as_published), "revised": with_lead(revised), "authors": Evidence()}
    line = judge([find("more faithful than SHAP")], views).iloc[0]
    assert line.verdict == verdict
    assert line.published_estimate == pytest.approx(as_published)
    if as_published and revised:
        assert line.estimates_agree == (verdict == "holds")


def test_without_results_nothing_is_decided():
    verdicts = judge(CLAIMS, dict.fromkeys(["published", "revised", "authors"], Evidence()))
    assert len(verdicts) >= 20
    assert set(verdicts.verdict) == {"inconclusive"}


def test_the_papers_own_numbers_contradict_two_of_their_sentences():
    theirs = Evidence(published("looking_glass_fidelity"), imitators=published("post_hoc_scores").assign(seed=0))
    assert find("more faithful than MAPLE on every").effect(theirs).estimate == pytest.approx(0.807 - 0.825)
    assert find("least precise on the continuous").effect(theirs).estimate < 0


def test_a_cut_that_changes_nothing_does_not_matter():
    lines = [
        ("p", "d", "m", name, cut, "ok", f1)
        for name, f1s in {"flat": (1, 1), "rising": (0, 1)}.items()
        for cut, f1 in zip((0.05, 0.1), f1s, strict=True)
    ]
    found = best_cuts(pd.DataFrame(lines, columns=["protocol", "dataset", "model", "explainer", "cut", "status", "f1"]))
    assert found[["best_cut", "matters"]].to_numpy().tolist() == [[0.05, False], [0.1, True]]
