"""Timing that is fair to things compared side by side."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

SETTLE_SECONDS = 0.05  # for the worker threads of whatever ran before to stop spinning


def seconds(work: Callable[..., object], *arguments: Any) -> float:
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def side_by_side(
    works: Mapping[Any, tuple[Callable[[Any], object], Sequence[Any]]], rounds: int
) -> dict[Any, float]:
    """Milliseconds per item for each named function over its items: the mean of all rounds.

    The functions take turns in each round, so that a slow spell of the machine falls on all of them.
    A median could land on a slow round for one function and on a quick round for the next.
    """
    times: dict[Any, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, (work, items) in works.items():
            time.sleep(SETTLE_SECONDS)
            work(items[0])
            times[name].append(statistics.mean(seconds(work, item) for item in items))
    return {name: 1000 * statistics.mean(values) for name, values in times.items()}
