import copy
from dataclasses import replace

import numpy as np
import pytest

from lsne_edge.learning.base import fit_base, standardise
from lsne_edge.learning.expansion import DEFAULT, PAPER, Expansion, expand, gradients
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.head import Head
from lsne_edge.learning.lesson import Lesson
from lsne_edge.learning.replay import Batch
from lsne_edge.learning.sgd import Sgd, log_sum_exp


def every_kind_of_lesson(world):
    return [
        world.lesson(8),
        world.lesson(9, shots=1),
        world.lesson(10, label="class 9"),
        world.lesson(11, parent="class 0"),
        world.lesson(12, shots=20, parent="class 8"),
        world.lesson(13, label="class 1"),
    ]


def test_new_classes_are_learned_and_old_ones_kept(world, base):
    head = Head(base, expand(base, [world.lesson(k) for k in range(8, 16)]))
    x, y = world.sample(range(16))
    right = head.logits(x).argmax(axis=1) == y
    assert right[y < 8].mean() > 0.95
    assert right[y >= 8].mean() > 0.9


@pytest.mark.parametrize("recipe", [PAPER, replace(PAPER, inner=5), replace(DEFAULT, inner=5)])
def test_the_papers_recipe_and_deeper_expansion_learn(world, recipe):
    base = world.base("hidden")
    head = Head(base, expand(base, [world.lesson(k, shots=10) for k in (8, 9)], recipe))
    x, y = world.sample(range(10))
    assert (head.logits(x).argmax(axis=1) == y).mean() > 0.95


def test_base_logits_stay_bit_identical(world, base):
    x, untouched = world.sample(range(16))[0], copy.deepcopy(base)
    recipe = replace(DEFAULT, inner=5 if base.kind == "hidden" else 0)
    for lessons in ([], every_kind_of_lesson(world)):
        logits = Head(base, expand(base, lessons, recipe)).logits(x)
        assert logits.shape == (len(x), 8 + len(lessons))
        assert logits[:, :8].tobytes() == untouched.logits(x).tobytes()


def test_rows_depend_on_neither_order_nor_names(world, base):
    lessons = every_kind_of_lesson(world)
    lessons.append(replace(lessons[0], label="the same photos again"))
    first = expand(base, lessons)
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(lessons))
        names = {label: label[::-1] for label in (*base.labels, *(lesson.label for lesson in lessons))}
        renamed = [replace(one, label=names[one.label], parent=names.get(one.parent)) for one in lessons]
        again = expand(replace(base, labels=tuple(map(names.get, base.labels))), [renamed[i] for i in order])
        assert np.array_equal(again.weight, first.weight[order])
        assert np.array_equal(again.bias, first.bias[order])


def test_training_tells_a_look_alike_from_a_widely_spread_neighbour(world):
    world.centres[9] = world.centres[8] + 0.5 * world.rng.normal(size=48)
    base, wide = world.base(), np.concatenate([world.draw(k, 20) for k in (8, 10, 11)])
    lessons = [Lesson("wide", fit_mixture(wide, 6), 60), world.lesson(9, shots=20)]
    x = world.draw(8, 200)
    before, after = (Head(base, expand(base, lessons, replace(DEFAULT, steps=n))).logits(x) for n in (0, 24))
    assert (after[:, 8] - after[:, 9]).mean() > (before[:, 8] - before[:, 9]).mean() + 1


def test_more_samples_extend_a_base_class(world, base):
    head = Head(base, expand(base, [world.lesson(12, shots=5, label="class 3")]))
    x, y = world.sample([*range(8), 12])
    assert (np.array([*range(8), 3])[head.logits(x).argmax(axis=1)] == np.where(y == 12, 3, y)).mean() > 0.95


def test_shared_features_start_as_in_appendix_d(world):
    base, lessons = world.base("hidden"), [world.lesson(8), world.lesson(9)]
    grown = expand(base, lessons, replace(PAPER, inner=5, steps=0))
    response = base.project(np.array([lesson.mixture.mean for lesson in lessons])).mean(axis=0)
    copied = base.matrix[:, np.argsort(-response)[:5]]
    noise = (grown.inner_matrix - 0.25 * copied) / 0.75
    assert noise.std() == pytest.approx(base.matrix.std(), rel=0.15)
    assert np.vdot(grown.inner_matrix, copied) / np.vdot(copied, copied) == pytest.approx(0.25, abs=0.12)
    assert np.abs(grown.weight[:, -5:]) == pytest.approx(2 * base.weight.std())
    with pytest.raises(ValueError, match="hidden layer"):
        expand(world.base(), lessons, replace(DEFAULT, inner=5))


def test_gradients_match_torch_on_the_whole_expanded_network(world):
    torch = pytest.importorskip("torch")
    base, rng = world.base("hidden"), np.random.default_rng(0)
    shapes = ((3, 64 + 5), (3,), (48, 5), (5,))
    grown = Expansion(*(0.1 * rng.standard_normal(shape, dtype=np.float32) for shape in shapes))
    x, y = world.sample(range(11), 4)
    ignored = (y == 0)[:, None] & (np.arange(3) == 1)
    batch = Batch(x, base.features(x), log_sum_exp(base.logits(x)))
    ours = gradients(grown, batch, np.maximum(y - 7, 0), ignored)

    weight, bias, matrix, offset = tensors = [torch.tensor(a, requires_grad=True) for a in grown.arrays]
    inner = (torch.tensor(standardise(x)) @ matrix + offset).relu()
    new = torch.hstack([torch.tensor(batch.features), inner]) @ weight.T + bias
    logits = torch.hstack([torch.tensor(base.logits(x)), new.masked_fill(torch.tensor(ignored), -1e9)])
    torch.nn.functional.cross_entropy(logits, torch.tensor(y), reduction="sum").backward()
    for gradient, tensor in zip(ours, tensors, strict=True):
        assert gradient == pytest.approx(tensor.grad.numpy(), abs=1e-3)


def test_sgd_matches_torch():
    torch = pytest.importorskip("torch")
    ours, theirs = np.ones(5, np.float32), torch.ones(5, requires_grad=True)
    sgd = Sgd([ours], np.random.default_rng(0), decay=0.01)
    reference = torch.optim.SGD([theirs], lr=0.1, momentum=0.9, weight_decay=0.01)
    for gradient in np.random.default_rng(0).standard_normal((10, 5), dtype=np.float32):
        sgd.step([gradient], 0.1)
        theirs.grad = torch.tensor(gradient)
        reference.step()
    assert ours == pytest.approx(theirs.detach().numpy(), abs=1e-5)


def test_gradient_dropout_masks_the_update_and_not_the_momentum():
    weights = np.zeros(10_000, np.float32)
    sgd = Sgd([weights], np.random.default_rng(0), keep=0.25)
    sgd.step([np.ones_like(weights)], 1)
    assert (weights != 0).mean() == pytest.approx(0.25, abs=0.02)
    assert (sgd.velocities[0] == 1).all()


@pytest.mark.parametrize("classes", [2, 120, 1600, 8000])
def test_the_work_stays_within_the_budget(classes):
    steps, each = DEFAULT.schedule(classes)
    assert 0 < steps * each * classes <= DEFAULT.budget


def test_a_head_refuses_the_expansion_of_another_base(world):
    with pytest.raises(ValueError, match="not trained on this base"):
        Head(world.base(), expand(world.base("hidden"), [world.lesson(8)]))


def test_one_photo_of_a_near_twin_does_not_take_over_a_tight_base_class(world):
    world.centres[8] = world.centres[0] + 0.25 * world.rng.normal(size=48)
    photos = world.centres[:9, None] + 0.03 * world.rng.normal(size=(9, 60, 48))
    base = fit_base((str(k), photos[k, :40]) for k in range(8))
    head = Head(base, expand(base, [Lesson("twin", fit_mixture(photos[8, :1], 1), 1)]))
    for k in (0, 8):
        assert (head.logits(photos[k, 40:]).argmax(axis=1) == k).all()
