"""Takes in the user's own ONNX networks: an extractor as it is, a classifier cut before its last layer."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from lsne_edge.arrays import Floats
from lsne_edge.errors import InputError, ModelError
from lsne_edge.paths import memory_path
from lsne_edge.vision.cards import IMAGENET_MEAN, IMAGENET_STD, Card
from lsne_edge.vision.graphs import Builder, attributes
from lsne_edge.vision.runtime import open_session, run_session
from lsne_edge.vision.weights import is_intact

AFTER_LOGITS = {"Softmax", "LogSoftmax", "Sigmoid", "Identity", "Dropout", "Flatten", "Reshape", "Squeeze"}


def keep_extractor(path: Path) -> Card:
    """The card of a network that outputs features. Its metadata may state its `preprocessing`, as JSON."""
    model = _load(path)
    stated = {entry.key: entry.value for entry in model.metadata_props}.get("preprocessing", "{}")
    try:
        card = _describe(path, model, **json.loads(stated))
    except (TypeError, ValueError) as error:
        raise ModelError(f"The preprocessing in the metadata of {path} cannot be used: {error}") from error
    outputs = _evaluate(model, card, [output.name for output in model.graph.output])
    vectors = {
        name: value for name, value in outputs.items() if value.size == max(value.shape, default=0) > 1
    }
    name, value = next(iter((vectors or outputs).items()))
    if not vectors:  # average a feature map (1, d, h, w) or a sequence of tokens (1, n, d)
        if value.ndim not in (3, 4):
            raise ModelError(f"{path} outputs an array of shape {value.shape}, which is not features.")
        g = Builder("pooling")
        name = g.GlobalAveragePool(g.Transpose(name, perm=[0, 2, 1]) if value.ndim == 3 else name)
        model.graph.node.extend(g.nodes)
        value = _evaluate(model, card, [name])[name]
    return _keep(model, name, replace(card, dim=value.size))


def split_classifier(path: Path, **preprocessing: Any) -> tuple[Card, Floats, Floats]:
    """The card of everything before the last linear layer, and that layer's weight (K, dim) and bias (K,).

    `preprocessing` takes `size`, `crop`, `mean`, `std` and `bgr`.
    """
    model = _load(path)
    try:
        card = _describe(path, model, **preprocessing)
    except (TypeError, ValueError) as error:
        raise InputError(f"This preprocessing cannot be used: {error}.") from error
    layer, logits, biases = _last_layer(path, model)
    values = _evaluate(model, card, [*filter(None, layer.input), *biases, logits])
    features, weight, *own_bias = (values[name] for name in layer.input if name)
    settings = attributes(layer)
    weight = weight if layer.op_type == "Conv" or settings.get("transB") else weight.T
    weight = weight.reshape(len(weight), -1) * np.float32(settings.get("alpha", 1))
    if weight.shape != (values[logits].size, features.size) or len(weight) < 2:
        raise ModelError(
            f"Cannot split {path}: its last layer gives an array of shape {values[logits].shape}, "
            "where a classifier gives one score for each of two or more classes."
        )
    terms = [term * settings.get("beta", 1) for term in own_bias] + [values[name] for name in biases]
    bias = sum((term.ravel() for term in terms), np.zeros(len(weight), np.float32))
    return _keep(model, layer.input[0], replace(card, dim=features.size)), weight, bias


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, format="protobuf")
    except Exception as error:  # protobuf, the file system and external data each have their own
        raise ModelError(f"Cannot read {path} as an ONNX model: {error}") from error
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in constants]
    if len(inputs) != 1 or not model.graph.output:
        raise ModelError(f"{path} takes {len(inputs)} inputs. It must take one, the picture.")
    model.graph.ClearField("input")
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, 4)  # the first in which constants need not be inputs
    return model


def _describe(
    path: Path,
    model: onnx.ModelProto,
    *,
    size: int | None = None,
    crop: float | None = None,
    mean: Sequence[float] = IMAGENET_MEAN,
    std: Sequence[float] = IMAGENET_STD,
    bgr: bool = False,
) -> Card:
    """A card with the preprocessing filled in, and nothing yet about the weights."""
    tensor = model.graph.input[0].type.tensor_type
    shape = [axis.dim_value for axis in tensor.shape.dim]  # 0 where the length is free
    fits = len(shape) == 4 and shape[0] <= 1 and (shape[3] == 3 or shape[1] in (0, 3))
    if tensor.elem_type != TensorProto.FLOAT or not fits:
        raise ModelError(
            f"{path} takes {helper.printable_type(model.graph.input[0].type)}. Export it to take one colour "
            "picture in float32: 1 × 3 × height × width, or 1 × height × width × 3."
        )
    sides = shape[1:3] if shape[3] == 3 else shape[2:]
    if size is not None and any(side not in (0, size) for side in sides):
        raise ValueError(f"{path.name} takes only pictures of {sides[1]} × {sides[0]}, not a size of {size}")
    height, width = (side or (224 if size is None else size) for side in sides)
    return Card(
        path.name, "", 0, 0, "0" * 64, width=width, height=height, crop=crop and float(crop),
        mean=tuple(map(float, mean)), std=tuple(map(float, std)), bgr=bool(bgr),
    )  # fmt: skip


def _last_layer(path: Path, model: onnx.ModelProto) -> tuple[onnx.NodeProto, str, list[str]]:
    """The last linear node, the name of the logits, and the names of the constants added in between."""
    maker, variable = {}, {model.graph.input[0].name}
    for node in model.graph.node:
        maker.update(dict.fromkeys(node.output, node))
        if variable.intersection(node.input):
            variable.update(node.output)
    logits = model.graph.output[0].name
    while logits in maker and maker[logits].op_type in AFTER_LOGITS:
        logits = maker[logits].input[0]
    last, biases = maker.get(logits), []
    if last and last.op_type == "Add" and (fixed := [name for name in last.input if name not in variable]):
        last, biases = next((maker.get(name) for name in last.input if name in variable), None), fixed
    if not last or last.op_type not in ("Gemm", "MatMul", "Conv") or variable.intersection(last.input[1:]):
        raise ModelError(
            f"Cannot split {path}: its scores come from {last.op_type if last else 'its input'}, "
            "not from a linear layer with fixed weights. Export it so that it ends in one, or in a softmax."
        )
    return last, logits, biases


def _cut(model: onnx.ModelProto, names: list[str]) -> onnx.ModelProto:
    """The part of the model that makes these tensors."""
    model.graph.value_info.extend(
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names
    )
    try:
        return onnx.utils.Extractor(model).extract_model([model.graph.input[0].name], names)
    except (ValueError, AssertionError) as error:
        raise ModelError(f"The model's graph cannot be cut: {error}") from error


def _evaluate(model: onnx.ModelProto, card: Card, names: list[str]) -> dict[str, Floats]:
    """These tensors' values for a mid-grey picture."""
    source = model.graph.input[0]
    last = source.type.tensor_type.shape.dim[3].dim_value == 3
    shape = (1, card.height, card.width, 3) if last else (1, 3, card.height, card.width)
    session = open_session(_cut(model, names).SerializeToString())
    return dict(zip(names, run_session(session, {source.name: np.zeros(shape, np.float32)}), strict=True))


def _keep(model: onnx.ModelProto, features: str, card: Card) -> Card:
    """Store the network up to `features` beside the default memory, where cleaning a cache cannot lose it."""
    content = _cut(model, [features]).SerializeToString()
    digest = hashlib.sha256(content).hexdigest()
    path = memory_path().parent / "extractors" / f"{digest[:16]}.onnx"
    facts = f"{digest} {card.width} {card.height} {card.crop} {card.mean} {card.std} {card.bgr}"
    card = replace(
        card, identity=hashlib.sha256(facts.encode()).hexdigest()[:16], sha256=digest, file=str(path)
    )
    try:
        if not is_intact(path, card):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise ModelError(f"Cannot keep a copy of {card.name} in {path.parent}: {error.strerror}.") from error
    return card
