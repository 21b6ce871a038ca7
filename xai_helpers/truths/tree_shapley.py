"""Exact interventional Shapley values of a sum of trees.

A point *misses* a player at a leaf if it fails one of that player's tests on the way there. A mix of a row and a
background row reaches the leaf only if no player is missed by both. It must then take from the row each player that
the background row misses, and from the background row each that the row misses. That game has a closed form, which
depends only on the two sets of misses. So each tree is walked once with all points, each carrying its misses as a bit
mask, and a leaf costs one step for each pair of distinct masks, not for each pair of points.
"""

from functools import cache
from itertools import pairwise
from math import comb
from typing import NamedTuple

import numpy as np

from xai_helpers.errors import NotApplicableError, UsageError
from xai_helpers.jit import kernel, popcount
from xai_helpers.models.ensembles.trees import Ensemble, Nodes, category_goes_left, check_width, number_goes_left

MOST_PLAYERS = 64  # on one path: the bits of a mask
TABLE_BITS = 20  # equal masks are merged through a table, on paths of up to this many players
PRUNE_PLAYERS = 6
PRUNE_LEAVES = 4  # a smaller subtree does not repay the search for points that cannot contribute
MOST_ROWS = 16_384  # in one walk
MOST_BACKGROUND = 262_144
ZERO, ONE = np.uint64(0), np.uint64(1)


class Points(NamedTuple):
    """The rows, or the background, during a walk. Each node that waits on the stack has a slot."""

    cells: np.ndarray  # (columns, points)
    n_alive: np.ndarray  # (slots,): how many points can still contribute
    alive: np.ndarray  # (slots, points): which those are, unless they are all alive
    misses: np.ndarray  # (slots, points): their masks
    distinct: np.ndarray  # the distinct masks at the present node
    counts: np.ndarray  # how many points have each
    table: np.ndarray  # by mask; all zero between uses
    gathered: np.ndarray  # room for a cell of each point
    flags: np.ndarray  # room for a whole number for each mask


def _points(matrix: np.ndarray, n_slots: int) -> Points:
    return Points(
        cells=np.array(matrix.T, dtype=np.float64, order="C"),
        n_alive=np.zeros(n_slots, dtype=np.int64),
        alive=np.zeros((n_slots, len(matrix)), dtype=np.uint32),
        misses=np.zeros((n_slots, len(matrix)), dtype=np.uint64),
        distinct=np.zeros(len(matrix) + 1, dtype=np.uint64),
        counts=np.zeros(len(matrix), dtype=np.float64),
        table=np.zeros(1 << TABLE_BITS, dtype=np.uint32),
        gathered=np.zeros(len(matrix), dtype=np.float64),
        flags=np.zeros(len(matrix) + 1, dtype=np.uint64),
    )


@kernel
def _count_leaves(nodes: Nodes, order: np.ndarray, n_leaves: np.ndarray) -> None:
    """Count the leaves below each node. `order` is room for a list of the nodes, parents first."""
    size = len(nodes.first_output)
    for tree in range(size):
        order[tree] = nodes.tree_bounds[tree]
    place = 0
    while place < size:
        node = order[place]
        if nodes.column[node] >= 0:
            order[size], order[size + 1] = nodes.left[node], nodes.right[node]
            size += 2
        place += 1
    for place in range(size):
        node = order[size - 1 - place]
        n_leaves[node] = 1 if nodes.column[node] < 0 else n_leaves[nodes.left[node]] + n_leaves[nodes.right[node]]


@kernel
def _split(points: Points, slot: int, nodes: Nodes, node: int, bit: np.uint64, left_on_top: bool) -> None:
    """Turn a node's slot into one child's, and fill the slot on top of it for the other."""
    size = points.n_alive[slot + 1] = points.n_alive[slot]
    cells, threshold, gap_goes_left = points.cells[nodes.column[node]], nodes.threshold[node], nodes.gap_goes_left[node]
    codes = nodes.code_goes_left[nodes.code_bounds[node] : nodes.code_bounds[node + 1]]
    if size < len(cells):
        alive, alive_on_top = points.alive[slot], points.alive[slot + 1]
        for place in range(size):
            alive_on_top[place] = alive[place]
            points.gathered[place] = cells[alive[place]]
        cells = points.gathered
    misses, misses_on_top = points.misses[slot], points.misses[slot + 1]
    if len(codes):
        for place in range(size):
            missed = bit * np.uint64(category_goes_left(cells[place], codes, gap_goes_left) != left_on_top)
            misses_on_top[place] = misses[place] | missed
            misses[place] |= missed ^ bit
    else:  # a loop of its own, which the compiler can vectorise
        for place in range(size):
            missed = bit if number_goes_left(cells[place], threshold, gap_goes_left) != left_on_top else ZERO
            misses_on_top[place] = misses[place] | missed
            misses[place] |= missed ^ bit


@kernel
def _merge(points: Points, slot: int, n_players: int) -> int:
    """Fill in the distinct masks and their counts, and return how many there are."""
    misses, size, distinct, table = points.misses[slot], points.n_alive[slot], points.distinct, points.table
    if n_players > TABLE_BITS:  # few are equal by now
        for place in range(size):
            distinct[place], points.counts[place] = misses[place], 1.0
        return size
    found = 0
    for place in range(size):
        mask = misses[place]
        count = table[mask]
        distinct[np.uint64(found)] = mask  # kept only if it is new; a branch here would be slower
        found += count == 0
        table[mask] = count + 1
    for place in range(found):
        points.counts[place] = table[distinct[place]]
        table[distinct[place]] = 0
    return found


@kernel
def _prune(points: Points, others: Points, slot: int, n_players: int) -> None:
    """Drop the points that share a miss with every one of the others, since no mix of theirs gets here."""
    masks, n_masks = points.distinct, _merge(points, slot, n_players)
    other_masks, n_other_masks = others.distinct, _merge(others, slot, n_players)
    has_partner = points.flags
    for place in range(n_masks):
        has_partner[place] = ZERO
    for other in range(n_other_masks):
        other_mask = other_masks[other]
        for place in range(n_masks):
            has_partner[place] |= np.uint64(masks[place] & other_mask == ZERO)
    is_merged = n_players <= TABLE_BITS
    if is_merged:
        for place in range(n_masks):
            points.table[masks[place]] = has_partner[place]
    misses, alive, size, kept = points.misses[slot], points.alive[slot], points.n_alive[slot], 0
    for place in range(size):
        mask = misses[place]
        alive[np.uint64(kept)] = alive[place] if size < len(alive) else place
        misses[np.uint64(kept)] = mask
        kept += (points.table[mask] if is_merged else has_partner[place]) != 0
    points.n_alive[slot] = kept
    if is_merged:
        for place in range(n_masks):
            points.table[masks[place]] = 0


@kernel
def _play_leaf(
    rows: Points, background: Points, slot: int, n_players: int, weights: np.ndarray, shares: np.ndarray
) -> int:
    """Give `shares` a line for each distinct mask of the rows: the Shapley values of reaching this leaf."""
    n_row_masks, n_masks = _merge(rows, slot, n_players), _merge(background, slot, n_players)
    masks, counts, partners = background.distinct, background.counts, background.flags
    for line in range(n_row_masks):
        row_mask, share = rows.distinct[line], shares[line]
        n_partners = 0
        for place in range(n_masks):
            partners[np.uint64(n_partners)] = place
            n_partners += masks[place] & row_mask == ZERO
        for player in range(n_players):
            share[player] = 0.0
        n_lost, loss = popcount(row_mask), 0.0
        for place in range(n_partners):
            mask, count = masks[partners[place]], counts[partners[place]]
            n_won = popcount(mask)
            gain = count * weights[n_won, n_lost]
            loss += count * weights[n_lost, n_won]
            while mask:
                share[popcount(~mask & (mask - ONE))] += gain
                mask &= mask - ONE
        while row_mask:
            share[popcount(~row_mask & (row_mask - ONE))] = -loss
            row_mask &= row_mask - ONE
    return n_row_masks


@kernel
def _pay(rows: Points, slot: int, players: np.ndarray, shares: np.ndarray, value: np.ndarray, sums: np.ndarray) -> None:
    """Add each row's shares of a leaf's value to `sums`, which is (outputs, rows, players)."""
    misses, alive, size = rows.misses[slot], rows.alive[slot], rows.n_alive[slot]
    is_merged = len(players) <= TABLE_BITS
    if is_merged:
        for line in range(len(shares)):
            rows.table[rows.distinct[line]] = line
    for output in range(len(value)):
        worth = value[output]
        if worth != 0:
            for place in range(size):
                row = np.uint64(alive[place] if size < len(alive) else place)
                line = np.uint64(rows.table[misses[place]] if is_merged else place)
                for position in range(len(players)):
                    sums[output, row, players[position]] += worth * shares[line, position]
    if is_merged:
        for line in range(len(shares)):
            rows.table[rows.distinct[line]] = 0


class Stack(NamedTuple):
    """The nodes that wait to be visited, by slot."""

    node: np.ndarray
    n_players: np.ndarray
    players: np.ndarray  # (slots, MOST_PLAYERS): those on the node's path, by bit


@kernel
def _walk(
    nodes: Nodes,
    n_leaves: np.ndarray,
    owner: np.ndarray,
    rows: Points,
    background: Points,
    stack: Stack,
    weights: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> bool:
    """Add up every leaf's values over the background. Return False at a path with too many players."""
    for tree in range(len(nodes.first_output)):
        for points in (rows, background):
            points.n_alive[0] = points.cells.shape[1]
            for place in range(points.cells.shape[1]):
                points.misses[0, place] = ZERO
        stack.node[0], stack.n_players[0] = nodes.tree_bounds[tree], 0
        slot = np.int64(0)
        while slot >= 0:
            node, n_players, players = stack.node[slot], stack.n_players[slot], stack.players[slot]
            if nodes.column[node] < 0:
                has_value = False
                for output in range(nodes.value.shape[1]):
                    has_value |= nodes.value[node, output] != 0
                if has_value:
                    n_lines = _play_leaf(rows, background, slot, n_players, weights, shares)
                    outputs = sums[nodes.first_output[tree] :]
                    _pay(rows, slot, players[:n_players], shares[:n_lines], nodes.value[node], outputs)
                slot -= 1
                continue

            if n_leaves[node] >= PRUNE_LEAVES and n_players >= PRUNE_PLAYERS:
                _prune(background, rows, slot, n_players)
                _prune(rows, background, slot, n_players)
                if rows.n_alive[slot] == 0:
                    slot -= 1
                    continue

            player, position = owner[nodes.column[node]], 0
            while position < n_players and players[position] != player:
                position += 1
            if position == MOST_PLAYERS:
                return False
            players[position] = player
            n_players += position == n_players

            # The smaller child goes first, so the stack is never deeper than log2 of the number of leaves.
            left, right = nodes.left[node], nodes.right[node]
            left_on_top = n_leaves[left] <= n_leaves[right]
            for points in (rows, background):
                _split(points, slot, nodes, node, ONE << np.uint64(position), left_on_top)
            stack.node[slot], stack.node[slot + 1] = (right, left) if left_on_top else (left, right)
            stack.n_players[slot] = stack.n_players[slot + 1] = n_players
            for position in range(n_players):
                stack.players[slot + 1, position] = players[position]
            slot += 1
    return True


@cache
def _weights() -> np.ndarray:
    """At [a, b], the share of orders in which a given one of a players is their last, and precedes b others."""
    sizes = range(MOST_PLAYERS + 1)
    return np.array([[1 / (a * comb(a + b, a)) if a else 0 for b in sizes] for a in sizes])


def _centred(nodes: Nodes) -> Nodes:
    """Take each tree's median leaf from its values. That changes no answer, and half of all pure leaves become zero."""
    value = nodes.value.copy()
    for start, stop in pairwise(nodes.tree_bounds):
        leaves = value[start:stop][nodes.column[start:stop] < 0]
        value[start:stop] -= leaves[np.argsort(leaves[:, 0])[len(leaves) // 2]]
    return nodes._replace(value=value)


def tree_shapley(
    ensemble: Ensemble, rows: np.ndarray, background: np.ndarray, *, owner: np.ndarray, n_features: int
) -> np.ndarray:
    """Return the Shapley values of `rows` against all of `background`, as (rows, n_features, outputs).

    Both come from `ensemble.matrix`. `owner[column]` is the player that a column belongs to. A path on which a row
    could meet more than 64 distinct players is refused; depth itself has no limit.
    """
    check_width(rows, ensemble.n_columns)
    check_width(background, ensemble.n_columns)
    owner = np.array(owner, dtype=np.int64)
    if owner.shape != (ensemble.n_columns,) or owner.min() < 0 or owner.max() >= n_features:
        raise UsageError(f"owner must give each of the {ensemble.n_columns} columns a player below {n_features}.")
    if not len(background):
        raise UsageError("The background has no rows. Give at least one.")

    nodes = _centred(ensemble.nodes)
    n_leaves = np.zeros_like(nodes.column)
    _count_leaves(nodes, np.zeros_like(nodes.column), n_leaves)
    n_slots = int(n_leaves.max()).bit_length() + 1
    stack = Stack(
        node=np.zeros(n_slots, dtype=np.int64),
        n_players=np.zeros(n_slots, dtype=np.int64),
        players=np.zeros((n_slots, MOST_PLAYERS), dtype=np.uint64),
    )
    values = np.zeros((len(rows), n_features, len(ensemble.base)))
    for first_row in range(0, len(rows), MOST_ROWS):
        batch = rows[first_row : first_row + MOST_ROWS]
        row_points, shares = _points(batch, n_slots), np.zeros((len(batch), MOST_PLAYERS))
        sums = np.zeros((len(ensemble.base), len(batch), n_features))
        for first in range(0, len(background), MOST_BACKGROUND):
            others = _points(background[first : first + MOST_BACKGROUND], n_slots)
            if not _walk(nodes, n_leaves, owner.astype(np.uint64), row_points, others, stack, _weights(), shares, sums):
                raise NotApplicableError(
                    f"A path in these trees tests more than {MOST_PLAYERS} distinct features, which is too many for "
                    f"exact Shapley values. Sample them instead, or fit trees with max_depth={MOST_PLAYERS} or less."
                )
        values[first_row : first_row + MOST_ROWS] = sums.transpose(1, 2, 0) / len(background)
    return values
