"""Runs `lsne-edge` as a process of its own, and measures it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from tempfile import TemporaryFile

from lsne_edge.errors import LsneError

# The child reports its own peak, since the one that the kernel gives a parent starts from the parent's size.
WATCHED = """
import atexit, json, sys

@atexit.register
def report():
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    print(json.dumps([peak * 1024 / 1e6, sorted({"cv2", "onnxruntime"} & set(sys.modules))]))

from lsne_edge.cli import main
main()
"""


@dataclass(frozen=True)
class Usage:
    seconds: float  # of the whole process
    line_ms: float  # from one line of results to the next
    peak_mb: float
    heavy_modules: list[str]


def environment() -> dict[str, str]:
    """Lets a child keep its bytecode, so that only the first round pays for compiling a library."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def lsne_edge(*arguments: object) -> Usage:
    command = [sys.executable, "-u", "-c", WATCHED, *map(str, arguments)]
    began = time.perf_counter()
    with TemporaryFile() as errors:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, env=environment()
        ) as child:
            lines = [(time.perf_counter(), line) for line in child.stdout or ()]
        seconds = time.perf_counter() - began
        if child.returncode:
            errors.seek(0)
            raise LsneError(f"lsne-edge {arguments[0]} failed: {errors.read().decode(errors='replace')}")
    *results, (_, report) = lines
    pace = 1000 * (results[-1][0] - results[0][0]) / (len(results) - 1) if len(results) > 1 else 0.0
    return Usage(seconds, pace, *json.loads(report))
