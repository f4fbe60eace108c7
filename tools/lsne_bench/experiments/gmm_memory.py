"""Gen-LSNE, Table 1: both layers trained on samples from GMMs, against the full training data."""

from dataclasses import dataclass

import numpy as np

from lsne_bench.job import Job
from lsne_bench.papers import benchmark
from lsne_bench.papers.benchmark import Benchmark, Embedded, logits
from lsne_bench.papers.layers import fine_tune
from lsne_bench.result import Result, Table, estimate
from lsne_bench.sweep import grid, sweep
from lsne_edge.learning.gmm import fit_mixture


@dataclass(frozen=True)
class Scale(benchmark.Scale):
    mixtures: tuple[int, ...] = (1, 10, 20, 40, 60)
    samples: int = 4000  # drawn from each class's GMM


QUICK = Scale(partitions=2, photos=4, width=64, steps=100, mixtures=(1, 2), samples=100)


def accuracy(data: Embedded, classes: list[int], mixtures: int | None, samples: int, steps: int) -> float:
    train, rng = [data.train[k] for k in classes], np.random.default_rng(0)
    if mixtures:
        train = [fit_mixture(x, mixtures).sample(samples, rng) for x in train]
    layers = fine_tune(train, data.first, steps, seed=0)
    right = [np.mean(logits(layers, data.test[k]).argmax(axis=1) == row) for row, k in enumerate(classes)]
    return 100 * float(np.mean(right))


def run(job: Job) -> Result:
    one_domain = job.name == "gmm-domain"
    bench = Benchmark(job, job.scale(Scale(), QUICK), one_domain)
    scale = bench.scale
    if one_domain:
        second, third = bench.partition(2)[0], bench.partition(3)[0]
        groups = {"Scenario 3 base": third.base, "Scenario 2 novel": second.novel}
        groups["Scenario 2 base"] = second.base
    else:
        groups = {f"Group {n} base": one.base for n, one in enumerate(bench.partition(1), 1)}
    mixtures = [None, *scale.mixtures]
    trials = grid(classes=groups.values(), mixtures=mixtures, samples=[scale.samples], steps=[scale.steps])
    found = np.reshape(sweep(job, accuracy, bench.embedded, trials, gpu=True), (len(groups), -1))
    rows = [[name, *row] for name, row in zip(groups, found.tolist(), strict=True)]
    rows.append(["Points lost", "", *map(estimate, (found[:, :1] - found[:, 1:]).T)])
    tables = [
        Table("Table 1: test accuracy (%)", ["Mixtures", "Full data", *map(str, scale.mixtures)], rows),
        Table("Groups", ["Group", "Classes"], [[name, bench.names(one)] for name, one in groups.items()]),
    ]
    assumptions = [
        f"{scale.samples:,} samples are drawn from each GMM. Both kinds of training start from the same "
        "weights and follow Appendix A. A class with no more photos than mixtures is kept as it is."
    ]
    return bench.report(Scale(), tables, assumptions)
