"""Dataclasses of arrays to and from one `.npz`, with no pickle.

`meta` is JSON that mirrors the dataclasses. Where a field is an array it holds only the array's length;
the arrays of one field, such as every `base.mixtures.means`, are stacked under that name.
"""

import dataclasses
import io
import json
import math
import types
import zipfile
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from lsne_edge.errors import LimitError, MemoryFileError
from lsne_edge.limits import MAX_UNPACKED_BYTES

VERSION = 1
_MAX_META_BYTES = 16 * 2**20
_DTYPES = ("<f2", "<f4", "|i1")
_LARGEST = 1e15  # no statistic comes near, and its square still fits float32

T = TypeVar("T")


def encode(value: Any) -> bytes:
    stacks: dict[str, list[np.ndarray]] = defaultdict(list)
    meta = {"format": _format_name(type(value)), "version": VERSION, "content": _flatten(value, "", stacks)}
    arrays: dict[str, Any] = {name: _checked(name, np.concatenate(parts)) for name, parts in stacks.items()}
    arrays["meta"] = np.frombuffer(json.dumps(meta, allow_nan=False).encode(), np.uint8)
    if sum(array.nbytes for array in arrays.values()) > 0.99 * MAX_UNPACKED_BYTES:
        raise LimitError(f"The file would be over its limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def read(path: Path, kind: type[T]) -> T:
    """The `kind` that the file holds. Whatever else it holds gives a `MemoryFileError`."""
    what = _format_name(kind)
    try:
        if path.exists() and not path.is_file():
            raise MemoryFileError(f"{path} is not a file. Name an .npz file.")
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise MemoryFileError(f"{path} unpacks to over the limit of {MAX_UNPACKED_BYTES >> 20} MiB.")
            if (meta := _meta(archive)) is None:
                raise MemoryFileError(f"{path} is not an {what}.")
            if meta["format"] != what:
                raise MemoryFileError(f"{path} is an {str(meta['format'])[:40]!r}, not an {what}.")
            if meta["version"] > VERSION:
                raise MemoryFileError(
                    f"{path} is in format {meta['version']}, newer than the {VERSION} that this release "
                    "reads. Upgrade lsne-edge."
                )
            return _Reader(archive).build(kind, meta["content"], "")
    except MemoryFileError:
        raise
    except Exception as error:  # a damaged archive can raise nearly any built-in exception
        if isinstance(error, FileNotFoundError | PermissionError | NotADirectoryError):
            raise MemoryFileError(f"Cannot read {path}: {error.strerror}.") from error
        raise MemoryFileError(
            f"{path} is damaged, or not an {what} ({str(error)[:200]}). It was left as it is."
        ) from error


def holds(path: Path, kind: type) -> bool:
    """Whether the file says that it is a `kind`, be it newer than this release or damaged further in."""
    if not path.is_file():
        return False
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return bool(_meta(archive)["format"] == _format_name(kind))
    return False


def _meta(archive: zipfile.ZipFile) -> Any:
    if "meta.npy" not in archive.namelist() or archive.getinfo("meta.npy").file_size > _MAX_META_BYTES:
        return None
    return json.loads(_array(archive, "meta").tobytes(), parse_constant=int)


def _format_name(kind: type) -> str:
    return f"lsne-edge {kind.__name__.lower()}"


def _flatten(value: Any, name: str, stacks: dict[str, list[np.ndarray]]) -> Any:
    if isinstance(value, np.ndarray):
        stacks[name].append(value.astype(np.float32) if value.dtype == np.float64 else value)
        return len(value)
    if dataclasses.is_dataclass(value):
        fields = [field.name for field in dataclasses.fields(value)]
        return {key: _flatten(getattr(value, key), f"{name}.{key}".lstrip("."), stacks) for key in fields}
    if isinstance(value, tuple):
        return [_flatten(item, name, stacks) for item in value]
    return value


class _Reader:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._unread: dict[str, np.ndarray] = {}

    def build(self, kind: Any, node: Any, name: str) -> Any:
        if isinstance(kind, types.UnionType):  # always `X | None`
            return None if node is None else self.build(get_args(kind)[0], node, name)
        if dataclasses.is_dataclass(kind) and isinstance(kind, type):
            fields = _fields(kind).items()
            return kind(**{key: self.build(of, node[key], f"{name}.{key}".lstrip(".")) for key, of in fields})
        if get_origin(kind) is tuple and isinstance(node, list):
            return tuple(self.build(get_args(kind)[0], item, name) for item in node)
        if kind in (str, int, float, bool):
            if type(node) is kind or (kind is float and type(node) is int):
                return node
        elif type(node) is int and get_origin(kind) is not tuple:
            return self._take(name, node)
        raise ValueError(f"{name} has the wrong type")

    def _take(self, name: str, rows: int) -> np.ndarray:
        if name not in self._unread:
            self._unread[name] = _checked(name, _array(self._archive, name))
        stack = self._unread[name]
        if not 0 <= rows <= len(stack):
            raise ValueError(f"{name} is too short")
        self._unread[name] = stack[rows:]
        return stack[:rows]


@cache
def _fields(kind: type) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}


def _array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    """Unlike `np.load`, this allocates for the bytes that are there, not for the shape that is claimed."""
    with archive.open(f"{name}.npy") as file:
        np.lib.format.read_magic(file)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if math.prod(shape) * dtype.itemsize != archive.getinfo(f"{name}.npy").file_size - file.tell():
            raise ValueError(f"{name} is not the size that it claims")
        data = file.read(math.prod(shape) * dtype.itemsize + 1)  # to the end, where the checksum is tested
    return np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C").copy()


def _checked(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype.str not in _DTYPES:
        raise ValueError(f"{name} holds {array.dtype}")
    if array.dtype == np.float16:  # by its exponent bits, which is ten times faster than by value
        sound = (array.view(np.uint16) & 0x7C00).max(initial=0) < 0x7C00
    else:
        sound = np.abs(array, dtype=np.float32).max(initial=0) < _LARGEST
    if not sound:
        raise ValueError(f"{name} holds a value that is not finite")
    return array
