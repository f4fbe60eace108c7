import cv2
import numpy as np
import pytest

from lsne_edge import Recognizer
from lsne_edge.memory.prior import shipped_prior
from lsne_edge.vision.foreground import _person
from lsne_edge.vision.patches import look

BOTTLES = {100: 3, 250: 2, 600: 1, 750: 2, 1000: 2, 1150: 3}
HANDS = {360: (0, 0, 190, 110), 500: (0, 0, 380, 115)}  # model-labelled boxes


@pytest.fixture(scope="module")
def clip(shared_data):
    video = cv2.VideoCapture(str(shared_data / "bottles.mp4"))
    frames = (video.read()[1] for _ in range(1151))
    return {index: frame for index, frame in enumerate(frames) if index % 10 == 0}


@pytest.mark.parametrize("scene", [(), (290, 300)])
def test_bottles_are_counted_and_no_hand_is_boxed(clip, tmp_path, scene):
    robot = Recognizer.open(tmp_path / "m.npz")
    robot.teach("bottle", [clip[i] for i in range(330, 451, 20)], scene=[clip[i] for i in scene])
    assert {index: len(robot.predict(clip[index]).objects) for index in BOTTLES} == BOTTLES
    for index, hand in HANDS.items():
        boxes = [one.box for one in robot.predict(clip[index]).objects]
        assert len(boxes) >= 2 and all(bottom > hand[3] + 100 and top > 40 for _, top, _, bottom in boxes)


def test_the_hand_is_told_from_what_it_holds(clip):
    robot = Recognizer.open()
    person = _person(shipped_prior(robot.card).probes, look(robot.extractor, clip[370]).tokens)
    assert person[2, 3] and not person[6:].any() and not person[:, 8:].any()


def test_two_photos_name_a_thing_in_other_places(shared_data, tmp_path):
    robot = Recognizer.open(tmp_path / "m.npz")
    photos = {folder.name: sorted(folder.iterdir()) for folder in (shared_data / "subjects").iterdir()}
    taught = ("teapot", "duck_toy", "cat", "backpack_dog")
    for name in taught:
        robot.teach(name, photos[name][:2])
    assert np.mean([robot.predict(path).label == name for name in taught for path in photos[name][2:]]) >= 0.8
    assert (
        np.mean(
            [
                robot.predict(paths[0]).label is not None
                for name, paths in photos.items()
                if name not in taught
            ]
        )
        <= 0.1
    )


def pan(photo):
    height, width = photo.shape[:2]
    for i in range(5):
        centre = width * (0.3 + 0.1 * i), height * (0.5 + 0.2 * (-1) ** i)
        move = cv2.getRotationMatrix2D(centre, 12 * (i - 2), 1.3 + 0.1 * (i % 3))
        yield cv2.warpAffine(photo, move, (width, height), borderMode=cv2.BORDER_REFLECT)


def test_a_pan_over_a_crate_seldom_takes_a_part_of_it_for_a_moving_object(shared_data, tmp_path):
    robot = Recognizer.open(tmp_path / "m.npz")
    for name in ("10", "11", "14", "17", "21", "22"):
        robot.teach(name, list(pan(cv2.imread(str(shared_data / f"backgrounds/shop-{name}.jpg")))))
    assert [one.cue for one in robot.memory.taught].count("moving") <= 2
