import signal
from pathlib import Path

import pytest

# A shell starts background jobs with Ctrl-C ignored, which the processes under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real photos in ../shared/data, which are not part of the project")
    return folder


@pytest.fixture(autouse=True)
def own_memory(tmp_path, monkeypatch):
    """No test touches the memory of whoever runs it."""
    monkeypatch.setenv("LSNE_MEMORY", str(tmp_path / "default-memory.npz"))
