"""`capture`: teach a class from a camera, a clip or photos."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lsne_edge.cli import options
from lsne_edge.cli.outputs import PICTURES, check_output, write_picture
from lsne_edge.cli.terminal import counted, guiding, say, tell
from lsne_edge.errors import InputError
from lsne_edge.labels import clean_label, require_label
from lsne_edge.limits import MAX_TEACH_FRAMES
from lsne_edge.results import Report

if TYPE_CHECKING:
    from lsne_edge.daemon.client import Client


def capture(
    label: Annotated[str, Option(metavar="NAME", help="The class to teach, or to add views to.")],
    source: Annotated[
        str | None,
        Option(metavar="S", help="A camera, stream, clip, image or folder. Default: the first camera."),
    ] = None,
    scene: Annotated[str | None, Option(metavar="S", help="The same place without the object.")] = None,
    frames: Annotated[
        int | None,
        Option(
            min=1, max=MAX_TEACH_FRAMES, metavar="N", help="How many to pick. Default: 8, or every photo."
        ),
    ] = None,
    parent: Annotated[
        str | None, Option(metavar="NAME", help="The coarser class that this one splits.")
    ] = None,
    sheet: Annotated[
        Path | None, Option(metavar="FILE", help="Write a contact sheet of what was taken for the object.")
    ] = None,
    memory: options.Memory = None,
    model: options.Model = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Teach a class, or add views to one."""
    label = clean_label(label)
    if sheet:
        check_output(sheet, PICTURES, memory, [source, scene])
    daemon = options.running_daemon(memory)
    robot = options.open_recognizer(memory, model=model, provider=provider, precision=precision)
    if parent is not None:
        require_label(parent, [entry.label for entry in robot.classes()])

    if daemon and _uses_its_camera(daemon, source):
        if scene is not None:
            raise InputError("The daemon records the empty scene with its own camera. Leave out --scene.")
        with guiding() as guide:
            report = daemon.capture(label, count=frames, parent=parent, guide=guide)
    else:
        from lsne_edge.sources.lesson import gather

        with guiding() as guide:
            shown, empty = gather(
                source, [] if scene is None else scene, count=frames, guide=guide, at_least=robot.decode_side
            )
        if not daemon:
            robot.extractor  # noqa: B018  (loads while the photos are decoded)
        report = (daemon or robot).teach(label, shown, scene=empty, parent=parent)

    _say_report(report)
    if sheet:
        from lsne_edge.drawing import contact_sheet

        write_picture(sheet, contact_sheet(report.cutouts))
        tell(f"Wrote {sheet}.")


def _uses_its_camera(daemon: Client, source: str | None) -> bool:
    """A camera can be opened only once, so naming the daemon's own is the same as naming none."""
    if source is None:
        return daemon.has_camera()
    held = daemon.status()["source"] or ""
    if held.startswith("/dev/"):
        return Path(f"/dev/video{source}" if source.isdigit() else source).resolve() == Path(held).resolve()
    return held.startswith("csi://") and source == held


def _say_report(report: Report) -> None:
    frames = counted(report.frames, "frame")
    if report.total_frames > report.frames:
        say(f"Added {frames} to {report.label}, which now has {report.total_frames}.")
    else:
        say(f"Taught {report.label} from {frames}.")
    say(f"Learned as: {report.learned_as}")
    say(f"Most confusable with: {report.confusable or 'no other class'}")
    say(f"More views would help: {'yes' if report.more_views_would_help else 'no'}")
    if report.advice:
        say(report.advice)
