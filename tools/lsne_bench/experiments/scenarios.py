"""Gen-LSNE, sections 4.3 and 4.4: expanding the last layer, or both, in the three scenarios."""

from dataclasses import dataclass, replace

import numpy as np

from lsne_bench.job import Job
from lsne_bench.papers import benchmark
from lsne_bench.papers.benchmark import Benchmark
from lsne_bench.papers.methods import (
    ASSUMPTIONS,
    HARD,
    INNER,
    KNN,
    NCM,
    NO_DROPOUT,
    SOFT,
    Draw,
    run_partition,
)
from lsne_bench.papers.partitions import Partition
from lsne_bench.result import Curves, Estimate, Result, Table, estimate
from lsne_bench.sweep import sweep
from lsne_edge.arrays import Floats
from lsne_edge.errors import InputError
from lsne_edge.learning.expansion import PAPER
from lsne_edge.vision.augment import augment


@dataclass(frozen=True)
class Scale(benchmark.Scale):
    draws: int = 1  # trials in each partition
    shots: tuple[int, ...] = (1, 2, 3, 5, 7, 9, 11, 15)
    copies: int = 100
    updates: int = PAPER.steps


PRINTED = Table(
    "The table printed in the paper's Figure 5 (VGG-19, UT-Zappos50K, Scenario 3): test error (%)",
    ["Shots", *map(str, Scale.shots)],
    [
        [HARD, 38.52, 35.95, 33.2, 29.09, 27.47, 26.42, 26.71, 25.87],
        [HARD + INNER, 39.11, 36.45, 33.95, 28.89, 26.74, 25.62, 25.76, 24.99],
        [SOFT, 41.0, 38.49, 36.75, 31.26, 28.96, 27.58, 27.01, 25.78],
        [SOFT + INNER, 41.3, 38.43, 37.18, 31.53, 28.98, 27.39, 27.06, 25.57],
        [NCM, 41.61, 36.6, 32.74, 29.16, 28.02, 27.49, 27.57, 27.24],
        [KNN, 41.28, 40.37, 39.63, 39.96, 39.11, 37.31, 38.06, 36.42],
    ],
)


def run(job: Job) -> Result:
    deeper, scenario = job.name.startswith("deeper"), int(job.name[-1])
    paper = Scale(novel=5) if deeper else Scale(draws=5 if scenario == 1 else 1)
    quick = replace(paper, partitions=2, photos=4, width=64, steps=200, draws=1, shots=(1, 2), copies=1)
    bench = Benchmark(job, job.scale(paper, replace(quick, updates=30)), one_domain=scenario > 1)
    fewest = min(map(len, bench.embedded.train))
    scale = bench.scale = replace(bench.scale, shots=tuple(n for n in bench.scale.shots if n <= fewest))
    if not scale.shots:
        raise InputError(f"A class of {bench.data.name} has only {fewest} training photos. Set fewer shots.")
    partitions, variant = bench.partition(scenario), INNER if deeper else NO_DROPOUT
    draws = [
        [_draw(bench, partition, np.random.default_rng([index, n])) for n in range(scale.draws)]
        for index, partition in enumerate(partitions)
    ]
    common = {"shots": scale.shots, "variant": variant, "steps": scale.steps, "updates": scale.updates}
    trials = [{"partition": index, "classes": one.base, **common} for index, one in enumerate(partitions)]
    answers = sweep(job, run_partition, (bench.embedded, draws), trials, gpu=True)

    methods = [HARD, HARD + variant, SOFT, SOFT + variant, NCM, KNN]
    errors = {m: np.array([answer["errors"][m] for answer in answers]).mean(axis=1) for m in methods}
    parts = {"All": slice(None), "Base": slice(scale.base), "Novel": slice(scale.base, None)}
    panels = []
    for title, part in parts.items():
        lines = {method: _by_shots(errors[method][..., part]) for method in methods}
        panels.append(Curves(f"{title} classes", "Shots", "test error (%)", scale.shots, lines))
    alone = np.array([answer["alone"] for answer in answers])
    columns = ["Shots", *map(str, scale.shots)]
    leads = [[method, *_by_shots(errors[method] - errors[HARD])] for method in methods[1:]]
    drops = [[m, *_by_shots(errors[m][..., : scale.base] - alone[:, None, None])] for m in methods]
    named = [[bench.names(one.base), bench.names(one.novel)] for one in partitions]
    tables = [
        Table("Error on all classes above Gen-LSNE's, paired (points)", columns, leads),
        Table(f"Rise in base error from the base network's own {estimate(alone)}% (points)", columns, drops),
        *([PRINTED] if deeper and scenario == 3 else []),
        Table("Partitions", ["Base classes", "Novel classes"], named),
    ]
    intervals = "Intervals are over partitions, since the trials of one share a base network."
    return bench.report(paper, tables, [*ASSUMPTIONS, intervals], plots={job.name: panels})


def _draw(bench: Benchmark, partition: Partition, rng: np.random.Generator) -> Draw:
    scale, train = bench.scale, bench.data.train
    novel = rng.choice(partition.novel, scale.novel, replace=False).tolist()
    chosen = [rng.choice(np.flatnonzero(train.labels == k), max(scale.shots), replace=False) for k in novel]
    photos = [train.photos[index] for index in np.concatenate(chosen)]
    copies = bench.backbone.embed_views(
        photos,
        f"{scale.copies} augmented copies",
        lambda image, noise: [augment(image, noise) for _ in range(scale.copies)],
    )
    views = np.hstack([bench.backbone.embed(photos)[:, None], copies])
    return Draw(novel, np.split(views, len(novel)))


def _by_shots(errors: Floats) -> list[Estimate]:
    """(partitions, shots, classes) → for each number of shots, the mean over classes and partitions."""
    return [estimate(column) for column in errors.mean(axis=2).T]
