from hypothesis import given, settings
from hypothesis import strategies as st

from lsne_edge.daemon.events import Hub
from lsne_edge.daemon.steady import Steady
from lsne_edge.results import Detection, Prediction


def play(frames, period_s=0.1):
    """Each frame is a string of one-letter labels, the best first."""
    hub, events = Hub(), []
    steady = Steady(hub)
    with hub.listening(lambda event: events.append((event["type"], event["label"]))):
        for index, labels in enumerate(frames):
            objects = [Detection(label, 0.9, (0, 0, 1, 1)) for label in labels]
            steady.update(Prediction(labels[:1] or None, 0.9, None, objects), index * period_s)
        held = steady.label
        steady.keep(())
    return held, events


def test_one_stray_frame_changes_nothing_at_any_rate():
    for period_s in (0.01, 0.1, 5.0):
        assert play(["", "a", "", ""], period_s) == (None, [])
        held, events = play(["a"] * 100 + [""] + ["a"], period_s)
        assert held == "a"
        assert events == [("appeared", "a"), ("label", "a"), ("left", "a"), ("label", None)]


def test_a_label_leaves_when_its_object_does():
    assert play(["a"] * 10 + [""] * 10)[0] is None


def test_two_objects_that_swap_places_as_best_keep_one_label():
    held, events = play(["ab"] * 10 + ["ba", "ab"] * 20)
    assert held == "a"
    assert [label for kind, label in events if kind == "label"] == ["a", None]


def test_a_lasting_rival_takes_over():
    assert play(["ab"] * 10 + ["ba"] * 10)[0] == "b"


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from(["", "a", "b", "ab", "ba"]), max_size=60), st.floats(0.01, 3))
def test_every_appearance_is_followed_by_one_leaving(frames, period_s):
    _, events = play(frames, period_s)
    for label in "ab":
        kinds = [kind for kind, name in events if name == label and kind != "label"]
        assert kinds == ["appeared", "left"] * (len(kinds) // 2)
