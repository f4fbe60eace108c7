import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from lsne_edge.learning import hidden
from lsne_edge.learning.base import adopt_base, fit_base
from lsne_edge.learning.expansion import expand
from lsne_edge.learning.head import Head
from lsne_edge.learning.sgd import cross_entropy_gradient


def test_a_base_names_its_classes(world, base):
    x, y = world.sample(range(8))
    assert (base.logits(x).argmax(axis=1) == y).mean() > 0.97


def test_whitening_sees_past_a_nuisance_that_all_classes_share():
    rng = np.random.default_rng(0)
    centres, light = 3 + 0.3 * rng.normal(size=(6, 32)), rng.normal(size=32)
    x = centres[:, None] + rng.normal(size=(6, 100, 1)) * light + 0.1 * rng.normal(size=(6, 100, 32))
    base = fit_base((str(k), rows[:50]) for k, rows in enumerate(x))
    assert (base.logits(x[:, 50:]).argmax(axis=-1) == np.arange(6)[:, None]).mean() > 0.97


@pytest.mark.parametrize("width", [0, 32])
@pytest.mark.parametrize(("classes", "distinct", "copies"), [(1, 1, 1), (1, 1, 20), (1, 20, 1), (2, 1, 5)])
def test_the_smallest_bases_can_be_taught(world, classes, distinct, copies, width):
    photos = [np.tile(world.draw(k, distinct), (copies, 1)) for k in range(classes)]
    base = fit_base(((str(k), x) for k, x in enumerate(photos)), hidden=width, steps=200)
    head = Head(base, expand(base, [world.lesson(9)]))
    x, y = world.sample([*range(classes), 9])
    assert (head.logits(x).argmax(axis=1) == np.minimum(y, classes)).mean() > 0.85


@pytest.mark.parametrize("dim", [384, 505, 1280])
def test_a_base_class_takes_at_most_16_kb(dim):
    base = fit_base([("a", np.random.default_rng(0).normal(size=(40, dim)))])
    mixture = base.mixtures[0]
    assert mixture.counts.nbytes + 2 * mixture.means.nbytes + base.weight.nbytes < 15_500


def test_the_memory_that_fitting_uses_is_bounded(world, monkeypatch):
    monkeypatch.setattr("lsne_edge.learning.base.KEPT_IN_ALL", 1000)

    def peak(classes):
        tracemalloc.start()
        fit_base(((str(k), world.draw(k, 2000)) for k in range(classes)), components=1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return used

    assert peak(16) < 1.3 * peak(2)


def test_an_adopted_layer_keeps_its_logits_and_protects_classes_without_samples(world):
    weight = world.centres[:8].astype(np.float32)
    bias = -0.5 * (weight**2).sum(axis=1)
    base = adopt_base(list("abcdefgh"), weight, bias, world.sample(range(4))[0])
    x, y = world.sample(range(8))
    assert np.array_equal(base.logits(x), x @ weight.T + bias)
    assert (base.logits(np.array([one.mean for one in base.mixtures])).argmax(axis=1) == range(8)).all()
    head = Head(base, expand(base, [world.lesson(k) for k in range(8, 16)]))
    assert (head.logits(x).argmax(axis=1) == y)[y >= 4].mean() > 0.9


def test_hidden_layer_gradients_match_torch():
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)
    layers = [rng.normal(size=shape) for shape in ((6, 9), (9,), (4, 9), (4,))]
    x, y = rng.normal(size=(20, 6)), rng.integers(4, size=20)
    features, logits = hidden.forward(layers, x)
    ours = hidden.backward(layers, x, features, cross_entropy_gradient(logits, y))
    w = [torch.tensor(layer, requires_grad=True) for layer in layers]
    theirs = (torch.tensor(x) @ w[0] + w[1]).relu() @ w[2].T + w[3]
    torch.nn.functional.cross_entropy(theirs, torch.tensor(y), reduction="sum").backward()
    for gradient, tensor in zip(ours, w, strict=True):
        assert gradient == pytest.approx(tensor.grad.numpy(), abs=1e-9)


def test_a_damaged_base_is_refused(world):
    base = world.base()
    for change in (
        {"kind": "other"},
        {"bias": base.bias[1:]},
        {"mixtures": ()},
        {"offset": base.offset * np.nan},
    ):
        with pytest.raises(ValueError, match="base"):
            replace(base, **change)
    with pytest.raises(ValueError, match="at least one class"):
        fit_base([])
