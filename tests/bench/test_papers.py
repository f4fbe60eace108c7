import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional
from torchvision.models import vgg19

from lsne_bench.datasets.generated import generate
from lsne_bench.job import Job
from lsne_bench.papers import convnet, partitions, vgg
from lsne_bench.papers.benchmark import logits
from lsne_bench.papers.cifar_tasks import make_tasks
from lsne_bench.papers.layers import soft_distil, train_base
from lsne_bench.papers.methods import HARD, SOFT, distil, prototype_knn
from lsne_bench.report import run_and_report
from lsne_edge.learning.expansion import PAPER, expand
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.lesson import Lesson


@pytest.fixture(scope="module")
def clusters():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((5, 1, 32), np.float32) + 0.3 * rng.standard_normal((5, 40, 32), np.float32)
    first = [rng.standard_normal((32, 256), np.float32) / 4, np.zeros(256, np.float32)]
    return x, train_base(list(x[:3]), first, steps=300, seed=0)


@pytest.mark.parametrize("inner", [0, 5])
def test_both_distillations_learn_new_classes_and_keep_the_old(clusters, inner):
    x, base = clusters
    answers = distil(base, list(x[3:, :5, None]), replace(PAPER, inner=inner), np.concatenate(x))
    for method in (HARD, SOFT):
        assert np.mean(answers[method] == np.repeat(range(5), 40)) > 0.95


def test_soft_distillation_moves_only_the_weights_that_the_mask_keeps(clusters):
    x, base = clusters
    recipe = replace(PAPER, steps=1, keep=0.25)
    start = expand(base, [Lesson("", fit_mixture(x[3], 1), 1)], replace(recipe, steps=0))
    layers = soft_distil(base, start, list(x[:4]), recipe)
    assert np.mean(layers[0] != base.matrix) == pytest.approx(0.25, abs=0.05)
    assert logits(layers, x[0]).shape == (40, 4)


def test_prototype_knn_votes_and_settles_ties_by_the_nearest():
    def answer(*classes):
        return prototype_knn([np.array(points)[:, None] for points in classes], np.zeros((1, 1)))[0]

    assert answer([1, 8, 9], [2, 3, 7, 7]) == 1  # k = 3: the majority beats the nearest
    assert answer([2, 8], [1, 9]) == 1  # k = 2: a tie
    assert answer([2, 3, 4], [1]) == 1  # k = 1


def test_partitions_follow_the_confusion_matrix():
    confusion = np.eye(10)
    confusion[0, 1], confusion[3, 2] = 0.3, 0.2
    assert [one.novel for one in partitions.by_confusion(confusion, 2, 5, 2, 2)] == [[0, 1], [2, 3]]
    for base, novel in partitions.by_confusion(confusion, 3, 5, 2, 4):
        assert all(k < 4 and k ^ 1 in base for k in novel)
    generic = partitions.at_random(50, 5, 5, 5)
    assert sorted(k for base, novel in generic for k in base + novel) == list(range(50))


def test_vgg_19_is_fine_tuned_from_its_own_fc7(tmp_path, monkeypatch):
    torch.manual_seed(0)
    with torch.device("meta"):  # its own initialisation takes several seconds
        network = vgg19()
    for parameter in network.to_empty(device="cpu").parameters():
        limit = (6 / parameter[0].numel()) ** 0.5 if parameter.ndim > 1 else 0
        parameter.data.uniform_(-limit, limit)
    monkeypatch.setattr(vgg, "vgg19", lambda weights: network)
    monkeypatch.setenv("LSNE_CACHE", str(tmp_path))
    monkeypatch.setattr(
        "lsne_bench.datasets.layouts.generate", lambda: generate().subset(generate().classes[:3])
    )
    small = ("partitions=1", "photos=1", "steps=5", "updates=2")
    run_and_report(Job("scenario-1", tmp_path, quick=True, model="vgg19", changes=small))
    result = json.loads((tmp_path / "results.json").read_text())
    assert result["backbone"] == "VGG-19"
    assert not any("fc7" in line for line in result["differences"])
    assert len(result["plots"]["scenario-1"][0]["lines"]) == 6


def test_the_network_is_that_of_table_1():
    network = convnet.Network(width=8, classes=10)
    kernels = [tuple(one.shape) for one in network.parameters() if one.ndim == 4]
    assert kernels == [(8, 3, 5, 5), (16, 8, 5, 5), (16, 16, 3, 3), (16, 16, 1, 1), (10, 16, 1, 1)]
    layer, x = convnet.Pooled(3, 4, 5), torch.randn(2, 3, 32, 32)
    plain = functional.max_pool2d(functional.conv2d(x, layer.weight, layer.bias, padding=2).relu(), 3, 2, 1)
    torch.testing.assert_close(layer(x), plain)


def test_the_network_learns_with_no_dead_class_and_splits_into_its_fine_classes():
    fine, coarse = make_tasks([generate(8, 5)]).values()
    assert np.bincount(fine.train_labels[fine.balanced(36, seed=0)]).tolist() == [3] * 12
    torch.manual_seed(0)
    network = convnet.Network(8, fine.classes)
    convnet.train(network, fine, epochs=15)
    found = convnet.score(network, fine)
    assert found["dead"] == 0
    assert found["accuracy"] > 2 * 100 / 12
    parent, parents = convnet.Network(8, coarse.classes).eval(), np.repeat(range(4), 3)
    images = torch.tensor(fine.test)
    torch.testing.assert_close(parent.split(parents).eval()(images), parent(images)[:, parents])
