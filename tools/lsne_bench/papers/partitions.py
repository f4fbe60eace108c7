"""Which classes are base and which are novel (Gen-LSNE, section 4.1)."""

from collections import Counter
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from lsne_bench.datasets import Dataset
from lsne_edge.arrays import Floats
from lsne_edge.errors import LimitError

MOST_CANDIDATES = 200_000


class Partition(NamedTuple):
    base: list[int]
    novel: list[int]


def largest(data: Dataset, count: int, one_domain: bool) -> list[str]:
    """The classes with most training photos; for one domain, those of the largest superclasses first."""
    sizes = dict(zip(data.classes, np.bincount(data.train.labels), strict=True))
    coarse = data.coarse if one_domain and data.coarse else dict.fromkeys(data.classes, "")
    members = Counter(coarse.values())
    return sorted(sorted(data.classes, key=lambda c: (-members[coarse[c]], coarse[c], -sizes[c]))[:count])


def at_random(classes: int, base: int, novel: int, count: int) -> list[Partition]:
    """Scenario 1. Partitions share no class for as long as the classes last."""
    rng, partitions = np.random.default_rng(0), []
    left: list[int] = []
    for _ in range(count):
        if len(left) < base + novel:
            left = rng.permutation(classes).tolist()
        partitions.append(Partition(left[:base], left[base : base + novel]))
        left = left[base + novel :]
    return partitions


def by_confusion(confusion: Floats, scenario: int, base: int, novel: int, count: int) -> list[Partition]:
    """The `count` sets of novel classes that suit the scenario best, with ties broken at random.

    Scenario 2 wants novel classes that are confused with each other. Scenario 3 wants each of them
    confused with some base class, and not with each other.
    """
    if comb(len(confusion), novel) * comb(len(confusion) - novel, base) > MOST_CANDIDATES:
        raise LimitError(
            f"{base} base and {novel} novel classes have too many partitions to search. Set fewer."
        )
    alike = (confusion + confusion.T) * (1 - np.eye(len(confusion)))

    def suits(partition: Partition) -> float:
        among = alike[np.ix_(partition.novel, partition.novel)].mean()
        across = alike[np.ix_(partition.novel, partition.base)].max(axis=1).min()
        return float(among if scenario == 2 else across - among)

    rng, best = np.random.default_rng(0), []
    for new in combinations(range(len(alike)), novel):
        bases = rng.permutation(list(combinations([k for k in range(len(alike)) if k not in new], base)))
        best.append(max((Partition(old, list(new)) for old in bases.tolist()), key=suits))
    return sorted(best, key=suits, reverse=True)[:count]
