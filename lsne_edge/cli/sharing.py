"""`export` and `import`: what one robot learned, for other robots and other programs."""

from __future__ import annotations

from enum import Enum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lsne_edge.cli import options
from lsne_edge.cli.outputs import check_output
from lsne_edge.cli.terminal import counted, say
from lsne_edge.errors import ClashError


class Clash(Enum):
    REFUSE = "refuse"
    SKIP = "skip"
    REPLACE = "replace"
    MERGE = "merge"


def export_classes(
    out: Annotated[Path, Argument(metavar="OUT.npz", readable=False)],
    labels: Annotated[
        list[str] | None, Argument(metavar="LABEL", help="Default: every taught class.")
    ] = None,
    memory: options.Memory = None,
) -> None:
    """Write taught classes to a pack that holds no pixels."""
    check_output(out, [".npz"], memory)
    written = options.open_recognizer(memory).export_classes(out, labels or ())
    say(f"Wrote {counted(len(written), 'class')} to {out}: {', '.join(written)}")


def export_onnx(
    out: Annotated[Path, Argument(metavar="OUT.onnx", readable=False)],
    masked_crops: Annotated[
        bool, Option("--masked-crops", help="You will supply crops with the background painted grey.")
    ] = False,
    strictness: options.Strictness = 0.5,
    memory: options.Memory = None,
) -> None:
    """Write the expanded network as one file for bare ONNX Runtime."""
    robot = options.open_recognizer(memory, strictness=strictness)
    check_output(out, [".onnx"], memory, [robot.card.file])
    robot.export_onnx(out, masked_crops=masked_crops)
    say(f"Wrote a network of {counted(len(robot.classes()), 'class')} to {out}.")


def import_classes(
    file: Annotated[Path, Argument(metavar="FILE", help="A pack written by `export classes`.")],
    on_clash: Annotated[Clash, Option(help="What to do when a name is taken.")] = Clash.REFUSE,
    memory: options.Memory = None,
    model: options.Model = None,
) -> None:
    """Add classes that another robot learned."""
    try:
        added = options.open_for_editing(memory, model=model).import_classes(file, on_clash=on_clash.value)
    except ClashError as error:
        raise ClashError(f"{error} The option is --on-clash.") from error
    say(f"Imported {counted(len(added), 'class')}" + (f": {', '.join(added)}" if added else "."))
