"""Where PyTorch trains, and how its steps are repeated there."""

from collections.abc import Callable

import torch

WARM_UP = 3


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def repeat(step: Callable[..., None], *schedules: torch.Tensor) -> None:
    """Calls `step` with each row of the schedules, which lie on the device.

    These networks are so small that a GPU would mostly wait for Python. So there the step is recorded as
    a CUDA graph and replayed; it must keep its shapes and never read a value back.
    """
    at = torch.zeros(1, dtype=torch.long, device=device())

    def advance() -> None:
        step(*(schedule.index_select(0, at)[0] for schedule in schedules))
        at.add_(1)

    count = len(schedules[0])
    if not at.is_cuda or count <= WARM_UP:
        for _ in range(count):
            advance()
        return
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(WARM_UP):
            advance()
    with torch.cuda.graph(graph, stream=stream):
        advance()
    for _ in range(count - WARM_UP):
        graph.replay()
    torch.cuda.synchronize()
