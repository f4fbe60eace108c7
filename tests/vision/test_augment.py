import numpy as np
import pytest

from lsne_edge.vision.augment import augment


def test_variants_are_cropped_flipped_and_tinted():
    image = np.zeros((60, 90, 3), np.uint8)
    image[:, :45] = 100
    rng = np.random.default_rng(0)
    variants = [augment(image, rng) for _ in range(200)]
    assert all(36 <= len(one) <= 60 and abs(one.shape[1] / len(one) - 1.5) < 0.05 for one in variants)
    assert np.mean([one[0, 0].any() for one in variants]) == pytest.approx(0.5, abs=0.1)
    colours = np.array([one.max(axis=(0, 1)) for one in variants], float)
    assert colours.mean() == pytest.approx(100, abs=5)
    assert 2 < (colours[:, 0] - colours[:, 2]).std() < 15
    assert (image[:, :45] == 100).all()


def test_a_single_pixel_survives():
    assert augment(np.full((1, 1, 3), 9, np.uint8), np.random.default_rng(0)).shape == (1, 1, 3)
