"""Paper 2's claims. The unit is the data set or, for a claim about one data set, the split."""

from functools import partial

import numpy as np
import pandas as pd

from xai_helpers.scoring.statistics import LEVEL, Interval, split_interval, t_interval
from xai_helpers.studies.claims.evidence import Evidence
from xai_helpers.studies.claims.verdicts import Claim

MARGIN = 0.02
claim = partial(Claim, 2)


def gaps(first: str, second: str, measure: str, e: Evidence, per: str | list[str] = "dataset") -> pd.Series:
    return (
        e.values("imitators", measure, per, method=first) - e.values("imitators", measure, per, method=second)
    ).dropna()


def lead(first: str, second: str, measure: str, e: Evidence) -> Interval:
    return t_interval(gaps(first, second, measure, e))


def smallest_lead(measure: str, e: Evidence) -> Interval:
    """Bounds on the smallest of several leads. The upper one is Bonferroni's, since any data set could refute."""
    each = [rows for _, rows in gaps("ga2m", "maple", measure, e, ["dataset", "seed"]).groupby(level=0)]
    if not each:
        return Interval()
    estimate, low, _, _ = np.min([split_interval(rows) for rows in each], axis=0)
    high = np.min([split_interval(rows, 1 - (1 - LEVEL) / len(each)).high for rows in each])
    return Interval(estimate, low, high, len(each))


def alpha_ten_lead(e: Evidence) -> Interval:
    fidelity = e.values("alphas", "fidelity", ["seed", "alpha"], dataset="adult", method="glocalx").unstack()
    return split_interval(fidelity[10] - fidelity.drop(columns=10).max(axis=1)) if 10 in fidelity else Interval()


def rank(e: Evidence, method: str, feature: str) -> pd.Series:
    return e.values("ranks", "rank", "seed", dataset="adult", method=method, feature=feature)


def worst_rank(e: Evidence) -> Interval:
    ranks = [rank(e, method, feature) for method in ("ga2m", "maple") for feature in ("age", "capital-gain")]
    return split_interval(pd.concat(ranks, axis=1).max(axis=1))


# fmt: off
CLAIMS = [
    claim("4.1", "RIPPER, which never sees the black box, imitates it as well as GLocalX does.",
          "RIPPER's fidelity less GLocalX's", partial(lead, "ripper", "glocalx", "fidelity"), above=-MARGIN),
    claim("4.1", "RIPPER's fidelity is even the higher.",
          "RIPPER's fidelity less GLocalX's", partial(lead, "ripper", "glocalx", "fidelity"), above=0),
    claim("4.1", "RIPPER is more accurate than GLocalX.",
          "RIPPER's accuracy less GLocalX's", partial(lead, "ripper", "glocalx", "accuracy"), above=0),
    claim("4.1", "On adult, RIPPER's fidelity is about .957.",
          "Its fidelity",
          lambda e: split_interval(e.values("imitators", "fidelity", "seed", dataset="adult", method="ripper")),
          above=0.937, below=0.977),
    claim("4.1", "On adult, GLocalX is most faithful at α = 10.",
          "Fidelity at α = 10 less the best at another α", alpha_ten_lead, above=0),
    claim("4.1", "GLocalX's rules are shorter than RIPPER's.",
          "RIPPER's conditions per rule less GLocalX's", partial(lead, "ripper", "glocalx", "rule_length"), above=0),
    claim("4.1", "Rule sets that predict alike give very different reasons.",
          "The overlap of their features, on rows that both predict alike",
          lambda e: t_interval(e.values("agreement", "row_overlap", of="rules")), below=0.5),
    claim("4.2", "GA²M is more accurate than MAPLE on every data set.",
          "GA²M's smallest lead in accuracy", partial(smallest_lead, "accuracy"), above=0),
    claim("4.2", "GA²M is more faithful than MAPLE on every data set.",
          "GA²M's smallest lead in fidelity", partial(smallest_lead, "fidelity"), above=0),
    claim("4.2", "On adult, both GA²M and MAPLE rank age and capital gain highly.",
          "The worst of the four ranks", worst_rank, below=5.5),
    claim("4.2", "On adult, marital status matters to GA²M and little to MAPLE.",
          "Its rank in MAPLE less that in GA²M",
          lambda e: split_interval(rank(e, "maple", "marital-status") - rank(e, "ga2m", "marital-status")), above=3),
    claim("4.2", "GA²M and MAPLE weight the features differently.",
          "Kendall's τ between their importances",
          lambda e: t_interval(e.values("agreement", "overall_tau", of="weights")), below=0.7),
    claim("5", "GA²M, which never sees the black box, imitates it as well as MAPLE does.",
          "GA²M's fidelity less MAPLE's", partial(lead, "ga2m", "maple", "fidelity"), above=-MARGIN),
]
# fmt: on
