"""Dutt, section 2.2: is a coarse model a good start for a fine one? The paper asks, and has no result."""

from dataclasses import dataclass, replace

from lsne_bench.job import Job
from lsne_bench.papers import cifar_tasks
from lsne_bench.papers.cifar_tasks import accuracy, find_sets, make_tasks, report
from lsne_bench.papers.convnet import from_coarse
from lsne_bench.papers.device import device
from lsne_bench.result import Curves, Result, Table
from lsne_bench.sweep import grid, sweep

SHARES = [0.125, 0.25, 0.5, 1.0]  # of the coarse model's epochs; each is a whole schedule of its own


@dataclass(frozen=True)
class Scale:
    width: int = 96
    epochs: int = cifar_tasks.EPOCHS
    seeds: int = 3


CPU, QUICK = Scale(48, cifar_tasks.CPU_EPOCHS), Scale(8, 1, 2)


def run(job: Job) -> Result:
    scale = job.scale(Scale() if device().type == "cuda" else CPU, QUICK)
    (data,) = find_sets(job, ["CIFAR-100"])
    if not data.coarse:
        pairs = {name: str(index // 2) for index, name in enumerate(data.classes)}
        data = replace(data, name=f"{data.name} (superclasses made by pairing in name order)", coarse=pairs)
    fine, coarse = make_tasks([data]).values()
    trials = grid(width=[scale.width], epochs=[scale.epochs], shares=[SHARES], seed=range(scale.seeds))
    seeds = sweep(job, from_coarse, (fine, coarse), trials, gpu=True)
    split, scratch = (
        [accuracy(runs, fine) for runs in zip(*(seed[start] for seed in seeds), strict=True)]
        for start in ("split", "scratch")
    )
    lines = {"From the coarse model": split, "From scratch": scratch[:-1]}
    epochs = [share * scale.epochs for share in SHARES]
    curves = Curves("Fine classes", "Epochs on fine labels", "test accuracy (%)", epochs, lines, log_x=True)
    rows = [
        [f"Coarse classes, {scale.epochs} epochs", accuracy([seed["coarse"] for seed in seeds], coarse)],
        [f"Fine classes, {scale.epochs} coarse and {scale.epochs} fine epochs", split[-1]],
        [f"Fine classes, {2 * scale.epochs} epochs from scratch", scratch[-1]],
    ]
    tables = [Table("At equal total cost", ["Model", "Test accuracy (%)"], rows)]
    runs = [one for seed in seeds for one in (seed["coarse"], *seed["split"], *seed["scratch"])]
    return report([data], scale, Scale(), runs, plots={"coarse-to-fine": [curves]}, tables=tables)
