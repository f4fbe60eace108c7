import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_edge.charts import confusion_plot, worst_photos
from lsne_edge.errors import InputError
from lsne_edge.evaluation import evaluate_photos
from lsne_edge.results import ClassInfo, Prediction

CLASSES = [
    ClassInfo("apple", "base", 9),
    ClassInfo("gala", "taught", 5, "apple"),
    ClassInfo("mug", "taught", 8),
]


def answered(*photos):
    """Each photo is (true label, answer, score), and stands for its own prediction."""

    def predict(photo):
        if photo[1] == "unreadable":
            raise InputError("Cannot read it.")
        return Prediction(photo[1], photo[2], photo[1] or "mug")

    return evaluate_photos(predict, [(p[0], f"{i}.png", p) for i, p in enumerate(photos)], CLASSES)


def test_a_finer_answer_is_right_and_a_coarser_one_is_not():
    found = answered(("apple", "gala", 0.9), ("gala", "apple", 0.9))
    assert [score.accuracy for score in found.classes] == [1, 0]


def test_strangers_are_counted_apart_and_spelling_is_forgiven():
    found = answered(("Mug ", "mug", 0.9), ("mug", None, 0.4), ("cat", None, 0.1), ("cat", "mug", 0.6))
    assert (found.photos, found.accuracy, found.nearest_accuracy, found.strangers_named) == (2, 0.5, 1, 0.5)


def test_sure_wrong_names_are_the_worst(caplog):
    found = answered(
        ("mug", None, 0.4),
        ("mug", "gala", 0.6),
        ("mug", None, 0.1),
        ("mug", "gala", 0.9),
        ("mug", "unreadable", 0),
    )
    assert [mistake.score for mistake in found.worst] == [0.9, 0.6, 0.1, 0.4]
    assert found.photos == 4 and "Cannot read it" in caplog.text


def test_nothing_to_evaluate():
    with pytest.raises(InputError, match="None of the photos"):
        answered(("mug", "unreadable", 0))
    with pytest.raises(InputError, match="no classes"):
        evaluate_photos(None, [], [])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["gala", "mug"]), st.sampled_from(["gala", "mug", ""])), min_size=1)
)
def test_the_counts_agree_with_counting_by_hand(pairs):
    found = answered(*((label, answer or None, 0.5) for label, answer in pairs))
    assert found.accuracy == pytest.approx(sum(label == answer for label, answer in pairs) / len(pairs))
    for score in found.classes:
        other = "mug" if score.label == "gala" else "gala"
        row = [round(score.accuracy * score.photos), score.mistaken_for.get(other, 0), score.unknown]
        assert row == [pairs.count((score.label, answer)) for answer in (score.label, other, "")]


def test_the_charts_show_mistakes_in_red(tmp_path, monkeypatch):
    def redness(picture):
        return (picture[..., 2].astype(int) - picture[..., 1] > 100).sum()

    monkeypatch.chdir(tmp_path)
    cv2.imwrite("0.png", np.full((50, 80, 3), 128, np.uint8))
    right, wrong = answered(("mug", "mug", 0.9)), answered(("mug", "gala", 0.9))
    for draw in (confusion_plot, worst_photos):
        assert redness(draw(right)) == 0 and redness(draw(wrong)) > 500
