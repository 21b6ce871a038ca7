"""SHAP, through the `shap` package."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import shap as library
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.utils import resample

from xai_helpers.explainers.request import Request
from xai_helpers.jit import keep_compiled
from xai_helpers.models.families import family
from xai_helpers.models.problem import Attribution
from xai_helpers.seeds import sample_rows

BACKGROUND_ROWS = 100
MOST_EXACT_FEATURES = 10
PERMUTATION_EVALUATIONS = 500  # shap's default
KERNEL_BACKGROUND_ROWS = 25
KERNEL_EXTRA_COALITIONS = 256  # on top of two per feature

_GLOBAL_STREAM = threading.Lock()

# Every new process would spend ten seconds compiling this again.
keep_compiled(getattr(library.maskers._tabular, "_delta_masking", None))


def shap(request: Request) -> Attribution:
    """The explainer that paper 1 chooses for the model: tree, linear, exact or permutation."""
    model = request.problem.model
    boosted = isinstance(model, HistGradientBoostingClassifier | HistGradientBoostingRegressor)
    if family(model) == "tree" or boosted or hasattr(model, "estimators_"):
        return _of_columns(request, library.TreeExplainer(model).shap_values(request.X, check_additivity=False))
    if family(model) == "linear":
        rows = background(request, at_most=len(request.problem.X_train))
        masker = library.maskers.Independent(rows, max_samples=len(rows))
        return _of_columns(request, library.LinearExplainer(model, masker).shap_values(request.X))
    return _model_agnostic(request)


def kernel_shap(request: Request) -> Attribution:
    """KernelSHAP on the model's output, with no feature selection."""
    problem = request.problem
    rows = problem.train_codes[sample_rows(len(problem.X_train), KERNEL_BACKGROUND_ROWS, request.seed)]
    codes, outputs, weights = request.codes, problem.explained_output(request.X), request.blank()
    explainers = {
        output: library.KernelExplainer(lambda Z, output=output: problem.coded_outputs(Z)[:, output], rows)
        for output in set(outputs)
    }
    coalitions = 2 * codes.shape[1] + KERNEL_EXTRA_COALITIONS
    for (repeat, row), seed in np.ndenumerate(request.seeds):
        with _seeded(seed):
            explainer = explainers[outputs[row]]
            weights[repeat, row] = explainer.shap_values(codes[row], nsamples=coalitions, l1_reg=0, silent=True)
    return Attribution(weights)


def background(request: Request, at_most: int = BACKGROUND_ROWS) -> np.ndarray:
    """Return the rows that stand in for a left-out feature."""
    X = request.problem.X_train
    if request.protocol.shap_background == "training_rows":
        return X[sample_rows(len(X), at_most, request.seed)]
    return resample(X, n_samples=BACKGROUND_ROWS, random_state=0) if len(X) > BACKGROUND_ROWS else X


def _of_columns(request: Request, values: np.ndarray) -> Attribution:
    if values.ndim == 3:
        values = values[np.arange(len(values)), :, request.problem.explained_output(request.X)]
    return Attribution(request.problem.space.total(values)[None])


def _model_agnostic(request: Request) -> Attribution:
    problem, codes = request.problem, request.codes
    masker = library.maskers.Independent(problem.space.to_codes(background(request)), BACKGROUND_ROWS)
    outputs = problem.explained_output(request.X)
    if codes.shape[1] <= MOST_EXACT_FEATURES:
        values = library.ExactExplainer(problem.coded_outputs, masker)(codes, silent=True).values
        return Attribution(np.atleast_3d(values)[np.arange(len(codes)), :, outputs][None])
    explainer, weights = library.PermutationExplainer(problem.coded_outputs, masker), request.blank()
    evaluations = max(PERMUTATION_EVALUATIONS, 2 * codes.shape[1] + 1)
    for (repeat, row), seed in np.ndenumerate(request.seeds):
        with _seeded(seed):
            values = explainer(codes[row : row + 1], max_evals=evaluations, silent=True).values
        weights[repeat, row] = np.atleast_3d(values)[0, :, outputs[row]]
    return Attribution(weights)


@contextmanager
def _seeded(seed: int) -> Iterator[None]:
    """shap draws from numpy's global stream: lend it a seeded one, then give the caller's back."""
    with _GLOBAL_STREAM:
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(seed)  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002
