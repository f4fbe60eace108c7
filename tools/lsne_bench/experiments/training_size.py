"""Dutt, Figure 3: does width help more when data is scarce?"""

from dataclasses import dataclass, replace

from lsne_bench.job import Job
from lsne_bench.papers import cifar_tasks
from lsne_bench.papers.cifar_tasks import accuracy, find_sets, make_tasks, report
from lsne_bench.papers.convnet import from_scratch
from lsne_bench.papers.device import device
from lsne_bench.result import Curves, Result, Table
from lsne_bench.sweep import grid, sweep


@dataclass(frozen=True)
class Scale:
    widths: tuple[int, ...] = cifar_tasks.WIDTHS[:-1]
    sizes: tuple[int, ...] = (10_000, 20_000, 40_000)
    epochs: int = cifar_tasks.EPOCHS
    seeds: int = 1


CPU = Scale(cifar_tasks.CPU_WIDTHS, (10_000, 40_000), cifar_tasks.CPU_EPOCHS)
QUICK = Scale((4, 8, 12), (10_000, 40_000), 1)


def run(job: Job) -> Result:
    scale = job.scale(Scale() if device().type == "cuda" else CPU, QUICK)
    sets = find_sets(job, ["CIFAR-100"])
    tasks = make_tasks(sets)
    available = len(sets[0].train.photos)
    if max(scale.sizes) > available:  # keep the sizes' proportions
        scale = replace(scale, sizes=tuple(max(1, n * available // max(scale.sizes)) for n in scale.sizes))
    trials = grid(
        task=tasks, size=scale.sizes, width=scale.widths, epochs=[scale.epochs], seed=range(scale.seeds)
    )
    runs = sweep(job, from_scratch, tasks, trials, gpu=True)
    each = iter(runs)
    panels, gains = [], []
    for name, task in tasks.items():
        lines = {}
        for size in scale.sizes:
            points = [accuracy([next(each) for _ in range(scale.seeds)], task) for _ in scale.widths]
            lines[f"{size:,} images"] = points
            gains.append([name, f"{size:,}", points[-1].mean - points[0].mean])
        panels.append(Curves(name, "Width N", "test accuracy (%)", scale.widths, lines, log_x=True))
    title = f"Gain from width {scale.widths[0]} to {scale.widths[-1]}"
    tables = [Table(title, ["Task", "Training images", "Points gained"], gains)]
    return report(sets, scale, Scale(), runs, plots={"training-size": panels}, tables=tables)
