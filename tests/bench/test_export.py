import numpy as np
import onnx
import pytest

from lsne_bench.export import TOLERANCE, export
from lsne_edge.errors import ModelError
from lsne_edge.vision.building import dead_leaves, full_model, save_model
from lsne_edge.vision.cards import find_card, shipped_cards
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.network import Network
from lsne_edge.vision.weights import find_weights


@pytest.mark.parametrize("name", shipped_cards())
def test_the_shipped_graph_is_weight_free_and_equals_a_fresh_export(name, tmp_path):
    card, (path, error) = find_card(name), export(name, tmp_path)
    assert error < TOLERANCE
    assert not onnx.load(card.graph).graph.initializer
    save_model(tmp_path, *full_model(card, find_weights(card), onnx.load(path)))
    shipped = Extractor(card, provider="cpu", precision="fp32")
    pixels = shipped.fit(dead_leaves(0), 40)
    assert np.allclose(Network(tmp_path, card, "cpu", "fp32")(pixels)[0], shipped.run(pixels)[0], atol=1e-3)


def test_a_timm_model_becomes_an_extractor(tmp_path):
    path, error = export("resnet18.a1_in1k", tmp_path)
    assert error < TOLERANCE
    assert find_card(path).dim == 512
    with pytest.raises(ModelError, match="no model 'resnet19'"):
        export("resnet19", tmp_path)
