"""From a camera or a clip to the few frames worth learning from. The CLI and the daemon share it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from lsne_edge.arrays import Image
from lsne_edge.errors import InputError, LimitError, SourceError
from lsne_edge.limits import MAX_TEACH_FRAMES
from lsne_edge.sources.picking import Picker, Shot
from lsne_edge.sources.source import Frame

log = logging.getLogger(__name__)

DEFAULT_COUNT = 8
SCENE_COUNT = 4
CLEAR_S = 2.0  # for the user to clear the view
SCENE_S = 1.0
WAIT_S = 5.0  # for the object to appear
SETTLE_S = 0.7  # for it to come fully into view
SECONDS_PER_FRAME = 0.5
_OBJECT_SHARE = 0.012  # of the picture; with less changed from the scene, nothing has been brought in
_FROZEN_FRAMES = 10


@dataclass(frozen=True)
class Guidance:
    phase: Literal["scene", "object"]
    message: str
    progress: float  # of the whole recording, from 0 to 1


@dataclass(frozen=True)
class Recording:
    frames: list[Image]
    scene: list[Image]  # the same place without the object; empty if it was never seen so


Guide = Callable[[Guidance], None]
Timed = Iterator[tuple[float, Shot]]  # each shot with its time in seconds


def record(
    frames: Iterable[Frame],
    *,
    live: bool,
    count: int = DEFAULT_COUNT,
    guide: Guide = lambda _: None,
    scene: Sequence[Image] = (),
) -> Recording:
    """Up to `count` sharp, distinct frames, spread over a clip or over a few guided seconds of a camera.

    A live recording first asks for an empty view, unless `scene` shows one. It is paced by the frames' own
    times and never waits for a key. If nothing then comes into view, as on a robot that cannot clear it,
    what the camera sees is taken to show the object.
    """
    if count < 1:
        raise InputError("At least one frame is needed.")
    if count > MAX_TEACH_FRAMES:
        raise LimitError(f"One lesson takes at most {MAX_TEACH_FRAMES} frames.")
    health = _Health()
    timed: Timed = map(health.check, frames)
    empty = [Shot.of(image) for image in scene]
    if live:
        empty = empty or _record_scene(timed, guide)
        timed = _prompt_for_object(timed, empty, max(count, DEFAULT_COUNT) * SECONDS_PER_FRAME, guide)

    changed, unchanged = Picker(count), Picker(count)
    for _, shot in timed:
        if not shot.is_black:
            (changed if _shows_more_than(empty, shot) else unchanged).offer(shot)
    health.conclude()
    if changed.offered:
        return Recording(changed.pick(), [shot.image for shot in empty])
    if not unchanged.offered:
        raise SourceError(f"{health.source} went black. Check its lens cap and the light.")
    return Recording(unchanged.pick(), list(scene))


def record_scene(frames: Iterable[Frame], *, live: bool, guide: Guide = lambda _: None) -> list[Image]:
    """A few views of a place without the object. Unlike the object's frames, they may all be alike."""
    health = _Health()
    timed = map(health.check, frames)
    picker = Picker(2 * SCENE_COUNT)
    for shot in _record_scene(timed, guide) if live else (shot for _, shot in timed):
        if not shot.is_black:
            picker.offer(shot)
    health.require_light()
    return picker.pick()


def without_black(photos: Iterable[Frame]) -> Iterator[Image]:
    """Every photo that shows something; the others are named in a warning."""
    health = _Health()
    for photo in photos:
        if health.check(photo)[1].is_black:
            log.warning("%s is black. Skipped it.", photo.source)
        else:
            yield photo.image
    health.require_light()


def _record_scene(timed: Timed, guide: Guide) -> list[Shot]:
    shots: list[Shot] = []
    for elapsed, shot in _for_seconds(timed, CLEAR_S + SCENE_S):
        guide(
            Guidance(
                "scene",
                "Clear the view: take the object and your hands away.",
                0.3 * elapsed / (CLEAR_S + SCENE_S),
            )
        )
        if elapsed >= CLEAR_S + SCENE_S * len(shots) / SCENE_COUNT and len(shots) < SCENE_COUNT:
            shots.append(shot)
    # Someone who is slow to clear the view, or quick to fill it, is in only the first or last of these.
    usual = min(shots, key=lambda shot: sum(shot.change_from(other) for other in shots))
    return [shot for shot in shots if not shot.is_black and not _shows_more_than([usual], shot)]


def _prompt_for_object(timed: Timed, empty: list[Shot], seconds: float, guide: Guide) -> Timed:
    for elapsed, shot in _for_seconds(timed, WAIT_S):
        guide(
            Guidance(
                "object", "Now hold up the object, if it is not in view yet.", 0.3 + 0.1 * elapsed / WAIT_S
            )
        )
        if _shows_more_than(empty, shot):
            break
    for elapsed, shot in _for_seconds(timed, SETTLE_S + seconds):
        guide(
            Guidance(
                "object", "Turn it slowly to show every side.", 0.4 + 0.6 * elapsed / (SETTLE_S + seconds)
            )
        )
        if elapsed >= SETTLE_S:
            yield elapsed, shot


def _for_seconds(timed: Timed, seconds: float) -> Timed:
    """Shots, with the time since the first."""
    elapsed, previous = 0.0, None
    for time, shot in timed:
        if previous is not None:
            elapsed += min(abs(time - previous), 1.0)  # robots set their clocks late, by years
        previous = time
        yield min(elapsed, seconds), shot
        if elapsed >= seconds:
            return
    raise SourceError("The camera stopped before the recording was finished.")


def _shows_more_than(empty: Sequence[Shot], shot: Shot) -> bool:
    return all(shot.change_from(view) > _OBJECT_SHARE for view in empty)


class _Health:
    """Notices a camera that shows nothing, or the same thing for ever."""

    def __init__(self) -> None:
        self.source = "The source"
        self._first: Shot | None = None
        self._previous: Image | None = None
        self._frames = self._repeats = 0
        self._lit = self._moved = False

    def check(self, frame: Frame) -> tuple[float, Shot]:
        shot = Shot.of(frame.image)
        self.source = frame.source
        self._first = self._first or shot
        self._lit = self._lit or not shot.is_black
        self._moved = self._moved or shot.change_from(self._first) > 0
        pixels = frame.image[::8, ::8].copy()  # not averaged: a working sensor's noise always shows in them
        self._repeats += (
            frame.index > 0 and self._previous is not None and np.array_equal(pixels, self._previous)
        )
        self._previous = pixels
        self._frames += 1
        return frame.time, shot

    def require_light(self) -> None:
        if not self._frames:
            raise SourceError("The source gave no frames.")
        if not self._lit:
            raise SourceError(
                f"{self.source} shows only black. Check the lens cap, privacy shutter and light."
            )

    def conclude(self) -> None:
        self.require_light()
        # A codec keeps refining a still picture, so not every frame of a frozen stream is an exact repeat.
        if self._frames >= _FROZEN_FRAMES and not self._moved and self._repeats > self._frames / 3:
            raise SourceError(
                f"{self.source} is frozen: its picture never changes. Reconnect or restart the camera."
            )
