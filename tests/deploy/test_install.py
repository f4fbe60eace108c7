import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_systemd_accepts_the_unit(tmp_path):
    analyze = shutil.which("systemd-analyze") or pytest.skip("needs systemd-analyze")
    unit = tmp_path / "lsne-edge.service"  # `verify` wants the program to exist
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/lsne-edge/bin/lsne-edge", sys.executable))
    run = subprocess.run([analyze, "verify", unit], capture_output=True, text=True)
    assert run.returncode == 0
    assert unit.name not in run.stderr  # unknown keys are only warnings


def plan(tmp_path, release, *, system_opencv=True, **environment):
    python = tmp_path / "python3"  # a dry run only asks it whether cv2 imports
    python.write_text(f"#!/bin/sh\nexit {int(not system_opencv)}")
    python.chmod(0o755)
    environment |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "DRY_RUN": "1", "L4T": release}
    return subprocess.run(
        [DEPLOY / "jetson-venv.sh", "venv"], env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    ("release", "runtime"),
    [
        ("36.3", "onnxruntime"),
        ("36.4", "onnxruntime-gpu==1.23.0"),
        ("36.5", "onnxruntime-gpu==1.23.0"),
        ("38.2", "onnxruntime-gpu>=1.32"),
        ("39.2", "onnxruntime-gpu>=1.32"),
    ],
)
def test_each_jetpack_gets_its_runtime_and_keeps_its_opencv(tmp_path, release, runtime):
    commands = plan(tmp_path, release).stdout
    assert commands.splitlines()[-1].split()[4:6] == ["numpy<2", runtime]
    assert "--system-site-packages" in commands and "opencv" not in commands
    assert ("jp6/cu126" in commands) == ("1.23" in runtime)


def test_no_system_opencv_an_own_wheel_and_an_old_jetpack(tmp_path):
    assert "opencv-python-headless<4.12" in plan(tmp_path, "36.4", system_opencv=False).stdout
    own = plan(tmp_path, "36.4", ORT_WHEEL="mine.whl").stdout
    assert "mine.whl" in own and "jp6" not in own
    old = plan(tmp_path, "35.4")
    assert (old.returncode, old.stdout) == (1, "") and "JetPack 6" in old.stderr
