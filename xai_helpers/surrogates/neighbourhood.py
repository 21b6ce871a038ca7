"""LORE's genetic neighbourhood. Individuals are rows of codes, one per feature."""

from collections.abc import Callable

import numpy as np
import pandas as pd

TOURNAMENT = 3
CROSSOVER = 0.5
MUTATION = 0.2  # of an individual, and then of each of its genes


class Evolution:
    """Evolves two populations per row: one that seeks the row's label, and one that seeks another."""

    def __init__(self, train: np.ndarray, categorical: np.ndarray, label: Callable[[np.ndarray], np.ndarray]) -> None:
        self.train, self.categorical, self.label = train, categorical, label
        span = np.fmax.reduce(train) - np.fmin.reduce(train)
        self.span, self.has_gaps = np.where(span > 0, span, 1), np.isnan(train).any(axis=0)
        self.inverse_span = np.where(~categorical & ((span > 0) | self.has_gaps), 1 / self.span, 0)

    def run(
        self, rows: np.ndarray, seeds: np.ndarray, size: int, generations: int
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Return each row's fit individuals, the row itself first, and their labels.

        An individual is fit if it has the label that its population seeks. Those of every generation count: by
        the last, all have crowded at the one nearest boundary, and a tree would miss the rule's other conditions.
        The rows evolve side by side, so that the black box is called once per generation.
        """
        streams, own = [np.random.default_rng(seed) for seed in seeds], self.label(rows)
        people = np.tile(rows[:, None, None, :], (1, 2, size, 1))
        labels = np.tile(own[:, None, None], (1, 2, size))
        seeks_same = np.array([[True], [False]])
        kept = [[(rows[[row]], own[[row]])] for row in range(len(rows))]
        for _ in range(generations):
            changed = np.empty(labels.shape, dtype=bool)
            for row, rng in enumerate(streams):
                fitness = self.fitness(rows[row], people[row], (labels[row] == own[row]) == seeks_same)
                winners = (np.arange(2)[:, None], _tournaments(fitness, rng))
                parents, labels[row] = people[row][winners], labels[row][winners]
                people[row] = self._mutate(_cross_over(parents, rng), rng)
                changed[row] = (self._differences(people[row], parents) != 0).any(axis=-1)
            labels[changed] = self._label_each_once(people[changed])
            for row, is_new_and_fit in enumerate(changed & ((labels == own[:, None, None]) == seeks_same)):
                kept[row].append((people[row][is_new_and_fit], labels[row][is_new_and_fit]))
        return [(np.vstack([p for p, _ in found]), np.concatenate([c for _, c in found])) for found in kept]

    def fitness(self, x: np.ndarray, people: np.ndarray, has_wanted_label: np.ndarray) -> np.ndarray:
        """Half for the wanted label and half for closeness, which a copy of x does not get."""
        distance = self.distance(x, people)
        return 0.5 * has_wanted_label + 0.5 * np.where(distance > 0, 1 - distance, 0)

    def distance(self, x: np.ndarray, people: np.ndarray) -> np.ndarray:
        """The share of differing categories and the numbers' RMS distance in ranges, each by its share of features."""
        gaps, n_numbers = self._differences(people, x), (~self.categorical).sum()
        differing = (gaps != 0) @ self.categorical.astype(float)
        return (differing + np.sqrt(n_numbers * (gaps**2 @ self.inverse_span**2))) / len(x)

    def _differences(self, people: np.ndarray, others: np.ndarray) -> np.ndarray:
        """A missing number is a whole range away from any other, and no way from a missing one."""
        differences = people - others
        for gene in np.flatnonzero(self.has_gaps):
            is_one_missing = np.isnan(people[..., gene]) != np.isnan(others[..., gene])
            own = differences[..., gene]
            np.copyto(own, is_one_missing * self.span[gene], where=np.isnan(own))
        return differences

    def _mutate(self, people: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        flat = people.reshape(-1, people.shape[-1])
        mutants = np.flatnonzero(rng.random(len(flat)) < MUTATION)
        who, gene = np.nonzero(rng.random((len(mutants), flat.shape[1])) < MUTATION)
        flat[mutants[who], gene] = self.train[rng.integers(len(self.train), size=len(gene)), gene]
        return flat.reshape(people.shape)

    def _label_each_once(self, people: np.ndarray) -> np.ndarray:
        if not len(people):
            return np.empty(0, dtype=int)
        first, copy_of = distinct_rows(people)
        return self.label(people[first])[copy_of]


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of one copy of each distinct row, and which of those each row is."""
    weights = pd.util.hash_array(np.arange(rows.shape[1])) | np.uint64(1)
    hashes = pd.util.hash_array(rows.ravel()).reshape(rows.shape) @ weights
    # In order of appearance: a tree predicts twice as fast when similar rows follow each other.
    copy_of = pd.factorize(hashes)[0]
    return np.unique(copy_of, return_index=True)[1], copy_of


def _tournaments(fitness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    entrants = rng.integers(fitness.shape[1], size=(*fitness.shape, TOURNAMENT))
    best = fitness[np.arange(2)[:, None, None], entrants].argmax(axis=-1)
    return np.take_along_axis(entrants, best[..., None], axis=-1)[..., 0]


def _cross_over(parents: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Adjacent individuals swap the genes between two distinct points."""
    pairs, width = parents.shape[1] // 2, parents.shape[2]
    one, other = rng.integers(width + 1, size=(2, pairs, 1)), rng.integers(width, size=(2, pairs, 1))
    other += other >= one
    genes = np.arange(width)
    swap = ((genes < one) != (genes < other)) & (rng.random((2, pairs, 1)) < CROSSOVER)
    children, left, right = parents.copy(), slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)
    np.copyto(children[:, left], parents[:, right], where=swap)
    np.copyto(children[:, right], parents[:, left], where=swap)
    return children
