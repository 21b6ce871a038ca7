"""One model of the user's: its true weights, and how near explainers come to them."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from xai_helpers.errors import NotApplicableError, UsageError, check_count, check_share
from xai_helpers.explainers.registry import EXPLAINER, PAPER_EXPLAINERS, Explainer, given_weights
from xai_helpers.explainers.request import Request
from xai_helpers.methods.method import Method
from xai_helpers.methods.protocol import Protocol, as_protocol
from xai_helpers.models.families import family
from xai_helpers.models.own_problem import Categorical, Posed, choose_output, pose
from xai_helpers.models.pipelines import unwrap
from xai_helpers.models.problem import Attribution
from xai_helpers.scoring import reasons
from xai_helpers.scoring.given_weights import matched
from xai_helpers.scoring.metrics import CUT, MEASURES, as_metrics, own_scores, score, stability
from xai_helpers.scoring.removal import SHARES, deletion_and_insertion
from xai_helpers.seeds import derive
from xai_helpers.truths.any_model import MOST_CALLS, check_calls, ignored_features
from xai_helpers.truths.registry import TRUTH

ON_GLASS_BOXES = (*PAPER_EXPLAINERS, "random", "all_features")
ON_BLACK_BOXES = ("lime", "shap", "occlusion", "random", "global_importance", "perfect")
MOST_FEATURES = 200
ON_REQUEST = ("sufficiency", "deletion", "insertion")


def true_weights(
    model: Any,
    X_train: Any,
    X: Any,
    *,
    truth: Any = "shapley",
    output: Any = None,
    categorical: Categorical = (),
    max_features: int = MOST_FEATURES,
    **settings: Any,
) -> pd.DataFrame:
    """Return what the model really used for each row, with X's columns and index.

    Parameters
    ----------
    model, X_train, X, output, categorical, max_features
        As in `evaluate`. One-hot columns that `categorical` joins come back as one column.
    truth
        `shapley`: what drove the output, compared with the training rows. `replacement`: how far it would fall
        if the feature took a training row's value. A glass box also has `paper` and `contribution`.
    settings
        Of the truth: `background_rows`, `n_permutations`, `most_enumerated`, `most_values` and `max_calls`.

    Returns
    -------
    A DataFrame whose `attrs` state the `output` explained, the `background`, and whether the answer is `exact`.
    A sampled answer also has `standard_errors`, in the frame's shape, and the `uncertain` rows' index.
    """
    method = TRUTH.one(truth).having(**settings)
    posed = pose(model, X_train, X, categorical=categorical, needs_terms=method.base in ("paper", "contribution"))
    choose_output(posed.problem, output)
    true, names = _truth(method, posed, max_features), posed.problem.space.names

    def framed(values: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(values, posed.given.index, names)
        if not set(names) <= set(map(str, posed.given)):
            return frame
        return frame.reindex(columns=list(map(str, posed.given)), fill_value=0.0).set_axis(posed.given.columns, axis=1)

    weights = framed(true.weights)
    weights.attrs = {"truth": method.name, **true.about}
    if true.errors is not None:
        weights.attrs["standard_errors"] = framed(true.errors).to_numpy().tolist()
        weights.attrs["uncertain"] = posed.given.index[true.diagnostics["uncertain"]].tolist()
    return weights


def evaluate(
    model: Any,
    X_train: Any,
    X: Any,
    *,
    y_train: Any = None,
    explainers: Any = None,
    categorical: Categorical = (),
    protocol: str | Mapping[str, str] | Protocol = "revised",
    seed: int = 0,
    truth: Any = None,
    cut: float = CUT,
    n_repeats: int = 5,
    metrics: Any = None,
    top_k: int | None = 4,
    output: Any = None,
    max_features: int = MOST_FEATURES,
    max_calls: int = MOST_CALLS,
) -> pd.DataFrame:
    """Score explainers against what a model truly uses, row by row.

    Parameters
    ----------
    model
        Any fitted estimator, Pipeline, native booster, or function of rows.
    X_train, X : frames or arrays
        The training rows and the rows to explain, as the model takes them. A feature is one of their columns.
    y_train
        The training targets. Only ACV under the published protocol needs them.
    explainers
        A list, or a mapping from names. Each is a name, `{"base": name, setting: value}`, a function,
        `module:function`, or weights that you have: a table, an array or a `shap.Explanation`.
    categorical
        Columns of numbers that are categories, by name or position; or a mapping from each category to its
        one-hot columns. Text, 0/1 columns and those that a Pipeline encodes are categories unasked.
    protocol
        `published`, `revised`, or switches such as `{"base": "published", "one_hot": "grouped"}`.
    truth
        `paper`, the default for a glass box; `shapley`, the default otherwise; `contribution`; `replacement`;
        one of them with settings; or a function that is called like an explainer.
    cut
        The top share of the range of weights that makes the set of most important features.
    n_repeats
        Runs of an explainer whose weights are averaged. Use 1 to score a single run.
    metrics
        Further scores: `sufficiency` (the default for a black box), `deletion`, `insertion`, or functions of one
        row's true and found weights.
    top_k
        How many reasons for the decision are compared.
    output
        `raw`, `probability`, a class, or a pair of both. By default the raw score of a boosted model and otherwise
        the probability, of the second of two classes or else the predicted one. Unless it is given, explainers
        see a glass box's probabilities, as in paper 1.
    max_features, max_calls
        Limits for a model that can only be asked, past which the call is refused.

    Returns
    -------
    One line per explainer and row of `X`, by position: `row, explainer, precision, recall, f1, tau`, further
    scores, `seconds` and `model_calls`, and what they are scored against: `truth, output, background, exact`.
    `uncertain` marks a row whose sampled truth is too rough to judge by. If an explainer fails, its scores are NaN
    and `failure` says why.
    """
    switches, is_glass = as_protocol(protocol), family(unwrap(model)[1]) is not None
    method = TRUTH.one(("paper" if is_glass else "shapley") if truth is None else truth)
    if "max_calls" in method.options and "max_calls" not in method.changes:
        method = method.having(max_calls=max_calls)
    chosen = EXPLAINER.many((ON_GLASS_BOXES if is_glass else ON_BLACK_BOXES) if explainers is None else explainers)
    wanted = as_metrics(["sufficiency"] if metrics is None and top_k and not is_glass else metrics, also=ON_REQUEST)
    check_share("cut", cut)
    check_count("n_repeats", n_repeats)
    check_count("seed", seed, least=0)
    if top_k is not None or "sufficiency" in wanted:
        check_count("top_k", top_k)
    needs_terms = method.base in ("paper", "contribution")
    options = {"y_train": y_train, "categorical": categorical, "protocol": switches, "needs_terms": needs_terms}
    posed = pose(model, X_train, X, **options)
    problem, rows = posed.problem, posed.X
    choose_output(problem, output, as_in_study_one=problem.family is not None)
    chosen = _applicable(chosen, posed, switches, were_named=explainers is not None)
    if "sufficiency" in wanted:
        n_calls = len(rows) * reasons.DONORS * len(problem.space) * (top_k or 0)
        check_calls(n_calls, max_calls, "The search for the best features", "pass metrics=[]")
    true = _truth(method, posed, max_features)
    scorer = _Scorer(posed, true, is_signed=method.base != "paper", cut=cut, top_k=top_k, metrics=wanted, seed=seed)
    stated = {"truth": method.name, **true.about, "uncertain": true.diagnostics.get("uncertain", False)}
    results = []
    for explainer, found in _explanations(chosen, Request(problem, rows, switches, n_repeats, seed, true)):
        lines = {"row": np.arange(len(rows)), "explainer": explainer.name}
        if isinstance(found, str):
            lines |= dict.fromkeys(MEASURES, np.nan) | {"failure": found}
        else:
            lines |= scorer.scores(explainer, found) | {"failure": ""} | found.diagnostics
        results.append(pd.DataFrame(lines | stated))
    scores = pd.concat(results, ignore_index=True)
    if "sufficiency" in scores:  # a bound is at least what an explainer reached
        reached = scores.groupby("row")["sufficiency"].transform("max")
        scores["best_sufficiency"] = np.fmax(scores["best_sufficiency"], reached)
        scores.loc[scores["explainer"] == "perfect", "sufficiency"] = scores["best_sufficiency"]
    scores.attrs["features"] = problem.space.names
    return scores


def removal_curves(
    model: Any,
    X_train: Any,
    X: Any,
    *,
    explainers: Any = ("lime", "shap", "random"),
    categorical: Categorical = (),
    output: Any = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Return deletion and insertion curves, as `explainer, share, deletion, insertion, output`.

    They show how far the output moves when that share of the features, from the largest weight down, takes values
    from training rows, and how far it returns with those features alone. Both run from 0 to 1; higher is better.
    The arguments are as in `evaluate`.
    """
    posed, switches = pose(model, X_train, X, categorical=categorical), as_protocol("revised")
    choose_output(posed.problem, output)
    chosen, curves = _applicable(EXPLAINER.many(explainers), posed, switches, were_named=True), []
    for explainer, found in _explanations(chosen, Request(posed.problem, posed.X, switches, 1, seed)):
        both = (np.nan, np.nan)
        if not isinstance(found, str):
            both = deletion_and_insertion(posed.problem, posed.X, found.weights, seed)
        lines = {"explainer": explainer.name, "share": SHARES, "deletion": both[0], "insertion": both[1]}
        curves.append(pd.DataFrame(lines | {"output": posed.problem.describe()}))
    return pd.concat(curves, ignore_index=True)


def _truth(method: Method, posed: Posed, max_features: int) -> Attribution:
    problem = posed.problem
    if len(problem.space) > check_count("max_features", max_features) and not (problem.family or problem.trees):
        raise UsageError(
            f"The model has {len(problem.space):,} features, and max_features is {max_features:,}. "
            "Raise max_features if you can wait: the model is asked about thousands of rows for each."
        )
    true = method(problem, posed.X)
    if n_uncertain := np.sum(true.diagnostics.get("uncertain", 0)):
        warnings.warn(
            f"The sampled Shapley values of {n_uncertain} of {len(posed.X)} rows are too uncertain to judge by, and "
            "are marked. Raise the truth's n_permutations.",
            stacklevel=3,
        )
    return true


def _applicable(chosen: list[Explainer], posed: Posed, protocol: Protocol, *, were_named: bool) -> list[Explainer]:
    """Refuse before any work, and match given weights to the rows."""
    for explainer in [one for one in chosen if one.classifiers_only and not posed.problem.is_classifier]:
        if were_named:
            raise NotApplicableError(f"{explainer.title} explains classifiers only, and this is a regression model.")
        chosen.remove(explainer)
    if posed.problem.y_train is None and protocol.acv_targets == "labels" and any(e.base == "acv" for e in chosen):
        raise UsageError("ACV compares with the true labels under the published protocol: pass y_train.")
    return [replace(e, own=matched(e.name, e.own, posed)) if e.function is given_weights else e for e in chosen]


def _explanations(chosen: list[Explainer], request: Request) -> Iterator[tuple[Explainer, Attribution | str]]:
    """Yield each explanation, or why there is none."""
    for explainer in chosen:
        try:
            with threadpool_limits(1):
                found: Any = explainer.measured(replace(request, seed=derive(explainer.base, request.seed)))
        except Exception as error:
            found = f"{type(error).__name__}: {error}"
            warnings.warn(f"The explainer {explainer.name} failed. {found}", stacklevel=3)
        if explainer.function is given_weights:
            found = replace(found, diagnostics={})  # what they cost is not known
        yield explainer, found


class _Scorer:
    """Holds what the explainers of one call share."""

    def __init__(
        self,
        posed: Posed,
        true: Attribution,
        *,
        is_signed: bool,
        cut: float,
        top_k: int | None,
        metrics: Any,
        seed: int,
    ) -> None:
        self.problem, self.X, self.true = posed.problem, posed.X, true
        self.is_signed, self.cut, self.top_k, self.metrics, self.seed = is_signed, cut, top_k, metrics, seed
        self.toward, self.ignored = reasons.direction(self.problem, self.X), ignored_features(self.problem)
        if "sufficiency" in metrics and top_k:
            self.sufficiency = reasons.Sufficiency(self.problem, self.X, top_k)
            self.best = dict(zip(("best_sufficiency", "best_is_exact"), self.sufficiency.best(), strict=True))

    def scores(self, explainer: Explainer, found: Attribution) -> dict[str, np.ndarray]:
        signed = explainer.signed and self.is_signed
        scores = score(self.true, found, self.cut, signed) | {"stability": stability(found)}
        if self.top_k:
            true = reasons.support(self.true.weights, self.toward, signed=self.is_signed)
            scores |= reasons.reason_scores(
                true, reasons.support(found.weights, self.toward, signed=signed), self.top_k
            )
            repeats = reasons.support(found.repeats, self.toward, signed=explainer.signed)
            scores["reason_stability"] = reasons.reason_stability(repeats, self.top_k)
        scores["ignored_weight"] = reasons.ignored_weight(found.weights, self.ignored)
        if "sufficiency" in self.metrics:
            own = reasons.support(found.weights, self.toward, signed=explainer.signed)
            scores |= {"sufficiency": self.sufficiency.of(own)} | self.best
        if {"deletion", "insertion"} & set(self.metrics):
            rows = zip(self.X[:, None], found.weights[:, None], strict=True)
            areas = np.trapezoid([deletion_and_insertion(self.problem, *row, self.seed) for row in rows], SHARES)
            scores |= {"deletion": areas[:, 0], "insertion": areas[:, 1]}
        return scores | own_scores(self.metrics, self.true.weights, found.weights)
