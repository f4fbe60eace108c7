"""`serve`: run the daemon."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from lsne_edge.cli import options
from lsne_edge.cli.terminal import say
from lsne_edge.errors import LsneError
from lsne_edge.paths import memory_path


def serve(
    context: Context,
    source: Annotated[
        str | None,
        Option(
            metavar="S",
            help="A camera, stream or clip; `push` for ROS 2; or `none`. Default: the first camera.",
        ),
    ] = None,
    host: Annotated[
        str | None, Option(metavar="ADDRESS", help="Default: 127.0.0.1, this machine only.")
    ] = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, metavar="P", help="Default: 8765. With 0, any free port.")
    ] = None,
    mqtt: Annotated[str | None, Option(metavar="URL", help="A broker: mqtt://HOST or mqtts://HOST.")] = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="TOML settings, which flags override.")
    ] = None,
    link: Annotated[bool, Option("--link", help="Print the running daemon's link, and exit.")] = False,
    memory: options.Memory = None,
    model: options.Model = None,
    provider: options.Provider = "auto",
    precision: options.Precision = "auto",
    resolution: options.Resolution = None,
    strictness: options.Strictness = 0.5,
) -> None:
    """Run the daemon: recognise without pause, and teach by CLI, web page, HTTP or MQTT."""
    from lsne_edge.daemon.settings import load_settings

    chosen = {
        "source": source,
        "host": host,
        "port": port,
        "memory": memory,
        "model": model,
        "provider": provider,
        "precision": precision,
        "resolution": resolution,
        "strictness": strictness,
    }
    flags = {name: value for name, value in chosen.items() if _was_typed(context, name)}
    settings = load_settings(config, mqtt_url=mqtt, **flags)
    if link:
        if (daemon := options.running_daemon(settings.memory)) is None:
            raise LsneError(f"No daemon serves {memory_path(settings.memory)}. Start one: lsne-edge serve")
        return say(daemon.link())

    from lsne_edge.daemon.server import run

    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("lsne_edge").setLevel(logging.INFO)
    run(settings)


def _was_typed(context: Context, name: str) -> bool:
    origin = context.get_parameter_source(name)
    return origin is not None and origin.name == "COMMANDLINE"
