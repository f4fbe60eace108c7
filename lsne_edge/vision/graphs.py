"""Rewrites of ONNX graphs: binding weights, adding preprocessing and lowering precision."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from lsne_edge.arrays import Floats
from lsne_edge.vision.cards import Card

Arrays = dict[str, Floats]
ATTENTION = "DynamicQuantizeMatMul Reshape Transpose Split Transpose MatMul Softmax MatMul Transpose Reshape"


class Builder:
    """Collects nodes. `g.Add(x, array)` adds one and returns its output's name; non-strings are constants."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.nodes: list[onnx.NodeProto] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        def add(*inputs: Any, output: str = "", **settings: Any) -> str:
            names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
            output = output or f"{self.prefix}/{len(self.nodes)}"
            self.nodes.append(helper.make_node(operator, names, [output], **settings))
            return output

        return add

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        return self.Constant(value=numpy_helper.from_array(array))

    def around(
        self, model: onnx.ModelProto, after: "Builder", inputs: list[Any], outputs: list[Any]
    ) -> onnx.ModelProto:
        """These nodes, then the model's, then those of `after`, as one model."""
        nodes = [*self.nodes, *model.graph.node, *after.nodes]
        return _model(model, helper.make_graph(nodes, "lsne", inputs, outputs, model.graph.initializer))


def bind(model: onnx.ModelProto, values: Arrays) -> onnx.ModelProto:
    """Fill the inputs that `values` names, and work out every node that depends on nothing else."""
    known = _constants(model) | values
    nodes = []
    for node in model.graph.node:
        if all(name in known for name in node.input):
            results: Any = ReferenceEvaluator(node).run(None, {name: known[name] for name in node.input})
            known.update(zip(node.output, results, strict=True))
        else:
            nodes.append(node)
    return _rebuild(model, nodes, known)


def take_pixels(model: onnx.ModelProto, card: Card) -> onnx.ModelProto:
    """Turn a network on normalised batches into one from uint8 BGR `pixels` to an `embedding`."""
    model = onnx.compose.add_prefix(model, "network/")
    (source,), (features,) = model.graph.input, model.graph.output
    g, after = Builder("pixels"), Builder("embedding")
    shape = [card.height, card.width, 3]
    x = g.Reshape(g.Cast("pixels", to=TensorProto.FLOAT), [1, *shape])
    x = g.Gather(g.Transpose(x, perm=[0, 3, 1, 2]), [0, 1, 2] if card.bgr else [2, 1, 0], axis=1)
    x = g.Div(g.Sub(g.Div(x, 255.0), np.reshape(card.mean, (3, 1, 1))), np.reshape(card.std, (3, 1, 1)))
    channels_first = source.type.tensor_type.shape.dim[3].dim_value != 3
    g.Transpose(x, perm=[0, 1, 2, 3] if channels_first else [0, 2, 3, 1], output=source.name)
    after.Reshape(features.name, [card.dim], output="embedding")
    return g.around(
        model,
        after,
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, shape)],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, [card.dim])],
    )


def take_padding(model: onnx.ModelProto) -> onnx.ModelProto:
    """Add the input `padding`, a value for each token that is added to the attention paid to it."""
    nodes = []
    for node in model.graph.node:
        if node.op_type == "Softmax":
            scores, node.input[0] = node.input[0], f"{node.input[0]}/padded"
            nodes.append(helper.make_node("Add", [scores, "padding"], node.input))
        nodes.append(node)
    model.graph.input.append(helper.make_tensor_value_info("padding", TensorProto.FLOAT, ["all"]))
    return _rebuild(model, nodes, _constants(model))


def to_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """Give each Gemm 8-bit weights, scaled per column; its input is quantised as it runs.

    The exported graph writes the layers that need full precision as MatMul, so they are left alone.
    Its tokens have no mean and its layer norms no offset, so those take the runtime's quicker form.
    """
    known = _constants(model)
    for node in model.graph.node:
        if node.op_type == "LayerNormalization":
            node.op_type = "SimplifiedLayerNormalization"
            del node.input[2]
        if node.op_type == "Gemm":
            x, weight, bias = node.input
            if attributes(node).get("transB"):
                known[weight] = known[weight].T
            scale = known[f"{weight}/scale"] = np.abs(known[weight]).max(axis=0) / np.float32(127)
            known[weight] = np.rint(known[weight] / scale.clip(1e-30)).astype(np.int8)
            known[f"{weight}/zero"] = np.zeros(len(scale), np.int8)
            inputs = [x, weight, f"{weight}/scale", f"{weight}/zero", bias]
            node.CopyFrom(
                helper.make_node("DynamicQuantizeMatMul", inputs, node.output, domain="com.microsoft")
            )
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return _rebuild(model, _fuse_attention(list(model.graph.node), known), known)


def _fuse_attention(nodes: list[onnx.NodeProto], known: Arrays) -> list[onnx.NodeProto]:
    """The runtime's one operator for a quantised attention layer does the same sums with fewer copies."""
    pattern = ATTENTION.split()
    for start in reversed(range(len(nodes))):
        layer = nodes[start : start + len(pattern)]
        if [node.op_type for node in layer] != pattern:
            continue
        x, weight, scale, zero, bias = layer[0].input
        width, heads, g = len(known[weight]), int(known[layer[3].input[1]][0]), Builder(weight)
        levels, step, offset = (f"{x}/{part}" for part in ("levels", "step", "offset"))
        quantise = helper.make_node("DynamicQuantizeLinear", [x], [levels, step, offset])
        inputs = [g.Reshape(levels, [1, -1, width]), weight, bias, step, scale, "", offset, zero]
        mixed = g.QAttention(*inputs, num_heads=heads, scale=1.0, domain="com.microsoft")
        g.Reshape(mixed, [-1, width], output=layer[-1].output[0])
        nodes[start : start + len(pattern)] = [quantise, *g.nodes]
    return nodes


def to_fp16(model: onnx.ModelProto) -> onnx.ModelProto:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    return convert_float_to_float16(model, keep_io_types=True)


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


def _constants(model: onnx.ModelProto) -> Arrays:
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


def _rebuild(model: onnx.ModelProto, nodes: Iterable[onnx.NodeProto], known: Arrays) -> onnx.ModelProto:
    nodes = list(nodes)
    used = {name for node in nodes for name in node.input}
    inputs = [value for value in model.graph.input if value.name in used and value.name not in known]
    constants = [numpy_helper.from_array(np.asarray(known[name]), name) for name in known if name in used]
    return _model(model, helper.make_graph(nodes, "lsne", inputs, model.graph.output, constants))


def _model(like: onnx.ModelProto, graph: onnx.GraphProto) -> onnx.ModelProto:
    return helper.make_model(
        graph, ir_version=max(like.ir_version, 4), opset_imports=like.opset_import, functions=like.functions
    )
