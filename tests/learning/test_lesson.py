import numpy as np
import pytest

from lsne_edge.learning.base import fit_base
from lsne_edge.learning.expansion import expand
from lsne_edge.learning.head import Head
from lsne_edge.learning.lesson import lineage, refine

LABELS = ["mug", "fruit", "apple", "pear", "gala", "gala"]
PARENTS = {"apple": "fruit", "pear": "fruit", "gala": "apple"}


@pytest.mark.parametrize(
    ("logits", "answer"),
    [
        ([9, 8, 7, 0, 0, 0], "mug"),
        ([0, 9, 5, 5, 0, 0], "fruit"),  # like no child
        ([0, 5, 9, 9, 0, 0], "fruit"),  # like two children
        ([0, 5, 9, 6, 0, 0], "apple"),
        ([0, 5, 2, 6, 0, 9], "gala"),  # by its second lesson, although its parent's own row is weak
    ],
)
def test_the_answer_is_the_finest_sure_label(logits, answer):
    assert LABELS[refine(np.array(logits), LABELS, PARENTS)] == answer


def test_refining_never_leaves_the_family_of_the_largest_logit():
    for logits in np.random.default_rng(0).normal(size=(300, 6)):
        answer, best = LABELS[refine(logits, LABELS, PARENTS)], LABELS[logits.argmax()]
        assert lineage(answer, PARENTS)[-1] == lineage(best, PARENTS)[-1]
        assert refine(logits, LABELS, {}) == logits.argmax()


def test_a_circle_of_parents_is_refused():
    with pytest.raises(ValueError, match="kind of itself"):
        lineage("a", {"a": "b", "b": "a"})


def test_taught_kinds_get_their_label_and_an_untaught_kind_mostly_keeps_the_parent(world):
    world.centres[8:11] = world.centres[15] + 0.6 * world.rng.normal(size=(3, 48))
    classes = [(f"class {k}", world.draw(k, 40)) for k in range(8)]
    base = fit_base([*classes, ("apple", world.sample([8, 9, 10])[0])])
    lessons = [world.lesson(k, shots=5, parent="apple") for k in (8, 9)]
    head, labels = Head(base, expand(base, lessons)), [*base.labels, "class 8", "class 9"]
    parents = {"class 8": "apple", "class 9": "apple"}
    for k, wanted, least in ((0, "class 0", 48), (8, "class 8", 40), (9, "class 9", 40), (10, "apple", 30)):
        answers = [labels[refine(logits, labels, parents)] for logits in head.logits(world.draw(k, 50))]
        assert answers.count(wanted) >= least
