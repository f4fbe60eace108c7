"""Chooses what Dutt's paper leaves out, on a held-out fifth of the training images."""

from dataclasses import dataclass

import numpy as np

from lsne_bench.job import Job
from lsne_bench.papers import cifar_tasks
from lsne_bench.papers.cifar_tasks import accuracy, find_sets, make_tasks, report
from lsne_bench.papers.convnet import OPEN_BIAS, RATE_WIDTH, Task, from_scratch
from lsne_bench.papers.device import device
from lsne_bench.result import Result, Table
from lsne_bench.sweep import grid, sweep
from lsne_edge.errors import InputError

CHOICES = [
    *grid(rate=[1e-3, 2e-3, 4e-3], dropout=[0.1, 0.3], bias=[OPEN_BIAS]),
    {"rate": 2e-3, "dropout": 0.1, "bias": 0.0},
]


@dataclass(frozen=True)
class Scale:
    width: int = RATE_WIDTH
    epochs: int = cifar_tasks.EPOCHS
    seeds: int = 1


CPU, QUICK = Scale(48, cifar_tasks.CPU_EPOCHS), Scale(8, 1)


def run(job: Job) -> Result:
    scale = job.scale(Scale() if device().type == "cuda" else CPU, QUICK)
    sets = find_sets(job, ["CIFAR-100"])
    whole = next(iter(make_tasks(sets).values()))
    kept = np.isin(np.arange(len(whole.train)), whole.balanced(len(whole.train) * 4 // 5, seed=0))
    if kept.all():
        raise InputError(f"{sets[0].name} has too few training photos to hold some out for validation.")
    task = Task(whole.train[kept], whole.train_labels[kept], whole.train[~kept], whole.train_labels[~kept])
    seeds = grid(task=["held out"], width=[scale.width], epochs=[scale.epochs], seed=range(scale.seeds))
    trials = [choice | seed for choice in CHOICES for seed in seeds]
    runs = sweep(job, from_scratch, {"held out": task}, trials, gpu=True)
    each = iter(runs)
    rows = []
    for choice in CHOICES:
        same = [next(each) for _ in seeds]
        rows.append([*choice.values(), accuracy(same, task), max(one["dead"] for one in same)])
    columns = ["Rate", "Dropout", "Last bias", "Validation accuracy (%)", "Dead classes"]
    return report(sets, scale, Scale(), runs, tables=[Table("Settings", columns, rows)])
