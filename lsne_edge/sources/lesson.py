"""The frames of one lesson, from whatever kind of source the user named."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from lsne_edge.arrays import Image
from lsne_edge.errors import InputError, LimitError
from lsne_edge.limits import MAX_TEACH_FRAMES
from lsne_edge.sources import Frame, Source, open_source
from lsne_edge.sources.images import Photos
from lsne_edge.sources.recording import DEFAULT_COUNT, Guidance, Guide, record, record_scene, without_black


def gather(
    shown: str | list[Image] | None,
    scene: str | list[Image],
    *,
    count: int | None = None,
    guide: Guide = lambda _: None,
    at_least: int | None = None,
) -> tuple[Iterable[Image], list[Image]]:
    """Frames of the object and of the empty scene, each given as pictures or as the name of a source.

    With no `count`, every photo is used, read as needed.
    """
    scene_photos: set[Path] = set()
    if isinstance(scene, str):
        with open_source(scene, at_least=at_least) as source:
            scene = record_scene(source, live=source.live, guide=guide)
        if isinstance(source, Photos):
            scene_photos = {path.resolve() for path in source.paths}
    if isinstance(shown, list):
        return shown, scene
    with open_source(shown, at_least=at_least) as source:
        if isinstance(source, Photos):
            source.paths = [path for path in source.paths if path.resolve() not in scene_photos]
            if not source.paths:
                raise InputError("The scene should show the place without the object, not the same photos.")
            if count is None or count >= len(source.paths):
                return _every_photo(source), scene
        frames = _with_progress(source, guide)
        recording = record(frames, live=source.live, count=count or DEFAULT_COUNT, guide=guide, scene=scene)
    return recording.frames, recording.scene


def _with_progress(source: Source, guide: Guide) -> Iterator[Frame]:
    for done, frame in enumerate(source):
        if source.length:
            guide(Guidance("object", "Choosing the best frames.", min(done / source.length, 1)))
        yield frame


def _every_photo(photos: Photos) -> Iterator[Image]:
    if len(photos.paths) > MAX_TEACH_FRAMES:
        raise LimitError(
            f"{photos.name} holds {len(photos.paths)} images, and one lesson takes at most "
            f"{MAX_TEACH_FRAMES}. With --frames N, the best N are picked."
        )
    return without_black(iter(photos))
