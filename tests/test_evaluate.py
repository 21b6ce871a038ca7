import numpy as np
import pandas as pd
import pytest
from conftest import made_up_table
from lime.discretize import QuartileDiscretizer
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from xai_helpers import UsageError, check_explainer, evaluate
from xai_helpers.explainers.lime_weights import FastQuartiles
from xai_helpers.explainers.registry import EXPLAINERS
from xai_helpers.methods.protocol import PROTOCOLS, SWITCHES, as_protocol

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.random((300, 4)), columns=list("abcd"))
linear = LinearRegression().fit(X, X @ [1, 5, 0.3, 0])
stump = DecisionTreeClassifier(max_depth=1).fit(X, X["c"] > 0.5)
near_the_split = X[X["c"].between(0.4, 0.47)].head(4)


@pytest.mark.parametrize("name", [name for name in EXPLAINERS if name not in ("random", "all_features")])
def test_every_explainer_finds_the_only_feature_in_use(name):
    assert evaluate(stump, X, near_the_split, explainers=[name], n_repeats=2)["f1"].tolist() == [1] * 4


def test_the_controls_score_as_chance_says():
    means = evaluate(stump, X, X, explainers=["random", "all_features"]).groupby("explainer").mean(numeric_only=True)
    assert means.loc["all_features", ["precision", "recall", "tau"]].tolist() == [0.25, 1, 0]
    assert means.loc["random", ["precision", "tau"]].tolist() == pytest.approx([0.25, 0], abs=0.08)


def test_linear_shap_is_the_contribution_and_not_the_coefficient():
    tau = {t: evaluate(linear, X, X[:50], explainers="shap", truth=t)["tau"].mean() for t in ("paper", "contribution")}
    assert tau["contribution"] == pytest.approx(1)
    assert tau["paper"] < 0.95


def test_a_rows_scores_do_not_depend_on_its_company():
    model = GaussianNB().fit(X, X["a"] + X["b"] > 1)
    options = {"explainers": ["lime", "linda_bn", "random"], "n_repeats": 1}
    together = evaluate(model, X, X[:3], **options).query("row == 2").drop(columns="row")
    alone = evaluate(model, X.to_numpy(), X.to_numpy()[2:3], **options).drop(columns="row")
    pd.testing.assert_frame_equal(together.reset_index(drop=True), alone)


def test_our_quartiles_draw_what_limes_do():
    data = np.column_stack([X, rng.integers(0, 2, 300), np.ones(300)])
    drawn = []
    for kind in (QuartileDiscretizer, FastQuartiles):
        discretiser = kind(data, [], list("abcdef"), random_state=np.random.RandomState(0))
        drawn.append(discretiser.undiscretize(discretiser.discretize(data)))
    assert drawn[1] == pytest.approx(drawn[0], abs=1e-6)


def test_a_pipeline_is_scored_on_whole_categories():
    table = made_up_table()
    y = table.pop("outcome")
    encode = make_column_transformer((OneHotEncoder(), ["colour"]), remainder=MinMaxScaler())
    model = make_pipeline(encode, LogisticRegression()).fit(table, y)
    sizes = [
        evaluate(model, table, table[:1], explainers="all_features", protocol=p)["n_selected"][0] for p in PROTOCOLS
    ]
    assert sizes == [6, 4]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (linear, {"explainers": ["linda_bn"]}, "classifiers only"),
        (linear, {"explainers": ["shapp"]}, "Did you mean 'shap'"),
        (linear, {"protocol": "publish"}, "Did you mean 'published'"),
        (linear, {"protocol": "published", "explainers": ["acv"]}, "y_train"),
        (linear, {"categorical": ["e"]}, "Unknown categorical column"),
        (LinearRegression(), {}, "not fitted"),
        (RandomForestRegressor(2).fit(X, X["a"]), {}, "audit"),
    ],
)
def test_mistakes_are_named(model, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate(model, X, X[:2], **options)


@pytest.mark.parametrize("switch", SWITCHES)
def test_each_switch_can_be_set_alone(switch):
    protocol = as_protocol({"base": "published", switch: SWITCHES[switch][1]})
    assert protocol.name == f"published+{switch}"
    assert as_protocol(protocol.name) == protocol


def coefficients(model, X_train, X):
    return np.tile(model.coef_, (len(X), 1))


def test_own_explainers_are_scored_and_a_failure_spares_the_others():
    def broken(model, X_train, X):
        raise KeyError("oops")

    with pytest.warns(UserWarning, match="broken failed"):
        found = evaluate(linear, X, X[:2], explainers=[broken, coefficients]).set_index("explainer")
    assert found.loc["coefficients", "tau"].tolist() == [1, 1]
    assert found.loc["broken", "f1"].isna().all()
    assert "oops" in found.loc["broken", "failure"].iloc[0]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda model, X_train, X: X[0], "shape"),
        (lambda model, X_train, X: X * np.nan, "NaN"),
        (lambda model, X_train, X: np.subtract(X, 1, out=X), r"changed its inputs \(X\)"),
        (lambda model, X_train, X: X.cumsum(axis=0), "row order"),
        (lambda model, X_train, X: np.random.default_rng().random(X.shape), "second call"),
        (lambda model: 0, "must take"),
    ],
)
def test_check_explainer_names_the_fault(function, message):
    with pytest.raises(UsageError, match=message):
        check_explainer(function)


def test_check_explainer_accepts_a_sound_one():
    assert check_explainer(lambda model, X_train, X: X - X_train.mean(axis=0)) is None
