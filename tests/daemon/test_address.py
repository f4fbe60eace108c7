import os
import socket
import stat
import tempfile
from pathlib import Path

import pytest

from lsne_edge.daemon.address import listen_locally, socket_path
from lsne_edge.daemon.client import connect
from lsne_edge.daemon.guard import load_token
from lsne_edge.errors import InputError, LsneError

OWNER, GROUP, VISITOR = 61001, 61002, 61003


def test_a_killed_daemons_socket_is_no_daemon_and_no_obstacle(tmp_path, monkeypatch):
    memory = tmp_path / "memory.npz"
    assert connect(memory) is None
    monkeypatch.chdir(tmp_path)
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(socket_path(memory).name)
    assert connect(memory) is None
    with listen_locally(memory):
        assert connect(memory) is not None
    assert not socket_path(memory).exists()


@pytest.mark.parametrize(
    ("folder", "expected"), [(0o755, 0o600), (0o775, 0o600), (0o2755, 0o600), (0o2770, 0o660)]
)
def test_only_a_shared_folder_admits_the_group(tmp_path, folder, expected):
    tmp_path.chmod(folder)
    with listen_locally(tmp_path / "memory.npz"):
        assert stat.S_IMODE(socket_path(tmp_path / "memory.npz").stat().st_mode) == expected


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(("groups", "admitted"), [([GROUP], True), ([], False)])
def test_members_of_the_services_group_and_no_one_else(groups, admitted):
    with tempfile.TemporaryDirectory() as name:
        memory = Path(name) / "memory.npz"
        os.chown(name, OWNER, GROUP)
        memory.parent.chmod(0o2770)
        with listen_locally(memory):
            os.chown(socket_path(memory), OWNER, -1)
            if (child := os.fork()) == 0:
                status = 2
                try:
                    os.setgroups(groups)
                    os.setgid(VISITOR)
                    os.setuid(VISITOR)
                    status = 0 if connect(memory) else 2
                except LsneError as error:
                    status = 1 if "usermod" in str(error) else 2
                finally:
                    os._exit(status)
            assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == (0 if admitted else 1)


def test_the_token_is_private_and_lasts(tmp_path, monkeypatch):
    monkeypatch.delenv("LSNE_TOKEN", raising=False)
    memory, file = tmp_path / "memory.npz", tmp_path / "memory.npz.token"
    token = load_token(memory)
    assert len(token) >= 32 and load_token(memory) == token
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.chmod(0o644)
    with pytest.raises(InputError, match="Others can read"):
        load_token(memory)
    monkeypatch.setenv("LSNE_TOKEN", "chosen")
    assert load_token(memory) == "chosen"
