"""Turns published PyTorch networks into ONNX extractors, and checks that they give the same embeddings."""

import hashlib
import io
import json
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx
import torch
from safetensors.torch import load_file

from lsne_bench.dinov2 import PatchNetwork
from lsne_edge.arrays import Image
from lsne_edge.errors import ModelError
from lsne_edge.vision.building import dead_leaves, full_model, rotation, save_model
from lsne_edge.vision.cards import Card, shipped_cards
from lsne_edge.vision.network import Network
from lsne_edge.vision.resize import fit
from lsne_edge.vision.weights import find_weights

OPSET = 17  # the first with LayerNormalization, whose expanded form overflows in FP16
TOLERANCE = 1e-3  # of the embedding's length
Original = Callable[[torch.Tensor], torch.Tensor]


def export(name: str, out: Path) -> tuple[Path, float]:
    """Write `name` into the folder `out`. Returns the file and its relative error against PyTorch.

    A shipped extractor becomes its weight-free graph. Any other name is a timm model, and becomes a complete
    ONNX file for `--model`.
    """
    card = shipped_cards().get(name)
    with TemporaryDirectory() as scratch:
        if card:
            weights = find_weights(card)
            graph, original = (_dinov2 if card.patch else _shipped_timm)(card, weights)
        else:
            card, graph, original = _other_timm(name)
            weights = Path(scratch) / "weights.onnx"
            onnx.save(graph, weights)
        save_model(Path(scratch), *full_model(card, weights, graph))
        error = _parity(Network(Path(scratch), card, "cpu", "fp32"), original)
    if not error < TOLERANCE:
        raise ModelError(f"The exported {name} differs from PyTorch's by {error:.1e} of its embedding.")
    out.mkdir(parents=True, exist_ok=True)
    onnx.save(graph, out / card.graph.name)
    return out / card.graph.name, error


def normalised(pixels: Image, card: Card) -> torch.Tensor:
    """A BGR picture as the batch of one that the original network takes."""
    rgb = (pixels[..., ::-1] / 255 - card.mean) / card.std
    return torch.from_numpy(rgb.astype(np.float32)).permute(2, 0, 1)[None]


def published_dinov2(card: Card) -> Any:
    """The publisher's model in transformers, from the weights that the device uses."""
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config.from_pretrained(card.repository, revision=card.revision)
    return Dinov2Model.from_pretrained(None, config=config, state_dict=load_file(find_weights(card))).eval()


def _dinov2(card: Card, weights: Path) -> tuple[onnx.ModelProto, Original]:
    original = published_dinov2(card)
    values = load_file(weights) | {"rotation": torch.from_numpy(rotation(card.token_dim))}
    inputs = {
        "patches": torch.zeros(20, 3 * card.patch**2, dtype=torch.uint8),
        "positions": torch.zeros(20, card.token_dim),
        "wanted": torch.tensor([21]),
    }
    axes = {"patches": {0: "n"}, "positions": {0: "n"}}
    module = PatchNetwork(card, values, original.config.num_attention_heads)
    graph = trace(module, inputs | values, ["embedding", "tokens"], dynamic_axes=axes)
    shapes: list[Any] = [[card.token_dim], ["kept", card.token_dim]]  # tracing leaves them unknown
    for output, shape in zip(graph.graph.output, shapes, strict=True):
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, onnx.TensorProto.FLOAT, shape))
    return graph, lambda batch: original(batch).pooler_output


def _shipped_timm(card: Card, weights: Path) -> tuple[onnx.ModelProto, Original]:
    import timm

    module: Any = timm.create_model(card.repository.removeprefix("timm/"), exportable=True).eval()
    module.load_state_dict(load_file(weights))
    module.reset_classifier(0)
    batch = torch.zeros(1, 3, card.height, card.width)
    return trace(module, {"image": batch}, ["features"], export_params=False), module


def _other_timm(name: str) -> tuple[Card, onnx.ModelProto, Original]:
    import timm

    name = name.removeprefix("timm/")
    if not timm.is_model(name):
        raise ModelError(
            f"There is no model {name!r}. Choose {', '.join(shipped_cards())}, or one of timm's."
        )
    try:
        module = timm.create_model(name, pretrained=True, num_classes=0, exportable=True).eval()
    except Exception as error:  # the hub's errors share no base
        raise ModelError(f"Cannot load the weights of {name}: {error}") from error
    config = timm.data.resolve_model_data_config(module)
    batch = torch.zeros(1, *config["input_size"])
    graph = trace(module, {"image": batch}, ["features"])
    preprocessing = {"mean": config["mean"], "std": config["std"]}
    onnx.helper.set_model_props(graph, {"preprocessing": json.dumps(preprocessing)})
    digest = hashlib.sha256(graph.SerializeToString()).hexdigest()
    dim, (height, width) = module(batch).shape[1], batch.shape[2:]
    card = Card(name, digest, dim, 0, digest, file=name, width=width, height=height, **preprocessing)
    return card, graph, module


def trace(
    module: torch.nn.Module, inputs: dict[str, torch.Tensor], outputs: list[str], **options: Any
) -> onnx.ModelProto:
    """The TorchScript exporter is used since it writes opset 17 and keeps parameters under their names."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            do_constant_folding=False,
            dynamo=False,
            **options,
        )
    return onnx.load_from_string(file.getvalue())


def _parity(network: Network, original: Original) -> float:
    errors = []
    for seed, (width, height) in enumerate([(480, 480), (640, 360)]):
        pixels = fit(dead_leaves(seed, width, height), network.card)
        expected = original(normalised(pixels, network.card))[0].detach().numpy()
        errors.append(
            np.linalg.norm(network(pixels)[0][: len(expected)] - expected) / np.linalg.norm(expected)
        )
    return float(np.max(errors))
