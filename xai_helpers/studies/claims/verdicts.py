"""From a claim's effect, under the published and the revised protocol, to a verdict."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from math import inf, isnan

import pandas as pd

from xai_helpers.scoring.statistics import Interval
from xai_helpers.studies.claims.evidence import Evidence

VERDICTS = ("holds", "holds as published only", "does not hold", "inconclusive")


@dataclass(frozen=True)
class Claim:
    """The claim says that `effect` lies between `above` and `below`. `measures` says what that is, in words."""

    paper: int
    section: str
    text: str
    measures: str
    effect: Callable[[Evidence], Interval]
    above: float = -inf
    below: float = inf

    @property
    def rule(self) -> str:
        bounds = [f"above {self.above:g}"] * (self.above > -inf) + [f"below {self.below:g}"] * (self.below < inf)
        return f"{self.measures} is {' and '.join(bounds)}"

    def allows(self, effect: float) -> bool:
        return bool(self.above < effect < self.below)

    def outcome(self, found: Interval) -> str:
        """`supported` if the whole interval is where the claim says, `refuted` if none of it is, else `open`."""
        if self.allows(found.low) and self.allows(found.high):
            return "supported"
        return "refuted" if found.high <= self.above or found.low >= self.below else "open"


def verdict(as_published: str, revised: str) -> str:
    if as_published == "supported":
        return {"supported": "holds", "refuted": "holds as published only", "open": "inconclusive"}[revised]
    return "does not hold" if "refuted" in (as_published, revised) and revised != "supported" else "inconclusive"


def judge(claims: Iterable[Claim], views: Mapping[str, Evidence]) -> pd.DataFrame:
    """Apply each rule to our `published` and `revised` results, and to the `authors` own numbers."""
    lines = []
    for number, claim in enumerate(claims, start=1):
        found = {name: claim.effect(evidence) for name, evidence in views.items()}
        theirs = found["authors"].estimate
        line = {
            "number": number,
            "paper": claim.paper,
            "section": claim.section,
            "claim": claim.text,
            "rule": claim.rule,
        }
        line["verdict"] = verdict(claim.outcome(found["published"]), claim.outcome(found["revised"]))
        line["evidence"] = f"as published {_words(found['published'])}; revised {_words(found['revised'])}"
        for name in ("published", "revised"):
            line |= {f"{name}_{field}": value for field, value in found[name]._asdict().items()}
            line[f"{name}_outcome"] = claim.outcome(found[name])
        line["estimates_agree"] = all(claim.allows(found[name].estimate) for name in ("published", "revised"))
        agrees = "" if isnan(theirs) else "agree" if claim.allows(theirs) else "disagree"
        lines.append(line | {"authors_estimate": theirs, "authors_numbers": agrees})
    return pd.DataFrame(lines)


def _words(found: Interval) -> str:
    return "not measured with these parameters" if isnan(found.estimate) else f"{found:.3f}"
