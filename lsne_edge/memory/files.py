"""Writing a file so that a crash, a power cut or a full disk leaves the old one whole."""

import os
from pathlib import Path

from lsne_edge.errors import MemoryFileError


def write_atomically(contents: dict[Path, bytes], like: Path | None = None) -> None:
    """Write and sync every file beside its place, then move them in, in the order given.

    They take the permissions of `like`, if it exists. The caller keeps other writers away.
    """
    drafts = {path: path.with_name(f".{path.name}.draft") for path in contents}
    try:
        for path, draft in drafts.items():
            draft.unlink(missing_ok=True)  # left by a writer that was killed
            with draft.open("xb") as file:
                if like and like.exists():
                    _copy_access(like, file.fileno())
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            move(draft, path)
    except OSError as error:
        raise MemoryFileError(f"Cannot write {path}: {error.strerror}. Nothing was changed.") from error
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()


def move(source: Path, target: Path) -> None:
    """Rename, and wait until the folder's new listing is on the disk."""
    source.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _copy_access(model: Path, descriptor: int) -> None:
    status = model.stat()
    if os.geteuid() == 0:  # one change under sudo must not lock the file's owner out
        os.fchown(descriptor, status.st_uid, status.st_gid)
    os.fchmod(descriptor, status.st_mode & 0o777)
