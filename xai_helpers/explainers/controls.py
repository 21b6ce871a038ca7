"""Explainers that know nothing, so that every score is seen beside chance."""

import numpy as np

from xai_helpers.explainers.request import Request
from xai_helpers.models.problem import Attribution


def random_weights(request: Request) -> Attribution:
    weights = request.blank()
    for place, seed in np.ndenumerate(request.seeds):
        weights[place] = np.random.default_rng(seed).standard_normal(weights.shape[2])
    return Attribution(weights)


def all_features(request: Request) -> Attribution:
    """Equal weights, so that any cut selects every feature."""
    return Attribution(request.blank()[:1] + 1)
