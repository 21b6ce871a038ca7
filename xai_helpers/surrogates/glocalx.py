"""GLocalX (Setzu et al., 2021): local rules, merged into one global rule set."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin

from xai_helpers.data.encoding import Encoder
from xai_helpers.errors import UsageError, check_count
from xai_helpers.jit import kernel, popcount
from xai_helpers.surrogates.coverage import to_bits, to_words
from xai_helpers.surrogates.lore import LocalRule, Lore
from xai_helpers.surrogates.merging import Judge, Measured, Theory, covered
from xai_helpers.surrogates.rules import Rule, RuleSet

BATCH_ROWS = 128


class GLocalX(ClassifierMixin, BaseEstimator):
    """Imitate a fitted classifier by merging LORE's rules. `rules_` holds the best ⌈alpha / 2⌉ of each class."""

    def __init__(self, black_box: Any = None, *, alpha: int = 10, random_state: int = 0) -> None:
        self.black_box, self.alpha, self.random_state = black_box, alpha, random_state

    def fit(self, X: Any, y: Any = None, *, rules: Iterable[Rule | LocalRule] | None = None) -> Self:
        """Merge `rules`, by default LORE's for every row of `X`. Without a black box, `y` holds its labels."""
        check_count("alpha", self.alpha)
        if self.black_box is None and (y is None or rules is None):
            raise UsageError("GLocalX needs a black box, or both the local rules and the black box's labels as y.")
        predicted = y if self.black_box is None else self.black_box.predict(X)
        self.classes_ = np.unique(getattr(self.black_box, "classes_", predicted))
        if rules is None:
            rules = Lore(self.black_box, random_state=self.random_state).fit(X).explain(X)
        distinct = sorted({rule.rule if isinstance(rule, LocalRule) else rule for rule in rules})
        self.encoder_, labels = Encoder().fit(X), np.searchsorted(self.classes_, predicted)
        judge = Judge(self.encoder_.transform(X), labels)
        theories = [[judge.measure(rule)] for rule in distinct]
        merged = merge_all(theories, judge, _batches(labels, np.random.default_rng(self.random_state)))
        self.merged_ = list({measured.rule: measured for theory in merged for measured in theory}.values())
        self.default_ = int(np.bincount(labels).argmax())
        self.rules_ = self.trimmed(self.alpha)
        return self

    def trimmed(self, alpha: int) -> RuleSet:
        """Keep each class's best ⌈alpha / 2⌉ rules; the most faithful goes first."""
        kept: Theory = []
        for label in range(len(self.classes_)):
            own = [measured for measured in self.merged_ if measured.rule.label == label and measured.rule.conditions]
            kept += islice(_best_first(own), (alpha + 1) // 2)
        rules = tuple(measured.rule for measured in sorted(kept, key=lambda measured: -measured.fidelity))
        return RuleSet(rules, self.default_, self.encoder_, self.classes_)

    def predict(self, X: Any) -> np.ndarray:
        return self.rules_.predict(X)


def _best_first(rules: Theory) -> Iterator[Measured]:
    """The next best rule has most rows right, less rows wrong, among those that the better ones leave open."""
    left, taken = sorted(rules, key=lambda measured: (-measured.fidelity, len(measured.rule), measured.rule)), 0
    while left:
        gains = [2 * (one.right & ~taken).bit_count() - (one.rows & ~taken).bit_count() for one in left]
        best = left.pop(gains.index(max(gains)))
        taken |= best.rows
        yield best


def merge_all(start: Sequence[Theory], judge: Judge, batches: Iterator[int]) -> list[Theory]:
    """Merge the most similar pair not yet refused, until every pair that is left has been refused.

    The queue holds each theory's best partner among the older ones, and is brought up to date as it is read.
    """
    theories: list[Theory] = []
    words = np.zeros((2 * len(start), len(to_words(0, judge.n_rows))), dtype=np.uint64)
    alive = np.zeros(len(words), dtype=bool)
    refused: dict[int, list[int]] = {}
    queue: list[tuple[float, int, int]] = []

    def enqueue(one: int) -> None:
        allowed = alive[:one].copy()
        allowed[refused[one]] = False
        partner, similarity = _most_similar(words, one, allowed)
        if partner >= 0:
            heapq.heappush(queue, (-similarity, one, partner))

    def add(theory: Theory) -> None:
        one = len(theories)
        theories.append(theory)
        words[one], alive[one], refused[one] = to_words(covered(theory), judge.n_rows), True, []
        enqueue(one)

    for theory in start:
        add(theory)
    while queue:
        _, one, other = heapq.heappop(queue)
        if not alive[one]:
            continue
        if alive[other]:
            if (merged := judge.merge(theories[one], theories[other], next(batches))) is not None:
                alive[[one, other]] = False
                add(merged)
                continue
            refused[one].append(other)
        enqueue(one)
    return [theories[one] for one in np.flatnonzero(alive)]


@kernel
def _most_similar(words: np.ndarray, one: int, allowed: np.ndarray) -> tuple[int, float]:
    """Return the allowed theory whose rows have the highest Jaccard overlap with those of `one`, or -1."""
    partner, best = -1, -1.0
    for other in range(len(allowed)):
        if allowed[other]:
            both = either = 0
            for word in range(words.shape[1]):
                both += popcount(words[one, word] & words[other, word])
                either += popcount(words[one, word] | words[other, word])
            if both / max(either, 1) > best:
                partner, best = other, both / max(either, 1)
    return partner, best


def _batches(labels: np.ndarray, rng: np.random.Generator) -> Iterator[int]:
    """Yield samples of rows, as bits, in which each label has its usual share."""
    strata = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    share = min(1, BATCH_ROWS / len(labels))
    while True:
        chosen = np.zeros(len(labels), dtype=bool)
        for rows in strata:
            chosen[rng.choice(rows, max(1, round(share * len(rows))), replace=False, shuffle=False)] = True
        yield to_bits(chosen)
