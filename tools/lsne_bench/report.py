"""Runs an experiment and writes its result as JSON, Markdown and plots."""

import json
import os
import platform
import re
import sys
import time
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lsne_bench.experiments import EXPERIMENTS
from lsne_bench.job import Job
from lsne_bench.result import Curves, Result, Table


def run_and_report(job: Job) -> str:
    """Writes results.json, results.md and the plots into `job.out`, and returns the Markdown."""
    module = import_module(f"lsne_bench.experiments.{EXPERIMENTS[job.name].module}")
    job.out.mkdir(parents=True, exist_ok=True)
    start = time.monotonic()
    result: Result = module.run(job)
    machine = hardware()
    record = {"experiment": job.name, "quick": job.quick, "hardware": machine, **asdict(result)}
    record["seconds"] = round(time.monotonic() - start, 1)
    text = json.dumps(record, indent=1, ensure_ascii=False, default=lambda array: array.tolist())
    (job.out / "results.json").write_text(text + "\n", encoding="utf-8")
    for stem, panels in result.plots.items():
        draw(panels, job.out / f"{stem}.png")
    page = markdown(job, result, machine)
    (job.out / "results.md").write_text(page, encoding="utf-8")
    return page


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    parts = [f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores"]
    torch = sys.modules.get("torch")
    if torch and torch.cuda.is_initialized():
        parts.append(torch.cuda.get_device_name())
    return "; ".join(parts)


def markdown(job: Job, result: Result, machine: str) -> str:
    facts = {"Data": result.data, "Backbone": result.backbone, "Scale": result.scale, "Hardware": machine}
    blocks = [f"# {job.name}", f"{EXPERIMENTS[job.name].summary}. ± marks a 95% interval."]
    if job.quick:
        blocks.append("This is a `--quick` run: it exercises the code and is too small to conclude from.")
    blocks.append("\n".join(f"- {name}: {_text(fact)}" for name, fact in facts.items()))
    plotted = [panel.table() for panels in result.plots.values() for panel in panels]
    for table in [*plotted, *result.tables]:
        blocks += [f"## {_text(table.title)}", markdown_table(table)]
    blocks += [f"![{stem}]({stem}.png)" for stem in result.plots]
    notes = {"Differences from the paper": result.differences, "Assumptions": result.assumptions}
    for title, lines in notes.items():
        if lines:
            blocks += [f"## {title}", "\n".join(f"- {_text(line)}" for line in lines)]
    return "\n\n".join(blocks) + "\n"


def markdown_table(table: Table) -> str:
    rows = [table.columns, ["---"] * len(table.columns), *table.rows]
    return "\n".join(f"| {' | '.join(map(_text, row))} |" for row in rows)


def _text(cell: object) -> str:
    """Class and folder names are the user's, so they must not act as markup or terminal codes."""
    if isinstance(cell, float):
        return f"{cell:.1f}" if abs(cell) >= 10 else f"{cell:.3g}"
    printable = "".join(letter if letter.isprintable() else " " for letter in str(cell))
    return re.sub(r"([\\|<\[])", r"\\\1", printable)


def draw(panels: list[Curves], path: Path) -> None:
    figure = Figure(figsize=(4 * len(panels) + 2, 3.4), layout="constrained")
    legend: dict[str, Line2D] = {}
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name, points in panel.lines.items():
            means, margins = [p.mean for p in points], [p.margin or 0 for p in points]
            colour = legend[name].get_color() if name in legend else f"C{len(legend)}"
            (legend[name],) = axes.plot(panel.x, means, marker="o", markersize=3, color=colour)
            axes.errorbar(panel.x, means, margins, linestyle="none", color=colour, alpha=0.3, capsize=2)
        axes.set(xlabel=panel.x_label, ylabel=panel.y_label, xscale="log" if panel.log_x else "linear")
        axes.set_title(panel.title, parse_math=False)
        axes.set_xticks(panel.x, map(str, panel.x))
        axes.minorticks_off()
        axes.grid(alpha=0.25)
    figure.legend(legend.values(), legend.keys(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)
