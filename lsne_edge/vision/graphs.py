"""Binds weights to a weight-free graph and rewrites the result for a precision."""

from collections.abc import Iterable

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from lsne_edge.arrays import Floats


def bind(model: onnx.ModelProto, weights: dict[str, Floats]) -> onnx.ModelProto:
    """Fill the inputs named after `weights`, and work out every node that depends on nothing else."""
    known = dict(weights)
    nodes = []
    for node in model.graph.node:
        if all(name in known for name in node.input):
            values = ReferenceEvaluator(node).run(None, {name: known[name] for name in node.input})
            known.update(zip(node.output, values, strict=True))
        else:
            nodes.append(node)
    return _rebuild(model, nodes, known)


def _rebuild(
    model: onnx.ModelProto, nodes: Iterable[onnx.NodeProto], known: dict[str, Floats]
) -> onnx.ModelProto:
    nodes = list(nodes)
    used = {name for node in nodes for name in node.input}
    graph = helper.make_graph(
        nodes,
        model.graph.name,
        [value for value in model.graph.input if value.name in used and value.name not in known],
        model.graph.output,
        [numpy_helper.from_array(np.asarray(value), name) for name, value in known.items() if name in used],
    )
    return helper.make_model(graph, ir_version=model.ir_version, opset_imports=model.opset_import)


def to_int8(model: onnx.ModelProto) -> onnx.ModelProto:
    """Give each linear layer 8-bit weights, scaled per column; its input is quantised as it runs."""
    known = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    reader = {name: node for node in model.graph.node for name in node.input}
    nodes, merged = [], set()
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in known and len(known[node.input[1]]) != 588:
            name, add = node.input[1], reader[node.output[0]]
            known[f"{name}.scale"] = np.abs(known[name]).max(axis=0).clip(1e-12) / np.float32(127)
            known[name] = np.rint(known[name] / known[f"{name}.scale"]).astype(np.int8)
            inputs = [*node.input, f"{name}.scale", "", add.input[1]]
            nodes.append(
                helper.make_node("DynamicQuantizeMatMul", inputs, add.output, domain="com.microsoft")
            )
            merged.add(add.output[0])
        elif node.output[0] not in merged:
            nodes.append(node)
    model = _rebuild(model, nodes, known)
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return model
