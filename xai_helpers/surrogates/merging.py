"""GLocalX's two operators on rules, and the merge of two theories that uses them."""

from collections.abc import Iterable, Sequence
from math import inf, log

import numpy as np

from xai_helpers.surrogates.coverage import to_bits
from xai_helpers.surrogates.rules import Condition, Rule


def join(rules: Sequence[Rule]) -> Rule:
    """Return the smallest box around rules of one label: the columns that all constrain, with enclosing intervals."""
    box = {column: (low, high) for column, low, high in rules[0].conditions}
    for rule in rules[1:]:
        box = {c: (min(low, box[c][0]), max(high, box[c][1])) for c, low, high in rule.conditions if c in box}
    return Rule(tuple((c, *interval) for c, interval in box.items() if interval != (-inf, inf)), rules[0].label)


def cut(rule: Rule, dominant: Rule) -> list[Rule]:
    """Return disjoint rules, with `rule`'s label, that cover exactly `rule` without `dominant`."""
    if Rule.of([*rule.conditions, *dominant.conditions], rule.label).is_empty:
        return [rule]
    pieces, inside = [], list(rule.conditions)
    for column, low, high in dominant.conditions:
        sides = [side for side in ((column, -inf, low), (column, high, inf)) if side[1] < side[2]]
        pieces += [Rule.of([*inside, side], rule.label) for side in sides]
        inside.append((column, low, high))
    return [piece for piece in pieces if not piece.is_empty]


class Measured:
    """A rule with the rows that it covers, as bits, and its smoothed fidelity on them."""

    __slots__ = ("fidelity", "right", "rows", "rule")

    def __init__(self, rule: Rule, rows: int, right: int) -> None:
        self.rule, self.rows, self.right = rule, rows, right
        self.fidelity = (right.bit_count() + 1) / (rows.bit_count() + 2)


Theory = list[Measured]


class Judge:
    """Measures rules and theories on encoded rows and the black box's labels for them."""

    def __init__(self, X: np.ndarray, labels: np.ndarray) -> None:
        self.X, self.n_rows = np.asfortranarray(X), len(X)
        self.members = {int(label): to_bits(labels == label) for label in np.unique(labels)}
        self.conditions: dict[Condition, int] = {}

    def measure(self, rule: Rule) -> Measured:
        rows = (1 << self.n_rows) - 1
        for condition in rule.conditions:
            if condition not in self.conditions:
                self.conditions[condition] = to_bits(Rule((condition,), 0).covers(self.X))
            rows &= self.conditions[condition]
        return Measured(rule, rows, rows & self.members.get(rule.label, 0))

    def criterion(self, theory: Theory) -> float:
        """Akaike's criterion, with a condition as a parameter: lower is better.

        A row's label is as likely as its best covering rule is faithful or, without one, as it is common.
        """
        open_rows, likelihood = (1 << self.n_rows) - 1, 0.0
        for measured in sorted(theory, key=lambda measured: -measured.fidelity):
            if decided := measured.rows & open_rows:
                right = (decided & measured.right).bit_count()
                likelihood += right * log(measured.fidelity) + (decided.bit_count() - right) * log(
                    1 - measured.fidelity
                )
                open_rows ^= decided
        for members in self.members.values():
            likelihood += (members & open_rows).bit_count() * log(members.bit_count() / self.n_rows)
        return 2 * sum(len(measured.rule) for measured in theory) - 2 * likelihood

    def merge(self, first: Theory, second: Theory, batch: int) -> Theory | None:
        """Join and cut the rules that meet on a row of `batch`; return None if the plain union is better."""
        shared = batch & covered(first) & covered(second)
        sides = [[measured for measured in theory if measured.rows & shared] for theory in (first, second)]
        merged = [measured for measured in (*first, *second) if not measured.rows & shared]
        while shared:
            row = shared & -shared
            meeting = [measured for side in sides for measured in side if measured.rows & row]
            merged += self._reconcile(meeting)
            sides = [[measured for measured in side if not measured.rows & row] for side in sides]
            shared &= covered(sides[0]) & covered(sides[1])
        if len(merged) == len(first) + len(second) and merged == first + second:
            return merged
        merged = list({measured.rule: measured for measured in (*merged, *sides[0], *sides[1])}.values())
        return merged if self.criterion(merged) <= self.criterion(first + second) else None

    def _reconcile(self, meeting: Theory) -> Theory:
        labels = sorted({measured.rule.label for measured in meeting})
        joined = [self.measure(join([m.rule for m in meeting if m.rule.label == label])) for label in labels]
        best, *others = sorted(joined, key=lambda measured: -measured.fidelity)
        pieces = [self.measure(piece) for other in others for piece in cut(other.rule, best.rule)]
        return [best, *(piece for piece in pieces if piece.rows)]


def covered(theory: Iterable[Measured]) -> int:
    rows = 0
    for measured in theory:
        rows |= measured.rows
    return rows
