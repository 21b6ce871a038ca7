"""GLocalX against the glocalx package on LORE's distinct rules for adult, and then alone on all of them."""

import resource

import numpy as np
import pandas as pd

from benchmarks.measuring import timed
from benchmarks.references import ask
from xai_helpers import GLocalX, RuleSet
from xai_helpers.studies.design import Design
from xai_helpers.studies.imitation import fitted_black_box, parts_of
from xai_helpers.surrogates.merging import Judge
from xai_helpers.surrogates.rules import Rule

RULES, ALPHAS = 400, (10, 95)


def run() -> pd.DataFrame:
    grid = Design({"datasets": "adult"}).surrogate_grid("rules")
    source = grid.sources[0]
    lines = pd.concat(grid.runner.result(unit)["rules"] for unit in grid.local_rules(source, 0))
    rules = [
        Rule.of(flat.reshape(-1, 3), label) for flat, label in zip(lines["conditions"], lines["label"], strict=True)
    ]
    parts, forest = parts_of(source.load(), 0, None), fitted_black_box(source.load(), grid.black_box, 0, None)
    X, labels, wanted = parts.explanation.X, forest.predict(parts.explanation.X), forest.predict(parts.validation.X)
    some = [rule for rule in dict.fromkeys(rules) if rule.conditions][:RULES]

    def line(name: str, n_rules: int, seconds: float, sets: list[RuleSet]) -> dict[str, object]:
        fidelity = {
            f"fidelity_{a}": (one.predict(parts.validation.X) == wanted).mean()
            for a, one in zip(ALPHAS, sets, strict=True)
        }
        return {"glocalx": name, "rules": n_rules, "seconds": seconds} | fidelity

    GLocalX().fit(X, labels, rules=some[:5])  # compiles
    ours, seconds = timed(lambda: GLocalX().fit(X, labels, rules=some))
    others = {seed: GLocalX(random_state=seed).fit(X, labels, rules=some) for seed in range(1, 5)}  # show the noise
    whole, whole_seconds = timed(lambda: GLocalX().fit(X, labels, rules=rules))
    encoded = ours.encoder_.transform(X)
    low, high = np.full((2, len(some), encoded.shape[1]), np.array([-np.inf, np.inf])[:, None, None])
    for place, rule in enumerate(some):
        for column, *ends in rule.conditions:
            low[place, column], high[place, column] = ends
    answer = ask(
        "rules",
        "ask_glocalx.py",
        X=encoded,
        y=labels,
        low=low,
        high=high,
        labels=[r.label for r in some],
        alphas=ALPHAS,
    )

    def as_rule_set(conditions: np.ndarray) -> RuleSet:
        """Their rules predict as ours do: the most faithful covering rule, or else the majority."""
        own = [conditions[conditions[:, 0] == n] for n in np.unique(conditions[:, 0])]
        measured = map(Judge(encoded, labels).measure, (Rule.of(one[:, 2:], one[0, 1]) for one in own))
        ordered = tuple(one.rule for one in sorted(measured, key=lambda one: -one.fidelity))
        return RuleSet(ordered, ours.default_, ours.encoder_, ours.classes_)

    theirs, peak = float(answer["seconds"]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return pd.DataFrame(
        [
            line("package", len(some), theirs, [as_rule_set(answer[f"alpha_{alpha}"]) for alpha in ALPHAS]),
            line("ours", len(some), seconds, [ours.trimmed(a) for a in ALPHAS]) | {"times_faster": theirs / seconds},
            *(
                line(f"ours, seed {n}", len(some), np.nan, [one.trimmed(a) for a in ALPHAS])
                for n, one in others.items()
            ),
            line("ours", len(rules), whole_seconds, [whole.trimmed(a) for a in ALPHAS]) | {"gigabytes": peak},
        ]
    )
