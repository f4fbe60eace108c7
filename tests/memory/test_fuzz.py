"""Damaged and hostile memories and class packs, read in a process with capped memory and CPU time."""

import copy
import io
import json
import os
import random
import resource
import shutil
import subprocess
import sys
import traceback
import zipfile
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import pytest

from lsne_edge import LsneError, Recognizer
from lsne_edge.limits import MAX_UNPACKED_BYTES
from lsne_edge.simulation import empty_frames, turning_frames

ROUNDS = int(os.environ.get("LSNE_FUZZ_ROUNDS", 120))
SPARE_BYTES, CPU_SECONDS_PER_ROUND = 300 * 2**20, 0.5
ODD = [
    None,
    True,
    -1,
    0,
    1,
    2,
    2**31,
    10**30,
    0.5,
    1e308,
    "",
    "mug",
    "MUG",
    "\x1b[2J",
    "x" * 500,
    [],
    [[]],
    {},
]


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def with_meta(members, text):
    return zipped(members | {"meta.npy": npy(np.frombuffer(text.encode(), np.uint8))})


def slots(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def damage_bytes(members, rng):
    data = bytearray(zipped(members))
    at = rng.choice([rng.randrange(len(data)), rng.randrange(200), len(data) - rng.randrange(1, 1500)])
    data[at : rng.choice([at + 1, at + 4, len(data)])] = rng.randbytes(rng.choice([0, 1, 4]))
    return data


def damage_meta(members, rng):
    meta = json.loads(np.load(io.BytesIO(members["meta.npy"])).tobytes())
    node, key = rng.choice(list(slots(meta)))
    other, other_key = rng.choice(list(slots(meta)))
    node[key] = copy.deepcopy(rng.choice([*ODD, other[other_key]]))
    if rng.random() < 0.1:
        del node[key]
    return with_meta(members, json.dumps(meta))


def damage_array(members, rng):
    name = rng.choice(sorted(set(members) - {"meta.npy"}))
    array = np.load(io.BytesIO(members[name]))
    changes = [np.ravel, np.transpose, np.negative, np.zeros_like, np.sum]
    changes += [lambda a: a[1:], lambda a: a[..., 1:], lambda a: a[..., None], lambda a: a[..., :0]]
    changes += [lambda a, kind=kind: a.astype(kind) for kind in ("O", "U4", "i1", "f2", "f4", ">f4", "c8")]
    changes += [lambda a, to=to: np.full_like(a, to) for to in (np.nan, np.inf, 6e4, 1e-7, 1e14, 3e38)]
    with np.errstate(all="ignore"):
        return zipped(members | {name: npy(rng.choice(changes)(array))})


def crafted(members):
    """Files that claim far more than they hold, or hold far more than they weigh."""
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (2**40,)})
    yield from (zipped(members | {name: header.getvalue()}) for name in members)
    yield from (zipped({key: members[key] for key in members if key != name}) for name in members)
    yield from (b"", npy(np.zeros(3)), zipped({}), with_meta(members, "[" * 100_000))
    bomb = io.BytesIO(zipped(members))
    with zipfile.ZipFile(bomb, "a") as archive:
        archive.writestr("bomb.npy", bytes(1000), zipfile.ZIP_DEFLATED)
        archive.getinfo("bomb.npy").file_size = MAX_UNPACKED_BYTES
    yield bomb.getvalue()


def fuzz(kind, folder):
    """A file is refused with our own error and left alone, or else works and leaves a sound memory."""
    with zipfile.ZipFile(folder / f"{kind}.npz") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    path, frame = folder / f"fuzzed-{kind}.npz", turning_frames("mug", "office", 1, size=(160, 120))[0]
    robot = Recognizer.open(folder / "receiver.npz" if kind == "pack" else path, resolution=112)
    Recognizer.open(folder / "memory.npz").predict(frame)
    assert robot.extractor

    def use():
        if kind == "pack":
            robot.path.unlink(missing_ok=True)
            robot.import_classes(path)
        else:
            Recognizer.open(path).classes()
        assert 0 <= robot.predict(frame).score <= 1
        robot.rename(robot.classes()[0].label, "other")
        assert "other" in [entry.label for entry in Recognizer.open(robot.path).classes()]

    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + SPARE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (round(ROUNDS * CPU_SECONDS_PER_ROUND),) * 2)
    rng, outcomes, crashes = random.Random(0), Counter(), set()
    randomly = (rng.choice([damage_bytes, damage_meta, damage_array])(members, rng) for _ in range(ROUNDS))
    for files in ([zipped(members)], crafted(members), randomly):
        for data in files:
            path.write_bytes(data)
            try:
                use()
                outcomes["used"] += 1
            except LsneError as error:
                assert not isinstance(error.__cause__, MemoryError) and path.read_bytes() == data
                outcomes["refused"] += 1
            except Exception:
                crashes.add(traceback.format_exc(limit=-4))
    assert not crashes, "\n".join(crashes)
    assert outcomes["used"] and outcomes["refused"] > ROUNDS / 2, outcomes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A memory on the world prior, its classes as a pack, and the same on a base of its own."""
    robot, size = Recognizer.open(tmp_path_factory.mktemp("fuzz") / "memory.npz"), (160, 120)
    scene = empty_frames("office", 1, size=size)
    robot.teach("mug", turning_frames("mug", "office", 2, size=size), scene=scene)
    robot.teach("can", turning_frames("can", "office", 2, size=size), parent="mug")
    robot.export_classes(robot.path.with_name("pack.npz"))
    photos = tmp_path_factory.mktemp("base")
    for name in ("ball", "cone"):
        (photos / name).mkdir()
        for index, frame in enumerate(turning_frames(name, "lounge", 3, size=size)):
            cv2.imwrite(str(photos / name / f"{index}.png"), frame)
    Recognizer.open(shutil.copy(robot.path, robot.path.with_name("based.npz"))).fit_base(
        photos, hidden=16, inner=2
    )
    return robot.path.parent


@pytest.mark.parametrize("kind", ["memory", "based", "pack"])
def test_no_file_crashes_hangs_or_floods_the_reader(folder, kind):
    one_thread = {"LSNE_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    command = [sys.executable, __file__, kind, folder]
    done = subprocess.run(command, env=os.environ | one_thread, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    fuzz(sys.argv[1], Path(sys.argv[2]))
