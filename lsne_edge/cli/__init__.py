"""The `lsne-edge` command. Each command parses, calls the recogniser and prints; heavy imports come late."""

import atexit
import gc
import os
import signal
import sys

import typer

from lsne_edge.cli import base, capture, demo, doctor, editing, evaluate, predict, serve, sharing, terminal
from lsne_edge.cli.options import Memory
from lsne_edge.errors import LsneError


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


app = _group("Show a robot an object for a few seconds and it knows it from then on. Start with `demo`.")


@app.callback()
def _before_any_command(memory: Memory = None) -> None:
    if memory is not None:
        os.environ["LSNE_MEMORY"] = str(memory)


app.command()(demo.demo)
app.command()(capture.capture)
app.command()(predict.predict)
app.command()(editing.classes)
app.command()(editing.correct)
app.command()(editing.forget)
app.command()(editing.rename)
app.command()(editing.undo)
app.command()(evaluate.evaluate)
app.command()(serve.serve)
app.command()(doctor.prepare)
app.command()(doctor.doctor)
app.command("import")(sharing.import_classes)

_export = _group("Write classes for another robot, or one stand-alone network.")
_export.command("classes")(sharing.export_classes)
_export.command("onnx")(sharing.export_onnx)
app.add_typer(_export, name="export")

_base = _group("Set the base classes, which teaching never changes.")
_base.command()(base.fit)
_base.command()(base.adopt)
app.add_typer(_base, name="base")


def main() -> None:
    terminal.set_up()
    atexit.register(gc.freeze)  # sweeping every library's objects on the way out is time for nothing
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # as Ctrl-C: release cameras, finish videos
    try:
        app(prog_name="lsne-edge")
    except LsneError as error:
        cause = str(error)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
    except ModuleNotFoundError as error:
        if error.name != "cv2":
            raise
        cause = "OpenCV is missing. In the project's folder run `make install`, or: pip install '.[cpu]'"
    terminal.tell(f"Error: {cause}")
    sys.exit(1)
