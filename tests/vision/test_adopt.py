import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from lsne_bench.export import normalised
from lsne_edge.errors import InputError, ModelError
from lsne_edge.vision.adopt import split_classifier
from lsne_edge.vision.building import dead_leaves
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor

pytestmark = pytest.mark.filterwarnings("ignore")
PICTURE = dead_leaves(0, 32, 24)


class Step(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LSNE_CACHE", str(tmp_path / "cache"))
    torch.manual_seed(0)


def trunk():
    return nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1)


def exported(folder, *layers, shape=(1, 3, 24, 32), dynamo=False, **options):
    network, path = nn.Sequential(*layers).eval(), folder / "network.onnx"
    torch.onnx.export(network, (torch.zeros(shape),), path, dynamo=dynamo, verbose=False, **options)
    return network, path


def adopted_logits(path, **preprocessing):
    card, weight, bias = split_classifier(path, **preprocessing)
    return card, weight @ Extractor(card).embed(PICTURE) + bias


ENDINGS = {
    "linear": lambda: [nn.Flatten(), nn.Linear(8, 5)],
    "no bias": lambda: [nn.Flatten(), nn.Linear(8, 5, bias=False)],
    "square, after a hidden layer": lambda: [nn.Flatten(), nn.Linear(8, 5), nn.ReLU(), nn.Linear(5, 5)],
    "matmul and add": lambda: [Step(lambda x: x.reshape(1, 1, 8)), nn.Linear(8, 5), nn.Flatten()],
    "convolution": lambda: [nn.Conv2d(8, 5, 1), nn.Flatten()],
}


@pytest.mark.parametrize(("ending", "dynamo"), [*((name, False) for name in ENDINGS), ("linear", True)])
def test_the_logits_are_the_originals(ending, dynamo, tmp_path):
    network, path = exported(tmp_path, *trunk(), *ENDINGS[ending](), nn.Softmax(1), dynamo=dynamo)
    card, logits = adopted_logits(path)
    assert (card.width, card.height, card.patch) == (32, 24, 0)
    assert logits == pytest.approx(network[:-1](normalised(PICTURE, card))[0].detach().numpy(), abs=1e-5)


def test_stated_preprocessing_is_applied_and_is_part_of_the_identity(tmp_path):
    layers = Step(lambda x: x.permute(0, 3, 1, 2)), *trunk(), *ENDINGS["linear"]()
    network, path = exported(tmp_path, *layers, shape=(1, 24, 32, 3))
    card, logits = adopted_logits(path, mean=(0, 0.2, 0), std=(1 / 255,) * 3, bgr=True)
    expected = network(torch.from_numpy(PICTURE[None] - np.float32([0, 51, 0])))
    assert logits == pytest.approx(expected[0].detach().numpy(), rel=1e-4)
    assert split_classifier(path)[0].identity == split_classifier(path)[0].identity != card.identity


def test_the_network_outlives_its_files_with_external_data(tmp_path):
    _, path = exported(tmp_path, *trunk(), *ENDINGS["linear"]())
    expected = adopted_logits(path)[1]
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="data", size_threshold=0)
    card, weight, bias = split_classifier(path, crop=1)
    (tmp_path / "data").unlink()
    with pytest.raises(ModelError, match="Cannot read"):
        split_classifier(path)
    assert (weight @ Extractor(card).embed(PICTURE) + bias == expected).all()


def test_a_memorys_network_can_be_given_on_another_machine(tmp_path):
    card = split_classifier(exported(tmp_path, *trunk(), *ENDINGS["linear"]())[1])[0]
    moved = Path(card.file).rename(tmp_path / "moved.onnx")
    with pytest.raises(ModelError, match="missing or changed"):
        Extractor(card)
    assert Extractor(card, weights=moved).embed(PICTURE).shape == (8,)


@pytest.mark.parametrize(
    ("layers", "shape", "cause"),
    [
        (lambda: [*trunk(), nn.Flatten(), nn.Linear(8, 5), nn.Tanh()], (1, 3, 8, 8), "come from Tanh"),
        (lambda: [nn.Conv2d(3, 5, 1)], (1, 3, 8, 8), r"shape \(1, 5, 8, 8\)"),
        (lambda: [*trunk(), nn.Flatten(), nn.Linear(8, 1)], (1, 3, 8, 8), "two or more classes"),
        (lambda: [nn.Flatten(), nn.Linear(64, 5)], (1, 1, 8, 8), "one colour picture"),
        (lambda: [*trunk(), nn.Flatten(), nn.Linear(8, 5)], (4, 3, 8, 8), "one colour picture"),
    ],
)
def test_a_graph_that_cannot_be_split_is_told_why(layers, shape, cause, tmp_path):
    with pytest.raises(ModelError, match=cause):
        split_classifier(exported(tmp_path, *layers(), shape=shape)[1])


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 a checkpoint", b"\x08\x07"])
def test_a_file_that_is_no_model_is_refused(content, tmp_path):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ModelError, match=r"model\.onnx"):
        split_classifier(tmp_path / "model.onnx")


@pytest.mark.parametrize("wrong", [{"size": 64}, {"std": (1, 0, 1)}, {"mean": (124, 116, 104)}, {"crop": 2}])
def test_impossible_preprocessing_is_refused(wrong, tmp_path):
    with pytest.raises(InputError, match=next(iter(wrong))):
        split_classifier(exported(tmp_path, *trunk(), *ENDINGS["linear"]())[1], **wrong)


@pytest.mark.parametrize(
    "ending", [nn.Identity(), Step(lambda x: x.flatten(2).transpose(1, 2)), nn.AdaptiveAvgPool2d(1)]
)
def test_an_own_extractor_is_pooled_and_prepared_as_its_metadata_says(ending, tmp_path):
    network, path = exported(tmp_path, nn.Conv2d(3, 8, 3), nn.ReLU(), ending)
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"preprocessing": json.dumps({"mean": [0.5] * 3, "std": [0.5] * 3})})
    onnx.save(model, path)
    card = find_card(path)
    expected = network[:2](normalised(PICTURE, card)).mean((0, 2, 3)).detach().numpy()
    assert card.mean == (0.5, 0.5, 0.5)
    assert Extractor(card).embed(PICTURE) == pytest.approx(expected, abs=1e-5)
