import shutil
import socket
import subprocess
from contextlib import ExitStack

import cv2
import pytest

from lsne_bench.serving import serving, until, write_clip
from lsne_edge import simulation


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"needs {name}")


@pytest.fixture(scope="session")
def need():
    """The path of a program, or a skip."""
    return program


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@pytest.fixture
def launch():
    """Starts programs that are killed after the test; with `port`, waits until one listens there."""
    with ExitStack() as stack:

        def start(name, *arguments, port=None):
            process = stack.enter_context(subprocess.Popen([program(name), *map(str, arguments)]))
            stack.callback(process.kill)

            def listens():
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            if port:
                until(listens, f"{name} to listen")
            return process

        yield start


@pytest.fixture(scope="session")
def mug_clip(tmp_path_factory):
    """The mug is always in view, so a lesson may start at any moment."""
    frames = simulation.turning_frames("mug", "kitchen", 40)
    return write_clip(tmp_path_factory.mktemp("clip") / "mug.mp4", frames, fps=10)


@pytest.fixture(scope="session")
def photos():
    """JPEGs of an object in the kitchen, or of the empty kitchen."""

    def take(name=None, count=3, seed=0):
        if name is None:
            images = simulation.empty_frames("kitchen", count, seed=seed)
        else:
            images = simulation.turning_frames(name, "kitchen", count, seed=seed)
        return [cv2.imencode(".jpg", image)[1].tobytes() for image in images]

    return take


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A daemon with no camera. Its memory's path is too long for a socket address."""
    memory = tmp_path_factory.mktemp("server") / ("deep" * 30) / "memory.npz"
    with serving(memory, "--source", "none") as served:
        served.memory = memory
        yield served
