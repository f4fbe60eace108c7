from dataclasses import replace

import numpy as np
import onnx
import pytest

from lsne_edge.vision.building import dead_leaves
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.picture_graph import picture_graph
from lsne_edge.vision.resize import fit
from lsne_edge.vision.runtime import open_session
from lsne_edge.vision.weights import find_weights


@pytest.mark.parametrize(("name", "crop"), [("dinov2-small", None), ("mobilenetv3", 0.875)])
def test_the_graph_embeds_pictures_of_any_size_as_the_extractor_does(name, crop):
    extractor = Extractor(find_card(name), provider="cpu", precision="fp32")
    card = replace(extractor.card, crop=crop)
    graph = picture_graph(card, find_weights(card))
    onnx.checker.check_model(graph)
    session = open_session(graph.SerializeToString())
    for width, height in [(224, 224), (64, 48), (360, 640), (1921, 1081), (500, 100)]:
        image = dead_leaves(0, width, height)
        (actual,) = session.run(None, {"image": image[..., ::-1].copy()})[0]
        expected = extractor.describe(fit(image, card))
        assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)
