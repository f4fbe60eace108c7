"""The Unix socket beside a memory file, by which local programs find that memory's daemon.

Whoever may open the socket needs no token, so its file permissions are the access rule.
"""

import os
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def beside(memory: Path, suffix: str) -> Path:
    return memory.with_name(memory.name + suffix)


def socket_path(memory: Path) -> Path:
    return beside(memory, ".sock")


@contextmanager
def short_name(path: Path) -> Iterator[str]:
    """Another name for `path` that fits the 108 bytes of a socket address."""
    descriptor = os.open(path, os.O_PATH)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


@contextmanager
def listen_locally(memory: Path) -> Iterator[socket.socket]:
    """Listen for this user alone, and for the group too in a folder it shares (setgid, group-writable)."""
    path = socket_path(memory)
    shared = stat.S_ISGID | stat.S_IWGRP
    draft = path.with_name(f".lsne-{os.getpid()}.sock")
    with socket.socket(socket.AF_UNIX) as listener:
        draft.unlink(missing_ok=True)
        with short_name(path.parent) as folder:
            listener.bind(f"{folder}/{draft.name}")
        draft.chmod(0o660 if path.parent.stat().st_mode & shared == shared else 0o600)
        listener.listen()
        draft.replace(path)  # also clears away the socket of a daemon that was killed
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)
