"""`evaluate`: how well the memory does on the user's own photos."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lsne_edge.cli import options
from lsne_edge.cli.outputs import PICTURES, check_output, write_picture
from lsne_edge.cli.terminal import counted, say, say_json, say_table, tell

if TYPE_CHECKING:
    from lsne_edge.evaluation import Evaluation


def evaluate(
    folder: Annotated[Path, Argument(metavar="DIR", help="One subfolder of photos per class.")],
    json: options.Json = False,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Write the confusion plot (.png or .jpg).")
    ] = None,
    worst: Annotated[Path | None, Option(metavar="FILE", help="Write a sheet of the worst photos.")] = None,
    strictness: options.Strictness = 0.5,
    resolution: options.Resolution = None,
    memory: options.Memory = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Measure accuracy and confusions on your own photos."""
    from lsne_edge.charts import confusion_plot, worst_photos

    pictures = [(path, draw) for path, draw in ((plot, confusion_plot), (worst, worst_photos)) if path]
    for path, _ in pictures:
        check_output(path, PICTURES, memory, [folder])
    robot = options.open_recognizer(
        memory, provider=provider, precision=precision, resolution=resolution, strictness=strictness
    )
    evaluation = robot.evaluate(folder)
    if json:
        say_json(asdict(evaluation))
    else:
        _say_evaluation(evaluation)
    for path, draw in pictures:
        write_picture(path, draw(evaluation))
        tell(f"Wrote {path}.")


def _say_evaluation(evaluation: Evaluation) -> None:
    rows: list[tuple[object, ...]] = [("CLASS", "PHOTOS", "RIGHT", "UNKNOWN", "MISTAKEN FOR")]
    for score in evaluation.classes:
        mistaken = ", ".join(f"{label} ({count})" for label, count in list(score.mistaken_for.items())[:3])
        name = score.label if score.known else f"{score.label} (not taught)"
        rows.append((name, score.photos, f"{score.accuracy:.0%}", score.unknown, mistaken))
    say_table(rows)
    say("")
    if evaluation.accuracy is not None:
        say(
            f"Accuracy: {evaluation.accuracy:.1%} of {counted(evaluation.photos, 'photo')}, "
            f"{evaluation.mean_class_accuracy:.1%} per class, "
            f"{evaluation.nearest_accuracy:.1%} by the nearest class."
        )
    if evaluation.strangers_named is not None:
        say(f"Photos of things not taught that got a name: {evaluation.strangers_named:.1%}.")
    if evaluation.worst:
        say("Worst photos:")
    for mistake in evaluation.worst:
        say(f"  {mistake.source}: {mistake.answer or 'unknown'} ({mistake.score:.0%}), not {mistake.label}")
