"""What every source looks like from outside."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lsne_edge.arrays import Image


@dataclass(frozen=True, eq=False)
class Frame:
    image: Image
    size: tuple[int, int]  # width and height of the original, of which `image` may be a smaller copy
    source: str  # safe to show; for a photo, its own path
    index: int  # within `source`, so always 0 for a photo
    time: float  # of capture, in seconds since the epoch

    @classmethod
    def of(cls, image: Image, source: str, index: int, time: float) -> Frame:
        """A frame at its full size."""
        return cls(image, (image.shape[1], image.shape[0]), source, index, time)


class Source(ABC):
    """Iterate for frames; leave the `with` block to release the device or file."""

    name: str
    live = False  # never ends, and drops the frames that nobody is waiting for
    fps: float | None = None  # None for photos, which have nothing to do with each other
    length: int | None = None  # frames to expect, where that is known

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    def close(self) -> None:  # noqa: B027  (photos hold nothing open)
        """Release what the source holds."""

    def __enter__(self) -> Source:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def public_name(spec: str) -> str:
    """`spec` with no credentials. Cameras take them before an `@`, in the query or as `key=` in the path."""
    scheme, separator, rest = spec.partition(":/")
    if not separator:
        return spec
    login, _, address = rest.lstrip("/").rpartition("@")
    if "=" in login and re.search(r"[/?]", login):  # that @ may be inside a password in the query
        address = "…"
    return f"{scheme}://" + re.split(r"[?#;&]|[^/?]*=", address)[0]
