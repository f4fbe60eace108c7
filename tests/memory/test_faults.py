"""Kills, interrupts, full disks and rivals. What forks runs as a script, free of pytest's threads."""

import errno
import itertools
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lsne_edge import LsneError, Recognizer
from lsne_edge.errors import ClashError, LimitError, MemoryFileError
from lsne_edge.limits import MAX_LABEL_CHARS, MAX_TEACH_FRAMES
from lsne_edge.memory import files, format, store
from lsne_edge.simulation import OBJECTS, turning_frames

NOBODY = 65534


def view(name):
    return turning_frames(name, "office", 1, size=(160, 120))


def labels(path):
    return [entry.label for entry in Recognizer.open(path).classes()]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A memory that knows a mug and has just forgotten a ball, and that ball as a pack."""
    robot = Recognizer.open(tmp_path_factory.mktemp("faults") / "memory.npz")
    robot.teach("mug", view("mug"))
    robot.teach("ball", view("ball"))
    robot.export_classes(robot.path.with_name("ball.npz"), ["ball"])
    robot.forget("ball")
    return robot.path.parent


@pytest.fixture
def memory(original, tmp_path):
    return shutil.copytree(original, tmp_path / "robot") / "memory.npz"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def run_script(function, memory):
    one_thread = {"LSNE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    command = [sys.executable, __file__, function.__name__, memory]
    done = subprocess.run(command, env=os.environ | one_thread, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def fork(work):
    if child := os.fork():
        return child
    try:
        work()
    except BaseException:
        sys.excepthook(*sys.exc_info())
        os._exit(1)
    os._exit(0)


def succeeded(child):
    return os.waitpid(child, 0)[1] == 0


def kill_at_random(memory):
    """A lesson spends nearly all its time in the network, so most kills go to changes that only save."""
    robot, ball = Recognizer.open(memory), view("ball")
    assert robot.extractor
    before, rng, outcomes = contents(memory.parent), random.Random(0), Counter()
    changes = [
        (20, lambda: robot.teach("ball", ball), ["ball", "mug"]),
        (60, lambda: robot.import_classes(memory.with_name("ball.npz")), ["ball", "mug"]),
        (90, lambda: robot.rename("mug", "cup"), ["cup"]),
        (30, robot.undo, ["ball", "mug"]),
    ]

    def restore():
        for name, data in before.items():  # drafts of killed writers stay where they are
            memory.with_name(name).write_bytes(data)

    for kills, change, changed in changes:
        change()  # so that no child spends its time importing
        restore()
        began = time.perf_counter()
        assert succeeded(fork(change))
        duration = time.perf_counter() - began
        for _ in range(kills):
            restore()
            child = fork(change)
            time.sleep(duration * rng.random() ** 0.5)
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            is_old = memory.read_bytes() == before[memory.name]
            assert labels(memory) == (["mug"] if is_old else changed)
            outcomes[is_old] += 1
            duration *= 1.03 if is_old else 0.9  # keeps the kills near the save, however busy the machine
        restore()
    assert outcomes.total() == 200 and outcomes[True] and outcomes[False], outcomes
    robot.rename("mug", "cup")
    assert contents(memory.parent).keys() == before.keys()


def test_two_hundred_kills_leave_the_old_state_or_the_new(memory):
    run_script(kill_at_random, memory)


def teach_at_once(memory):
    robot = Recognizer.open(memory.with_name("new") / "memory.npz")
    assert robot.extractor
    names = list(OBJECTS)[:8]
    children = [fork(lambda name=name: robot.teach(name, view(name))) for name in names]
    assert all(map(succeeded, children))
    assert labels(robot.path) == sorted(names)


def test_eight_processes_teach_one_memory_at_once(memory):
    run_script(teach_at_once, memory)


def fill_the_disk(memory):
    robot, before = Recognizer.open(memory), contents(memory.parent)
    for room in (0, 1000, memory.stat().st_size):  # the last fits the copy for undo, but not the new state
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        with pytest.raises(MemoryFileError, match="Nothing was changed"):
            robot.import_classes(memory.with_name("ball.npz"))
        assert contents(memory.parent) == before and len(robot.classes()) == 1


def test_a_full_disk_changes_nothing(memory):
    run_script(fill_the_disk, memory)


def test_a_disk_that_is_found_full_only_when_syncing(memory, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = contents(memory.parent)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(MemoryFileError, match="No space left"):
        Recognizer.open(memory).forget("mug")
    assert contents(memory.parent) == before


def use_a_read_only_folder(memory):
    with tempfile.TemporaryDirectory() as public:  # another user cannot enter pytest's folders
        robot = Recognizer.open(shutil.copy(memory, public))
        robot.rename("mug", "cup")
        before = contents(Path(public))

        def as_a_plain_user():
            if os.geteuid() == 0:
                os.setuid(NOBODY)
            for change in (lambda: robot.forget("cup"), robot.undo):
                with pytest.raises(MemoryFileError, match="Permission denied"):
                    change()
            assert [entry.label for entry in robot.classes()] == ["cup"]

        Path(public).chmod(0o555)
        assert succeeded(fork(as_a_plain_user))
        Path(public).chmod(0o700)
        assert contents(Path(public)) == before


def test_a_read_only_folder_can_be_read_and_says_why_not_written(memory):
    run_script(use_a_read_only_folder, memory)


def test_ctrl_c_at_every_step_of_saving(memory):
    """Python acts on a signal when a function starts or a system call returns."""
    before, outcomes = contents(memory.parent), set()
    for step in itertools.count():
        for name, data in before.items():
            memory.with_name(name).write_bytes(data)
        robot, steps = Recognizer.open(memory), itertools.count()

        def interrupt(frame, event, _, step=step, steps=steps):
            saving = frame.f_code.co_filename in (files.__file__, store.__file__)
            if saving and event in ("call", "c_return") and next(steps) == step:
                raise KeyboardInterrupt

        sys.setprofile(interrupt)
        try:
            robot.forget("mug")
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        state = [entry.label for entry in robot.classes()]
        assert state == labels(memory) and state in (["mug"], [])
        outcomes.add(len(state))
        if not state:
            robot.undo()
            assert labels(memory) == ["mug"]
    assert outcomes == {0, 1}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_network_that_gives_nan_saves_nothing(memory, monkeypatch, value):
    robot, before = Recognizer.open(memory), contents(memory.parent)
    run, describe = robot.extractor.run, robot.extractor.describe
    monkeypatch.setattr(robot.extractor, "describe", lambda *a, **k: describe(*a, **k) + value)
    monkeypatch.setattr(robot.extractor, "run", lambda *a, **k: tuple(x + value for x in run(*a, **k)))
    with pytest.raises((LsneError, ValueError)):
        robot.teach("ball", view("ball"))
    assert contents(memory.parent) == before


def test_the_writer_itself_refuses_nan(memory):
    held = Recognizer.open(memory).memory
    poisoned = replace(held.expansion)
    object.__setattr__(poisoned, "weight", poisoned.weight * np.nan)
    with pytest.raises((LsneError, ValueError), match="finite"):
        format.encode(replace(held, expansion=poisoned))


def test_input_past_a_limit_is_refused_before_the_network_loads(memory, monkeypatch):
    monkeypatch.delattr("lsne_edge.vision.extractor.Extractor")
    robot, before = Recognizer.open(memory), contents(memory.parent)
    for label, frames in [
        ("x" * (MAX_LABEL_CHARS + 1), view("mug")),
        ("ball", view("ball") * (MAX_TEACH_FRAMES + 1)),
        ("ball", [np.broadcast_to(np.uint8(0), (20_000, 20_000, 3))]),
    ]:
        with pytest.raises(LimitError):
            robot.teach(label, frames)
    assert contents(memory.parent) == before


def test_the_class_limit_loses_nothing(memory, monkeypatch):
    monkeypatch.setattr("lsne_edge.memory.model.MAX_TAUGHT_CLASSES", 1)
    before = contents(memory.parent)
    with pytest.raises(LimitError, match="at most 1 taught"):
        Recognizer.open(memory).import_classes(memory.with_name("ball.npz"))
    assert contents(memory.parent) == before


def test_undo_never_restores_the_past_of_another_file(memory, tmp_path):
    other = Recognizer.open(tmp_path / "other.npz")
    other.import_classes(memory.with_name("ball.npz"))
    shutil.copy(other.path, memory)
    with pytest.raises(ClashError, match="nothing to undo"):
        Recognizer.open(memory).undo()
    assert labels(memory) == ["ball"]


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
