"""Runs trials here or on a Ray cluster, keeping each answer so that an interrupted sweep resumes."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import joblib
from rich.console import Console
from rich.progress import track

import lsne_bench
import lsne_edge
from lsne_bench.job import Job
from lsne_edge.errors import InputError
from lsne_edge.vision.cards import SHIPPED

Item = TypeVar("Item")
Trial = dict[str, Any]


def progress(items: Iterable[Item], what: str, total: int) -> Iterable[Item]:
    return track(items, what, total=total, console=Console(stderr=True), disable=not total)


def grid(**axes: Iterable[Any]) -> list[Trial]:
    """Every combination, the last axis changing fastest."""
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def sweep(
    job: Job, function: Callable[..., Any], shared: Any, trials: Sequence[Trial], *, gpu: bool = False
) -> list[Any]:
    """`function(shared, **trial)` for each trial, in order.

    The function is a module-level one that draws all randomness from its arguments (give each trial a
    seed) and answers with what JSON can hold. A kept answer is reused only for the same trial, data,
    code and shipped models. With `gpu`, a trial on a cluster that has GPUs takes one.
    """
    sources = sorted(SHIPPED.glob("*.*"))
    for package in (lsne_edge, lsne_bench):
        sources += sorted(Path(package.__path__[0]).rglob("*.py"))
    context = joblib.hash([function.__name__, shared, [source.read_bytes() for source in sources]])
    folder = job.out / "trials"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{joblib.hash([context, repr(trial)])}.json" for trial in trials]
    todo = {path: trial for path, trial in zip(paths, trials, strict=True) if not path.exists()}
    answers: Iterator[tuple[Path, Any]]
    if job.ray and todo:
        answers = _on_ray(job.ray, function, shared, todo, gpu)
    else:
        answers = ((path, function(shared, **trial)) for path, trial in todo.items())
    for path, answer in progress(answers, f"{job.name}: {len(todo)} trials", len(todo)):
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(answer, default=lambda array: array.tolist()))
        partial.replace(path)
    return [json.loads(path.read_text()) for path in paths]


def _on_ray(
    address: str, function: Callable[..., Any], shared: Any, todo: dict[Path, Trial], gpu: bool
) -> Iterator[tuple[Path, Any]]:
    import ray

    try:
        ray.init(address, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"No Ray cluster answers at {address}: {error}") from error
    try:
        remote = ray.remote(num_gpus=int(gpu and "GPU" in ray.cluster_resources()))(function)
        stored = ray.put(shared)
        running = {remote.remote(stored, **trial): path for path, trial in todo.items()}
        while running:
            (done,), _ = ray.wait(list(running))
            yield running.pop(done), ray.get(done)
    finally:
        ray.shutdown()
