"""The `lsne-bench` command."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lsne_bench.experiments import EXPERIMENTS
from lsne_bench.job import Job
from lsne_edge.errors import LsneError

INSTALL = 'In the lsne-edge folder, run: pip install ".[cpu,desktop]"'

app = typer.Typer(
    help="Reproduces the two papers behind lsne-edge and measures the product.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


@app.command("list")
def list_experiments() -> None:
    """Name the experiments."""
    for name, experiment in EXPERIMENTS.items():
        print(f"{name:<18}{experiment.summary}")


@app.command()
def run(
    name: Annotated[str, typer.Argument(help="An experiment from `lsne-bench list`.")],
    out: Annotated[Path, typer.Option(help="Folder for results. An interrupted run resumes from it.")],
    data: Annotated[Path | None, typer.Option(help="A data set, or any folder per class.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="A small run, on generated data if none.")] = False,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run trials on this cluster.")] = None,
    model: Annotated[str | None, typer.Option(help="The backbone: a shipped name or an ONNX file.")] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change the scale: epochs=10.")
    ] = None,
) -> None:
    """Run an experiment and write results.json, results.md and plots."""
    if name not in EXPERIMENTS:
        raise typer.BadParameter(f"No experiment {name!r}. Choose from {', '.join(EXPERIMENTS)}.")
    from lsne_bench.report import run_and_report

    print(run_and_report(Job(name, out, data, quick, ray, model, tuple(changes or ()))))


@app.command("export")
def export_extractor(
    name: Annotated[str, typer.Argument(help="dinov2-small, mobilenetv3, or a timm model such as resnet50.")],
    out: Annotated[Path, typer.Option(help="Folder for the ONNX file.")],
) -> None:
    """Turn a PyTorch network into an extractor, and check that the embeddings agree."""
    from lsne_bench.export import export

    path, error = export(name, out)
    print(f"Wrote {path}. Its embeddings differ from PyTorch's by {error:.1e} of their length.")


@app.command("prior")
def world_prior(
    model: Annotated[str, typer.Argument(help="A shipped extractor: dinov2-small or mobilenetv3.")],
    things: Annotated[Path, typer.Option(help="Caltech-101's folder of categories.")],
    out: Annotated[Path, typer.Option(help="The file to write, such as models/dinov2-small.prior.npz.")],
    hands: Annotated[Path | None, typer.Option(help="Photos of hands against a pale wall.")] = None,
) -> None:
    """Build the world prior that an extractor ships with."""
    from lsne_bench.prior import build_prior

    out.write_bytes(build_prior(model, things, hands))
    print(f"Wrote {out}.")


def main() -> None:
    try:
        app()
    except ModuleNotFoundError as error:
        sys.exit(f"Error: this needs {error.name}, which is not installed. {INSTALL}")
    except (LsneError, OSError) as error:
        sys.exit(f"Error: {error}")
