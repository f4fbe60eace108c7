"""`predict`: one line for each frame."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lsne_edge.cli import options
from lsne_edge.cli.terminal import say, say_json, tell
from lsne_edge.errors import InputError, SourceError
from lsne_edge.results import Prediction
from lsne_edge.sources import open_source


def predict(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE", help="Images, folders, clips, cameras or streams.")
    ],
    json: options.Json = False,
    annotate: Annotated[
        Path | None, Option(metavar="PATH", help="Draw the results into a folder, or one .jpg, .png or .mp4.")
    ] = None,
    strictness: options.Strictness = 0.5,
    resolution: options.Resolution = None,
    memory: options.Memory = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Recognise what each frame shows. A camera runs until Ctrl-C."""
    robot = options.open_recognizer(
        memory, provider=provider, precision=precision, resolution=resolution, strictness=strictness
    )
    annotator = None
    if annotate:
        from lsne_edge.cli.annotating import Annotator

        annotator = Annotator(annotate, sources, memory)
    if not robot.classes():
        tell(f"{robot.path} has no classes yet. Teach one with: lsne-edge capture --label NAME")
    failed = False
    for spec in sources:
        source = None
        try:
            with open_source(spec, at_least=robot.decode_side) as source, ExitStack() as stack:
                if annotator:
                    stack.callback(annotator.end_source)
                for frame in source:
                    prediction = robot.predict(frame)
                    if annotator:
                        annotator.add(source, frame, prediction)
                    if json:
                        say_json({"source": frame.source, "frame": frame.index, **asdict(prediction)})
                    else:
                        number = f" #{frame.index}" if source.fps else ""
                        say(f"{frame.source}{number}: {_describe(prediction)}")
        except (InputError, SourceError) as error:
            tell(f"Error: {error}")
            failed = True
        except KeyboardInterrupt:
            if not (source and source.live):
                raise
            break
    if failed:
        raise Exit(1)


def _describe(prediction: Prediction) -> str:
    if prediction.label is None:
        return "unknown" + (
            f" (nearest: {prediction.nearest} {prediction.score:.0%})" if prediction.nearest else ""
        )
    parts = [f"{found.label} {found.score:.0%} at {list(found.box)}" for found in prediction.objects]
    if prediction.label not in [found.label for found in prediction.objects]:
        parts.insert(0, f"{prediction.label} {prediction.score:.0%}")
    return ", ".join(parts)
