"""Dutt, Figure 2: does the width at which accuracy levels off depend on the number of classes?"""

from dataclasses import dataclass

from lsne_bench.job import Job
from lsne_bench.papers import cifar_tasks
from lsne_bench.papers.cifar_tasks import accuracy, find_sets, make_tasks, report
from lsne_bench.papers.convnet import from_scratch
from lsne_bench.papers.device import device
from lsne_bench.result import Curves, Result, Table
from lsne_bench.sweep import grid, sweep


@dataclass(frozen=True)
class Scale:
    widths: tuple[int, ...] = cifar_tasks.WIDTHS
    epochs: int = cifar_tasks.EPOCHS
    seeds: int = 1


CPU, QUICK = Scale(cifar_tasks.CPU_WIDTHS, cifar_tasks.CPU_EPOCHS), Scale((4, 8, 12), 2)


def run(job: Job) -> Result:
    scale = job.scale(Scale() if device().type == "cuda" else CPU, QUICK)
    sets = find_sets(job, ["CIFAR-10", "CIFAR-100"])
    tasks = make_tasks(sets)
    trials = grid(task=tasks, width=scale.widths, epochs=[scale.epochs], seed=range(scale.seeds))
    runs = sweep(job, from_scratch, tasks, trials, gpu=True)
    each = iter(runs)
    lines = {
        name: [accuracy([next(each) for _ in range(scale.seeds)], task) for _ in scale.widths]
        for name, task in tasks.items()
    }
    levels = []
    for name, points in lines.items():
        best = max(point.mean for point in points)
        level = next(width for width, p in zip(scale.widths, points, strict=True) if p.mean >= best - 1)
        levels.append([name, tasks[name].classes, best, level])
    columns = ["Task", "Classes", "Best accuracy (%)", "Narrowest width within 1 point of it"]
    curves = Curves("Figure 2", "Width N", "test accuracy (%)", scale.widths, lines, log_x=True)
    tables = [Table("Where accuracy levels off", columns, levels)]
    return report(sets, scale, Scale(), runs, plots={"width": [curves]}, tables=tables)
