"""`base fit` and `base adopt`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lsne_edge.cli import options
from lsne_edge.cli.terminal import counted, say

Colours = tuple[float, float, float]


def fit(
    folder: Annotated[Path, Argument(metavar="DIR", help="One subfolder of images per class.")],
    hidden: Annotated[int, Option(min=0, metavar="WIDTH", help="Train a ReLU hidden layer this wide.")] = 0,
    inner: Annotated[
        int, Option(min=0, metavar="N", help="Features that teaching may add to that layer.")
    ] = 0,
    memory: options.Memory = None,
    model: options.Model = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Train base classes from a folder per class. Taught classes are kept."""
    robot = options.open_recognizer(memory, model=model, provider=provider, precision=precision)
    robot.fit_base(folder, hidden=hidden, inner=inner)
    base = [entry for entry in robot.classes() if entry.kind == "base"]
    images = sum(entry.frames for entry in base)
    say(f"Fitted {counted(len(base), 'base class')} from {counted(images, 'image')} into {robot.path}.")


def adopt(
    classifier: Annotated[Path, Argument(metavar="MODEL.onnx")],
    labels: Annotated[
        Path, Option(metavar="FILE", help="One class name a line, in the order of the outputs.")
    ],
    data: Annotated[Path, Option(metavar="DIR", help="Sample images, in a folder per class or unlabelled.")],
    size: Annotated[
        int | None, Option(min=1, metavar="PX", help="Input side, if the model leaves it open.")
    ] = None,
    crop: Annotated[
        float | None, Option(metavar="SHARE", help="Central share of the short side to keep.")
    ] = None,
    mean: Annotated[
        Colours | None, Option(metavar="R G B", help="Of pixels from 0 to 1. Default: ImageNet's.")
    ] = None,
    std: Annotated[Colours | None, Option(metavar="R G B", help="Likewise.")] = None,
    bgr: Annotated[bool, Option("--bgr", help="The model takes blue first.")] = False,
    memory: options.Memory = None,
) -> None:
    """Start a new memory with your own trained classifier as its base."""
    from lsne_edge import Recognizer

    given = {"size": size, "crop": crop, "mean": mean, "std": std, "bgr": bgr}
    preprocessing = {name: value for name, value in given.items() if value is not None}
    robot = Recognizer.adopt(memory, classifier, labels, data, **preprocessing)
    say(f"Adopted {counted(len(robot.classes()), 'base class')} into {robot.path}.")
