import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_edge.vision.building import dead_leaves
from lsne_edge.vision.colour import PAINT, colour_histogram
from lsne_edge.vision.resize import centre_crop, patch_grid, shrink

quick = settings(max_examples=60, derandomize=True, deadline=None)
sides = st.integers(1, 1500)


@quick
@given(sides, sides, st.integers(1, 300), st.integers(1, 300))
def test_any_size_is_reached_and_a_flat_colour_stays(width, height, to_width, to_height):
    result = shrink(np.full((height, width, 3), (10, 130, 250), np.uint8), to_width, to_height)
    assert result.shape == (to_height, to_width, 3)
    assert (result == (10, 130, 250)).all()


@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (1920, 1080), (4000, 3000)])
def test_shrinking_stays_near_the_exact_area_average(size):
    image = dead_leaves(0, *size) if size[0] < 4000 else np.tile(dead_leaves(0, 1000, 750), (4, 4, 1))
    exact = cv2.resize(image, (252, 196), interpolation=cv2.INTER_AREA)
    assert np.abs(shrink(image, 252, 196) - exact.astype(float)).mean() < 1


def test_fine_stripes_do_not_alias():
    stripes = np.zeros((1080, 1920, 3), np.uint8)
    stripes[:, ::2] = 255
    assert np.ptp(shrink(stripes, 294, 168)) <= 2


@quick
@given(st.integers(1, 20000), st.integers(1, 20000), st.integers(1, 2048))
def test_a_grid_uses_most_of_its_tokens_and_no_more(width, height, tokens):
    rows, cols = patch_grid(width, height, tokens)
    assert tokens / 2 <= rows * cols <= tokens


def test_a_grid_has_the_shape_of_its_picture():
    assert [patch_grid(*size, 256) for size in [(9, 9), (16, 9), (9, 16)]] == [(16, 16), (12, 21), (21, 12)]


def test_a_centre_crop_is_the_usual_one():
    image = dead_leaves(0, 400, 256)
    assert (centre_crop(image, 224, 224, 0.875) == image[16:240, 88:312]).all()


def test_the_colour_histogram_is_that_of_its_definition_and_skips_paint():
    patches = np.random.default_rng(0).integers(0, 256, (5, 14, 14, 3), np.uint8)
    expected = np.zeros((11, 11))
    for b, g, r in patches[:, [1, 5, 8, 12]][:, :, [1, 5, 8, 12]].reshape(-1, 3) / 255:
        total = r + g + b + 0.15
        u = np.exp(-0.5 * (((r - g) / total - np.linspace(-0.3, 0.6, 11)) / 0.054) ** 2)
        v = np.exp(-0.5 * (((r + g - 2 * b) / (1.7 * total) - np.linspace(-0.4, 0.55, 11)) / 0.057) ** 2)
        u, v = np.maximum(u, np.exp(-30)), np.maximum(v, np.exp(-30))
        expected += np.outer(u / u.sum(), v / v.sum()) / 80
    painted = np.concatenate([patches, np.full_like(patches, PAINT)]).reshape(10, -1)
    assert colour_histogram(painted, 14) == pytest.approx(np.sqrt(expected).ravel(), abs=1e-3)
    assert not colour_histogram(painted[5:], 14).any()
