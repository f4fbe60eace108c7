"""One memory file, shared safely between threads and processes, with its last change kept for undo."""

import fcntl
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from lsne_edge.errors import ClashError, MemoryFileError
from lsne_edge.memory import format
from lsne_edge.memory.files import move, write_atomically
from lsne_edge.memory.model import Memory

Stamp = tuple[int, ...]


class Store:
    """Readers never wait: the file is only ever replaced whole. Writers take turns."""

    def __init__(self, path: Path, empty: Callable[[], Memory]) -> None:
        self.path = path
        self._earlier = path.with_name(f"{path.name}.undo")
        self._empty = empty
        self._held: tuple[Stamp, Memory] | None = None

    def stamp(self) -> Stamp:
        """Changes whenever the file does; empty while there is none."""
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        except OSError as error:
            raise MemoryFileError(f"Cannot read {self.path}: {error.strerror}.") from error
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def load(self) -> Memory:
        """What the file holds now, read again only if it has changed."""
        stamp, held = self.stamp(), self._held
        if held is None or held[0] != stamp:
            held = self._held = stamp, format.read(self.path, Memory) if stamp else self._empty()
        return held[1]

    def change(self, what: str, edit: Callable[[Memory], Memory]) -> Memory:
        """Apply `edit` to the newest state and save it. `what` names the change for `undo`."""
        with self._locked():
            self._held = None  # a file system with a coarse clock can hide another writer's change
            old = self.load()
            if (new := edit(old)) is old:  # the last real change stays open to undo
                return old
            new = replace(new, change=what, revision=uuid.uuid4().hex, previous=old.revision)
            earlier = self.path.read_bytes() if self.stamp() else format.encode(old)
            write_atomically({self._earlier: earlier, self.path: format.encode(new)}, like=self.path)
            self._held = self.stamp(), new
        return new

    def undo(self) -> str:
        """Go back by one change, and say which it was."""
        with self._locked():
            self._held = None
            now = self.load()
            earlier = format.read(self._earlier, Memory) if now.change and self._earlier.exists() else None
            if earlier is None or earlier.revision != now.previous:
                raise ClashError("There is nothing to undo. Only the last change is kept.")
            move(self._earlier, self.path)
            self._held = self.stamp(), earlier
        return now.change

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is on the folder, which outlives the file. The kernel frees it if its holder dies."""
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                yield
            finally:
                os.close(folder)
        except OSError as error:
            raise MemoryFileError(
                f"Cannot write {self.path}: {error.strerror}. Nothing was changed."
            ) from error
