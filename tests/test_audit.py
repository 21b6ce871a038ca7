from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from conftest import made_up_table, python
from sklearn.metrics import balanced_accuracy_score

from xai_helpers import UsageError, audit
from xai_helpers.auditing.answers import need_black_box, skill, which_explainer
from xai_helpers.auditing.checks import table_warnings
from xai_helpers.auditing.own_model import OwnModel
from xai_helpers.data.own.reading import prepare

rng = np.random.default_rng(0)
AWKWARD = {"income": "<b>", "age": "age <= 30", "colour": "a_b & c", "member": "$x^$"}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.links = "", set(), []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_command_writes_a_self_contained_report_in_which_text_stays_text(cache, tmp_path):
    table = made_up_table().replace({"good": "=1+1", "blue": "<script>x</script>"}).rename(columns=AWKWARD)
    table.to_csv("table.csv", index=False, sep=";", decimal=",")
    done = python(
        "-m",
        "xai_helpers",
        "audit",
        "table.csv",
        "--target",
        "outcome",
        "--out",
        "out",
        "--jobs",
        1,
        "--explainers",
        "acv",
        "linda_bn",
        "random",
    )
    assert done.returncode == 0, done.stderr
    page = Page(tmp_path / "out" / "report.html")
    assert all(text in page.text for text in [*AWKWARD.values(), "=1+1", "does and does not show"])
    assert "script" not in page.tags
    assert len(page.links) >= 5
    assert all(link.startswith("data:") for link in page.links)
    assert page.text.index("Do I need a black box") < page.text.index("How the table was read")
    audit(table, "outcome", out="call", explainers=["acv", "linda_bn", "random"], n_jobs=1)
    assert (tmp_path / "call" / "scores.csv").read_bytes() == (tmp_path / "out" / "scores.csv").read_bytes()


def test_regression_lists_what_does_not_apply(cache):
    found = audit(made_up_table(), "income", out="out", explainers=["shap", "linda_bn"], n_jobs=1)
    assert set(found.left_out.method) == {"linda_bn", "ripper", "glocalx"}
    assert found.explainer_answer.headline == "SHAP"
    assert found.scores.query("status != 'ok'")[["tau", "accuracy"]].isna().all(axis=None)


class Thresholds:
    """Has nothing but `predict`, and insists on its own columns and spelling."""

    def predict(self, X):
        assert list(X) == ["id", " Income", "colour"]
        return np.where(X["colour"] == "red ", "low", np.where(X[" Income"] > 2500, "high", "middle"))


def raw_table():
    table = made_up_table(200)
    raw = pd.DataFrame({"id": range(200), " Income": table.income, "colour": table.colour + " "})
    return raw.assign(grade=Thresholds().predict(raw))


def test_any_object_with_predict_can_be_the_black_box_also_of_several_classes(cache, few_local_rules):
    found = audit(raw_table(), "grade", black_box=Thresholds(), out="out", explainers=["shap"], n_jobs=1)
    assert found.left_out.empty
    assert found.black_box_answer.table.set_index("method").estimate["teacher"] == 1
    assert found.imitator_scores.set_index("method").fidelity["glocalx"] > 0.9


@pytest.mark.parametrize(("model", "message"), [(object(), "predict method"), (Thresholds(), "cannot predict")])
def test_a_model_that_does_not_fit_the_table_is_refused(model, message):
    with pytest.raises(UsageError, match=message):
        OwnModel(model, prepare(made_up_table(), "outcome"))


def test_a_column_that_gives_the_target_away_draws_a_warning():
    table = made_up_table()
    assert not table_warnings(prepare(table, "outcome").table)
    leaky = table.assign(refund=(table.outcome == "good") + rng.normal(0, 0.05, 300))
    assert table_warnings(prepare(leaky, "outcome").table)[0].startswith("refund all but gives away")


@pytest.mark.parametrize(
    ("lime", "shap", "headline"),
    [(0.3, 0.8, "SHAP"), (0.61, 0.6, "A tie between LIME and SHAP"), (0, 0, "None beats chance")],
)
def test_the_first_answer(lime, shap, headline):
    noise = {"lime": np.resize([-0.2, 0.2], 40), "shap": np.resize([-0.2, -0.2, 0.2, 0.2], 40)}
    lines = [
        ("tree", row, name, tau + noise[name][row], "ok")
        for name, tau in {"lime": lime, "shap": shap}.items()
        for row in range(40)
    ]
    assert (
        which_explainer(pd.DataFrame(lines, columns=["model", "row", "explainer", "tau", "status"])).headline
        == headline
    )


@pytest.mark.parametrize(
    ("n_rows", "black_box", "readable", "start"),
    [(2000, 0.95, 0.7, "Yes"), (2000, 0.8, 0.9, "No:"), (40, 0.85, 0.85, "A tie"), (2000, 0.5, 0.5, "None beats")],
)
def test_the_second_answer(n_rows, black_box, readable, start):
    target, turn = np.arange(n_rows) % 2, np.arange(n_rows) / n_rows
    predictions = {
        "teacher": np.where(turn < black_box, target, 1 - target),
        "ga2m": np.where(turn[::-1] < readable, target, 1 - target),
    }
    assert need_black_box(target, predictions | {"majority": 0 * target}, True).headline.startswith(start)


def test_skill_is_balanced_accuracy():
    target, predictions = rng.integers(0, 3, (2, 100))
    assert skill(target, predictions, np.arange(100)[None], True) == pytest.approx(
        balanced_accuracy_score(target, predictions)
    )
