"""Options that several commands share, and the recogniser that they choose."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lsne_edge.limits import RESOLUTIONS
from lsne_edge.paths import memory_path

if TYPE_CHECKING:
    from lsne_edge import Recognizer
    from lsne_edge.daemon.client import Client

Memory = Annotated[
    Path | None,
    Option(
        metavar="FILE", readable=False, help="The memory. Default: LSNE_MEMORY, the service's, or your own."
    ),
]
Model = Annotated[
    str | None,
    Option(metavar="NAME", help="The extractor of a new memory: dinov2-small, mobilenetv3 or an ONNX file."),
]
Weights = Annotated[
    Path | None, Option(metavar="FILE", help="The extractor's weights, instead of a download.")
]
Provider = Annotated[str, Option(metavar="NAME", help="auto, tensorrt, cuda or cpu.")]
Precision = Annotated[str, Option(metavar="NAME", help="auto, fp32, fp16 (GPU) or int8 (CPU).")]
Resolution = Annotated[
    int | None,
    Option(
        min=RESOLUTIONS[0],
        max=RESOLUTIONS[-1],
        metavar="PX",
        help="Higher finds smaller objects, more slowly. Default: 224, or 448 on a GPU.",
    ),
]
Strictness = Annotated[
    float,
    Option(min=0.01, max=0.99, metavar="SCORE", help="Higher gives fewer false alarms and more misses."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def open_recognizer(memory: Path | None, **settings: Any) -> Recognizer:
    from lsne_edge import Recognizer

    return Recognizer.open(memory, **settings)


def running_daemon(memory: Path | None) -> Client | None:
    from lsne_edge.daemon.client import connect

    return connect(memory_path(memory))


def open_for_editing(memory: Path | None, **settings: Any) -> Recognizer | Client:
    """The daemon that serves this memory, whose model is already loaded, or else a recogniser of our own."""
    return running_daemon(memory) or open_recognizer(memory, **settings)
