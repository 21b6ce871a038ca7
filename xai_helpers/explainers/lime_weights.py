"""LIME, through the `lime` package."""

import numpy as np
from lime.discretize import QuartileDiscretizer
from lime.lime_tabular import LimeTabularExplainer
from scipy.special import ndtr, ndtri

from xai_helpers.explainers.request import Request
from xai_helpers.models.problem import Attribution

SAMPLES = 5000


class FastQuartiles(QuartileDiscretizer):
    """Draws the same values as its parent, whose call to `scipy.stats.truncnorm` takes most of LIME's time."""

    def get_undiscretize_values(self, feature: int, values: np.ndarray) -> np.ndarray:
        mean, spread = np.array(self.means[feature]), np.array(self.stds[feature])
        low, high = ((np.array(edge[feature]) - mean) / spread for edge in (self.mins, self.maxs))
        # For a bin of no width, lime returns its z-score, which is 0, rather than its value. This keeps that.
        drawn, wide = low[values], (low != high)[values]
        bins = values[wide]
        below, mass = ndtr(low), ndtr(high) - ndtr(low)
        quantiles = below[bins] + mass[bins] * self.random_state.uniform(size=len(bins))
        drawn[wide] = mean[bins] + spread[bins] * ndtri(quantiles)
        return drawn


def lime(request: Request) -> Attribution:
    """Paper 1's LIME: numbers in quartiles, so a weight is the effect of being in the row's own bin."""
    return _explain(request, discretise=True)


def lime_continuous(request: Request) -> Attribution:
    """LIME without discretisation: a number's weight is a slope per standard deviation."""
    return _explain(request, discretise=False)


def _explain(request: Request, discretise: bool) -> Attribution:
    problem, state = request.problem, np.random.RandomState()
    categories = np.flatnonzero(problem.space.categorical).tolist()
    names = problem.space.names
    explainer = LimeTabularExplainer(
        problem.train_codes,
        mode="classification" if problem.is_classifier else "regression",
        categorical_features=categories,
        discretize_continuous=discretise,
        discretizer=FastQuartiles(problem.train_codes, categories, names, random_state=state),
        feature_selection="none",
        random_state=state,
    )
    # For regression, lime files the weights under 1 and their negation under 0.
    labels = problem.explained_output(request.X) if problem.is_classifier else np.ones(len(request.X), int)
    codes, weights = request.codes, request.blank()
    fit = np.zeros(weights.shape[:2])
    for (repeat, row), seed in np.ndenumerate(request.seeds):
        state.seed(seed)
        found = explainer.explain_instance(
            codes[row],
            problem.coded_outputs,
            labels=(labels[row],),
            num_features=len(names),
            num_samples=SAMPLES,
        )
        for feature, weight in found.local_exp[labels[row]]:
            weights[repeat, row, feature] = weight
        fit[repeat, row] = found.score
    return Attribution(weights, diagnostics={"surrogate_r2": fit.mean(axis=0)})
