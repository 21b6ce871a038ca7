"""From a claim's effect, in each view of the results, to its outcomes and its verdict."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from math import inf, isnan, nan
from typing import Any

import pandas as pd

from xai_helpers.errors import UsageError
from xai_helpers.scoring.statistics import Interval, values_to_settle
from xai_helpers.studies.claims.evidence import Evidence

VERDICTS = ("holds", "holds as published only", "does not hold", "inconclusive")
NOT_MEASURED, NOT_APPLICABLE = "not measured", "not applicable"
ANSWERS = {"supported": "yes", "open": "open", "refuted": "no", NOT_MEASURED: NOT_MEASURED}  # the best first
FLOORS = {1: ("random", "all_features"), 2: ("majority",)}  # by paper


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
    _: KW_ONLY
    subjects: tuple[str, ...] = ()  # whose place a control takes; in a comparison, the side said to be better
    controls: tuple[str, ...] = ()  # if not the paper's `FLOORS`
    names_datasets: bool = False  # and so is judged over their splits
    needs_splits: bool = False
    one_procedure: bool = False  # nothing that it rests on is revised
    changed: str = ""  # why the rule was changed or added after we saw results

    def __post_init__(self) -> None:
        if not self.above < self.below or (self.above, self.below) == (-inf, inf):
            raise UsageError(f"The claim {self.text!r} needs `above`, `below` or both, with `above` the lower.")
        if not isinstance(self.subjects, tuple) or not isinstance(self.controls, tuple):
            raise UsageError('A claim\'s subjects and controls are tuples of names, such as ("lime",).')

    @property
    def rule(self) -> str:
        ends = {"above": self.above, "below": self.below}
        bounds = [f"{side} {end:g}" for side, end in ends.items() if abs(end) < inf]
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
    """Apply each rule to every view that `gather` gave, and to the controls. `docs/claims.md` lists the columns."""

    @cache
    def with_control(view: str, control: str, subjects: tuple[str, ...]) -> Evidence:
        return views[view].with_control(control, subjects)

    def controlled(claim: Claim, view: str) -> dict[str, Any]:
        def effects(names: Iterable[str]) -> dict[str, Interval]:
            if view not in views:
                return dict.fromkeys(names, Interval())
            return {name: claim.effect(with_control(view, name, claim.subjects)) for name in names}

        if not claim.subjects or (view == "new_data" and _why_no_new_data(claim)):
            return _controls(claim, {}, {})
        floors = claim.controls or FLOORS.get(claim.paper, ())
        return _controls(claim, effects(floors), effects(["perfect"] if claim.paper == 1 else []))

    lines = []
    for number, claim in enumerate(claims, start=1):
        line = {"number": number} | _on_the_papers_data(claim, views) | controlled(claim, "published")
        line |= _on_new_data(claim, views)
        line |= {
            f"new_data_{name}": value for name, value in controlled(claim, "new_data").items() if "outcome" in name
        }
        lines.append(line | {"rule_changed": claim.changed})
    return pd.DataFrame(lines).astype({"datasets_to_settle": "Int64"}) if lines else pd.DataFrame()


def _on_the_papers_data(claim: Claim, views: Mapping[str, Evidence]) -> dict[str, Any]:
    found = {name: claim.effect(views[name]) for name in ("published", "revised")}
    line: dict[str, Any] = {"paper": claim.paper, "section": claim.section, "claim": claim.text, "rule": claim.rule}
    line["verdict"] = verdict(*map(claim.outcome, found.values()))
    line["evidence"] = f"as published {_words(found['published'])}; revised {_words(found['revised'])}"
    for name, interval in found.items():
        line |= _columns(name, interval, claim.outcome(interval))
    line["estimates_agree"] = all(claim.allows(interval.estimate) for interval in found.values())
    line["authors_estimate"] = theirs = claim.effect(views["authors"]).estimate
    line["authors_numbers"] = "" if isnan(theirs) else "agree" if claim.allows(theirs) else "disagree"
    line["reproduces"] = ANSWERS[_outcome(claim, found["published"])]
    line["robust"] = NOT_APPLICABLE if claim.one_procedure else ANSWERS[_outcome(claim, found["revised"])]
    more_would_help = line["reproduces"] == "open" and not claim.names_datasets
    needed = values_to_settle(found["published"], [claim.above, claim.below]) if more_would_help else nan
    return line | {"datasets_to_settle": needed}


def _controls(claim: Claim, floors: dict[str, Interval], ceilings: dict[str, Interval]) -> dict[str, Any]:
    """Of several floors, the one that comes closest to passing counts."""
    line: dict[str, Any] = {"control": ""}
    for kind, found in {"control": floors, "perfect": ceilings}.items():
        outcomes = {name: _outcome(claim, interval) for name, interval in found.items()}
        best = min(outcomes, key=lambda name: list(ANSWERS).index(outcomes[name]), default="")
        line[f"{kind}_estimate"] = found[best].estimate if best else nan
        line[f"{kind}_outcome"] = outcomes.get(best, NOT_APPLICABLE)
        if kind == "control" and best and outcomes[best] != NOT_MEASURED:
            line["control"] = best
    return line


def _why_no_new_data(claim: Claim) -> str:
    if claim.names_datasets:
        return "the claim is about named data sets"
    return "the rule needs several splits, and the new data sets have one" if claim.needs_splits else ""


def _on_new_data(claim: Claim, views: Mapping[str, Evidence]) -> dict[str, Any]:
    why_not, line, words = _why_no_new_data(claim), {}, []
    for name in ("new_data", "new_data_revised"):
        found = claim.effect(views[name]) if name in views and not why_not else Interval()
        line |= _columns(name, found, NOT_APPLICABLE if why_not else _outcome(claim, found))
        words.append(_words(found))
    return line | {"new_data_evidence": f"none: {why_not}" if why_not else "as published {}; revised {}".format(*words)}


def _outcome(claim: Claim, found: Interval) -> str:
    return NOT_MEASURED if isnan(found.estimate) else claim.outcome(found)


def _columns(view: str, found: Interval, outcome: str) -> dict[str, Any]:
    return {f"{view}_{name}": value for name, value in (found._asdict() | {"outcome": outcome}).items()}


def _words(found: Interval) -> str:
    return f"{NOT_MEASURED} with these parameters" if isnan(found.estimate) else f"{found:.3f}"
