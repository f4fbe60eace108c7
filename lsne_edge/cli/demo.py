"""`demo`: the whole product on a simulated camera, in a memory that is thrown away."""

from __future__ import annotations

import tempfile
import time
from pathlib import Path
from typing import Annotated

from typer import Option

from lsne_edge.cli import options
from lsne_edge.cli.outputs import PICTURES, check_output, write_picture
from lsne_edge.cli.terminal import say, tell

_LESSONS = {"mug": "kitchen", "duck": "office", "ball": "workshop", "cactus": "kitchen"}
# A room, and what stands in it: name, x, y, size, turn.
_TRIALS: list[tuple[str, list[tuple[str, float, float, float, float]]]] = [
    ("lounge", [("mug", 0.27, 0.66, 0.45, 200), ("duck", 0.74, 0.64, 0.48, 215)]),
    ("office", [("cactus", 0.25, 0.58, 0.62, 10), ("ball", 0.72, 0.7, 0.42, 70)]),
    (
        "workshop",
        [("mug", 0.17, 0.72, 0.38, 170), ("cone", 0.5, 0.6, 0.5, 30), ("mug", 0.83, 0.72, 0.38, 20)],
    ),
    ("kitchen", [("box", 0.5, 0.62, 0.55, 30)]),
]


def demo(
    out: Annotated[Path, Option(metavar="FILE", readable=False, help="Where to write the picture.")] = Path(
        "demo.jpg"
    ),
    weights: options.Weights = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Teach and recognise objects in a simulated scene. Needs no camera."""
    check_output(out, PICTURES, None)
    from lsne_edge.drawing import annotate, contact_sheet
    from lsne_edge.simulation import Placed, empty_frames, render, turning_frames

    with tempfile.TemporaryDirectory() as folder:
        robot = options.open_recognizer(
            Path(folder, "demo.npz"), weights=weights, provider=provider, precision=precision
        )
        tell(f"Running {robot.card.name} on {robot.extractor.provider} in {robot.extractor.precision}.")
        for name, room in _LESSONS.items():
            frames, scene = turning_frames(name, room), empty_frames(room)
            began = time.perf_counter()
            report = robot.teach(name, frames, scene=scene)
            seconds = time.perf_counter() - began
            say(f"Taught {name} in the {room} from {report.frames} frames, in {seconds:.1f} s.")
        pictures = []
        for room, things in _TRIALS:
            frame, _ = render(room, [Placed(*thing) for thing in things])
            prediction = robot.predict(frame)
            shown = ", ".join(name if name in _LESSONS else f"{name} (never taught)" for name, *_ in things)
            seen = ", ".join(f"{found.label} {found.score:.0%}" for found in prediction.objects)
            say(f"Shown {shown} in the {room}; saw {seen or prediction.label or 'nothing'}.")
            pictures.append(annotate(frame, prediction))
    write_picture(out, contact_sheet(pictures, columns=2, tile=(640, 480)))
    say(f"Wrote {out}. To teach something of your own: lsne-edge capture --label NAME")
