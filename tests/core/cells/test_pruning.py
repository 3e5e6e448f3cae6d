"""Pruning a tree and arranging labels along it, against literal versions with sets."""

import numpy as np
import pytest
from cells import leaves_under, random_tree

from sc_topo.core.cells.matching import Overlaps, arrange
from sc_topo.core.cells.pruning import keep_leaves
from sc_topo.core.cells.tree import node_sums


@pytest.mark.parametrize("seed", range(20))
def test_pruning_keeps_exactly_the_clades_that_are_left(seed):
    rng, children = np.random.default_rng(seed), random_tree(15, seed)
    kept = rng.random(15) < rng.random()
    kept[seed % 15] = True
    smaller, nodes, image = keep_leaves(children, kept)
    old = [{leaf for leaf in each if kept[leaf]} for each in leaves_under(children)]
    new = [set(nodes[each]) for each in leaves_under(smaller)]
    assert [old[node] for node in nodes] == new
    assert list(image) == [new.index(each) if each else -1 for each in old]
    assert list(nodes) == [old.index(each) for each in new]


@pytest.mark.parametrize("seed", range(20))
def test_labels_part_where_their_majorities_do(seed):
    rng, children = np.random.default_rng(seed), random_tree(12, seed)
    table = rng.integers(1, 50, (6, 12)) * (rng.random((6, 12)) < 0.25)
    table[range(6), rng.integers(12, size=6)] += 1
    table[0] += 1
    under, sizes = leaves_under(children), node_sums(children, table.sum(axis=0))
    found = arrange(children, sizes, Overlaps(*np.nonzero(table), table[table > 0]))

    walks = []
    for row in table:
        walks.append([22])
        while walks[-1][-1] >= 12:
            walks[-1].append(max(children[walks[-1][-1] - 12], key=lambda n: row[under[n]].sum()))

    def jaccard(labels, node):
        shared = table[labels][:, under[node]].sum()
        return shared / (table[labels].sum() + sizes[node] - shared)

    for place, labels in enumerate(leaves_under(found.children)):
        node = found.nodes[place]
        assert found.sizes[place] == table[labels].sum()
        if place < 6:
            assert jaccard(labels, node) == max(jaccard(labels, n) for n in walks[place])
        else:
            assert node == min(set.intersection(*(set(walks[label]) for label in labels)))
        if place < 6 or node >= 12:
            assert found.jaccard[place] == pytest.approx(jaccard(labels, node))
