import logging
import os
import shutil
import signal
import sys
from types import SimpleNamespace

import cv2
import pytest

from lsne_bench.serving import write_clip
from lsne_edge import Recognizer
from lsne_edge.cli import main
from lsne_edge.simulation import empty_frames, turning_frames

SIZE = (320, 240)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder, and checks its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["lsne-edge", *map(str, arguments)])
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(logging.getLogger("lsne_edge"), "handlers", [])
            patch.setattr(logging.getLogger(), "handlers", [])
            patch.setenv("LSNE_MEMORY", os.environ["LSNE_MEMORY"])
            main()
        logging.getLogger("lsne_edge").setLevel(logging.NOTSET)
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err, lines=out.splitlines())

    return run


@pytest.fixture(scope="session")
def media(tmp_path_factory):
    """Folders of photos, a clip of the mug, and a memory that knows the mug and the ball."""
    root = tmp_path_factory.mktemp("media")
    folders = {
        f"photos/{name}": turning_frames(name, "office", 3, size=SIZE) for name in ("mug", "ball", "cone")
    }
    for folder, frames in (folders | {"empty": empty_frames("office", 1, size=SIZE)}).items():
        (root / folder).mkdir(parents=True)
        for index, frame in enumerate(frames):
            cv2.imwrite(str(root / folder / f"{index}.png"), frame)
    write_clip(root / "mug.mp4", turning_frames("mug", "office", 10, size=SIZE, seed=1))
    robot = Recognizer.open(root / "memory.npz")
    for name in ("mug", "ball"):
        robot.teach(name, folders[f"photos/{name}"], scene=[root / "empty/0.png"])
    return root


@pytest.fixture
def taught(media):
    """Makes the test's own memory one that knows the mug and the ball."""
    return shutil.copy(media / "memory.npz", os.environ["LSNE_MEMORY"])
