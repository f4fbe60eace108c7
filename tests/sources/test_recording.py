import itertools
import weakref

import cv2
import numpy as np
import pytest

from lsne_bench.serving import write_clip
from lsne_edge.errors import InputError, LimitError, SourceError
from lsne_edge.simulation import empty_frames, turning_frames
from lsne_edge.sources import Frame, open_source
from lsne_edge.sources.lesson import gather
from lsne_edge.sources.recording import record

SIZE = (256, 192)
EMPTY = empty_frames("office", 40, size=SIZE)
MUG = turning_frames("mug", "office", 64, size=SIZE)


def filmed(images):
    return (Frame.of(image, "camera", index, index / 10) for index, image in enumerate(images))


def places(chosen, among):
    return [next(i for i, image in enumerate(among) if image is one) for one in chosen]


def test_the_pick_is_spread_over_the_clip_and_avoids_blur():
    clip = [image if index % 3 == 0 else cv2.blur(image, (9, 9)) for index, image in enumerate(MUG)]
    picked = places(record(filmed(clip), live=False).frames, clip)
    assert len(picked) == 8 and all(index % 3 == 0 for index in picked)
    assert np.diff([0, *picked, 64]).max() <= 16


def test_a_long_pause_is_one_view():
    rng = np.random.default_rng(0)
    pause = [cv2.add(MUG[0], rng.integers(0, 4, MUG[0].shape, np.uint8)) for _ in range(100)]
    clip = pause + MUG[4:]
    assert sum(index < 100 for index in places(record(filmed(clip), live=False).frames, clip)) == 1
    assert len(record(filmed(pause), live=False).frames) == 1


def test_a_long_clip_is_not_held_in_memory():
    alive, most = weakref.WeakValueDictionary(), 0

    def long_clip():
        nonlocal most
        for index in range(600):
            alive[index] = image = MUG[index % 61].copy()
            most = max(most, len(alive))
            yield image

    assert len(record(filmed(long_clip()), live=False).frames) == 8
    assert most < 60


def test_a_live_capture_guides_from_the_empty_view_to_the_object():
    said = []
    recording = record(filmed(itertools.chain(EMPTY, itertools.cycle(MUG))), live=True, guide=said.append)
    assert len(places(recording.frames, MUG)) == 8 and places(recording.scene, EMPTY)
    assert [phase for phase, _ in itertools.groupby(step.phase for step in said)] == ["scene", "object"]
    progress = [step.progress for step in said]
    assert progress == sorted(progress) and (progress[0], progress[-1]) == (0, 1)


def test_an_object_that_lingers_stays_out_of_the_scene():
    recording = record(filmed(itertools.chain(MUG[:22], EMPTY[:15], itertools.cycle(MUG))), live=True)
    assert len(places(recording.scene, EMPTY)) == 3


def test_a_robot_that_cannot_clear_its_view_learns_what_it_sees():
    rng = np.random.default_rng(0)
    still = (cv2.add(MUG[0], rng.integers(0, 4, MUG[0].shape, np.uint8)) for _ in itertools.count())
    recording = record(filmed(still), live=True)
    assert recording.scene == [] and np.abs(recording.frames[0].astype(int) - MUG[0]).max() < 4


def test_a_change_of_exposure_is_not_an_object():
    brighter = [cv2.convertScaleAbs(image, alpha=0.8) for image in EMPTY]
    recording = record(filmed(itertools.chain(EMPTY[:35], brighter[:30], itertools.cycle(MUG))), live=True)
    assert len(places(recording.frames, MUG)) == 8


def test_frames_that_show_only_the_given_scene_are_left_out():
    recording = record(filmed(EMPTY + MUG + EMPTY), live=False, scene=EMPTY[:1])
    assert len(places(recording.frames, MUG)) == 8


@pytest.mark.parametrize("live", [False, True])
def test_a_black_or_frozen_camera_is_refused(live):
    noise = np.random.default_rng(0).integers(0, 24, (8, 192, 256, 3), np.uint8)
    with pytest.raises(SourceError, match=r"black.*lens cap"):
        record(filmed(list(noise) * 20), live=live)
    with pytest.raises(SourceError, match="frozen"):
        record(filmed([MUG[0]] * 160), live=live)


def test_a_dim_room_is_not_black():
    assert record(filmed([image // 6 for image in MUG]), live=False).frames


def test_a_frozen_picture_is_noticed_through_a_codec(tmp_path):
    with pytest.raises(SourceError, match="frozen"):
        record(open_source(str(write_clip(tmp_path / "frozen.mp4", [MUG[0]] * 60))), live=False)


def test_a_camera_that_stops_early_teaches_nothing():
    with pytest.raises(SourceError, match="stopped"):
        record(filmed(EMPTY + MUG[:10]), live=True)


def test_counts_past_the_limits_are_refused():
    with pytest.raises(InputError):
        record(filmed(MUG), live=False, count=0)
    with pytest.raises(LimitError):
        record(filmed(MUG), live=False, count=10**6)


def test_every_photo_is_used_but_black_ones_and_the_scene(tmp_path, caplog):
    (tmp_path / "empty").mkdir()
    photos = {f"{i:02}.png": MUG[5 * i] for i in range(12)} | {"cap.png": 0 * MUG[0], "empty/a.png": EMPTY[0]}
    for name, image in photos.items():
        cv2.imwrite(str(tmp_path / name), image)
    frames, scene = gather(str(tmp_path), str(tmp_path / "empty"))
    assert (len(list(frames)), len(scene)) == (12, 1) and "cap.png is black" in caplog.text
    assert len(gather(str(tmp_path), [], count=5)[0]) == 5
    with pytest.raises(InputError, match="same photos"):
        gather(str(tmp_path), str(tmp_path))
