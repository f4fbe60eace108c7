"""Listing and editing the classes."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lsne_edge.cli import options
from lsne_edge.cli.terminal import say, say_json, say_table, tell
from lsne_edge.labels import clean_label

Label = Annotated[str, Argument(metavar="LABEL")]


def classes(json: options.Json = False, memory: options.Memory = None) -> None:
    """List the classes."""
    robot = options.open_recognizer(memory)
    entries = robot.classes()
    if json:
        say_json([{key: value for key, value in asdict(e).items() if value is not None} for e in entries])
    elif entries:
        columns = 4 if any(entry.parent for entry in entries) else 3
        rows = [(entry.label, entry.kind, entry.frames, entry.parent or "") for entry in entries]
        say_table([row[:columns] for row in [("LABEL", "KIND", "FRAMES", "PARENT"), *rows]])
    else:
        tell(f"{robot.path} has no classes yet. Teach one with: lsne-edge capture --label NAME")


def correct(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A picture on which the false alarm occurs.")],
    label: Annotated[str, Option("--not", metavar="LABEL", help="The class that it was mistaken for.")],
    box: Annotated[
        tuple[int, int, int, int] | None,
        Option(metavar="LEFT TOP RIGHT BOTTOM", help="Which box is wrong, when there are several."),
    ] = None,
    memory: options.Memory = None,
) -> None:
    """Correct a false alarm: "this is not a mug"."""
    options.open_for_editing(memory).correct(label, image, box=box)
    say(f"Noted that this is not {clean_label(label)}.")


def forget(label: Label, memory: options.Memory = None) -> None:
    """Remove a taught class."""
    options.open_for_editing(memory).forget(label)
    say(f"Forgot {clean_label(label)}.")


def rename(
    old: Annotated[str, Argument(metavar="OLD")],
    new: Annotated[str, Argument(metavar="NEW")],
    memory: options.Memory = None,
) -> None:
    """Give a class another name."""
    options.open_for_editing(memory).rename(old, new)
    say(f"Renamed {clean_label(old)} to {clean_label(new)}.")


def undo(memory: options.Memory = None) -> None:
    """Take back the last change."""
    say(f"Undid: {options.open_for_editing(memory).undo()}")
