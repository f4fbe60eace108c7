"""`prepare` and `doctor`: getting a device ready, and finding out why it is not."""

from __future__ import annotations

from dataclasses import asdict

from typer import Exit

from lsne_edge.cli import options
from lsne_edge.cli.terminal import counted, say, say_json, say_table


def prepare(
    model: options.Model = None,
    weights: options.Weights = None,
    memory: options.Memory = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Download the weights and build the model for this device."""
    robot = options.open_recognizer(
        memory, model=model, weights=weights, provider=provider, precision=precision
    )
    extractor = robot.extractor
    say(f"{robot.card.name} is ready on {extractor.provider} in {extractor.precision}.")


def doctor(
    json: options.Json = False,
    resolution: options.Resolution = None,
    memory: options.Memory = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
) -> None:
    """Show what is in use, how fast it runs, and what to fix."""
    from lsne_edge.diagnosis import diagnose

    found = diagnose(memory, provider=provider, precision=precision, resolution=resolution)
    if json:
        say_json(asdict(found))
    else:
        speed = f"{found.embed_ms} ms to embed a 480p frame"
        speed += f", {found.predict_ms} ms to recognise one" if found.predict_ms else ""
        rows = [
            (
                "Model",
                f"{found.model} on {found.provider} in {found.precision}" if found.provider else "not usable",
            ),
            (
                "Fidelity",
                f"cosine to fp32 at least {found.cosine_to_fp32:.4f}" if found.cosine_to_fp32 else "",
            ),
            ("Speed", speed if found.provider else ""),
            (
                "Memory",
                found.memory + ("" if found.classes is None else f" ({counted(found.classes, 'class')})"),
            ),
            ("Cache", found.cache),
            ("Daemon", "running" if found.daemon else "not running"),
            ("Cameras", ", ".join(f"{spec} ({name})" for spec, name in found.cameras.items()) or "none"),
            ("Software", ", ".join(f"{name} {version}" for name, version in found.versions.items())),
        ]
        rows = [row for row in rows if row[1]]
        say_table(
            rows + [("Fix", text) for text in found.problems] + [("Note", text) for text in found.notes]
        )
    if found.problems:
        raise Exit(1)
