import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_edge import drawing
from lsne_edge.drawing import DARK, WHITE, annotate, contact_sheet, lettering
from lsne_edge.results import Detection, Prediction


def found(label, box):
    return Prediction(label, 0.9, label, [Detection(label, 0.9, box)])


def test_a_box_is_drawn_in_its_place_on_a_copy():
    image = np.zeros((200, 300, 3), np.uint8)
    rows, columns = np.nonzero(annotate(image, found("a", (100, 100, 200, 150))).any(axis=2))
    assert np.allclose([columns.min(), columns.max(), rows.max()], [100, 200, 150], atol=2)
    assert not image.any()


@pytest.mark.parametrize("labels", [("кружка", "чашка!"), ("杯子", "瓶子"), ("كوب", "قلم")])
@pytest.mark.parametrize("fontconfig", [True, False])
def test_labels_in_any_script_can_be_told_apart(labels, fontconfig, monkeypatch):
    if not fontconfig:
        monkeypatch.setenv("PATH", "")
    drawing._font_for.cache_clear()
    assert not np.array_equal(*(lettering.__wrapped__(label, 20, WHITE, DARK) for label in labels))


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.integers(1, 80), st.integers(1, 80), st.text("Wé <{%", min_size=1, max_size=100))
def test_any_label_fits_any_picture(width, height, label):
    image = np.zeros((height, width, 3), np.uint8)
    drawn = annotate(image, found(label, (0, 0, width, height)))
    assert drawn.shape == image.shape and drawn.any()


def test_a_contact_sheet_shows_every_image():
    shapes = [(1, 900), (500, 20), (64, 64), (1080, 1920), (3, 3)]
    sheet = contact_sheet([np.full((*shape, 3), 100 + i, np.uint8) for i, shape in enumerate(shapes)])
    assert set(range(100, 105)) <= set(np.unique(sheet))
