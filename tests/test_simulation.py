import numpy as np
import pytest

from lsne_edge.simulation import OBJECTS, ROOMS, Placed, render


@pytest.mark.parametrize("name", OBJECTS)
def test_the_true_box_is_tight_and_the_size_is_as_asked(name):
    empty, _ = render("lounge")
    image, [(left, top, right, bottom)] = render("lounge", [Placed(name, size=0.5, turn=40)])
    changed = (image != empty).any(axis=2)
    assert abs(max(right - left, bottom - top) - 240) <= 2
    assert not changed[:top].any() and changed[top : top + 3].any()
    assert changed[top:bottom, left:right].mean() > 0.4


def test_a_box_ends_at_the_edge_of_the_frame():
    assert render("office", [Placed("ball", x=1, y=0)])[1][0][1:3] == (0, 640)


def test_frames_are_seeded_and_rooms_differ():
    assert np.array_equal(render("office", seed=1)[0], render("office", seed=1)[0])
    assert not np.array_equal(render("office", seed=1)[0], render("office", seed=2)[0])
    assert len({round(render(room)[0].mean()) for room in ROOMS}) == len(ROOMS)
