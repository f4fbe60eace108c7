"""The expanded network as one ONNX file: preprocessing, extractor, head and the unknown decision."""

import json
import math
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper

from lsne_edge.classifier import Classifier
from lsne_edge.errors import InputError
from lsne_edge.learning.head import Head
from lsne_edge.learning.novelty import GAIN
from lsne_edge.vision.graphs import Builder
from lsne_edge.vision.picture_graph import picture_graph
from lsne_edge.vision.preparing import checked_weights


def build_network(
    classifier: Classifier, strictness: float, masked_crops: bool, weights: Path | None
) -> bytes:
    """From `image` to `logits` and `known`, in FP32. The metadata key `labels` names the logits."""
    memory = classifier.memory
    groups = _rows_of_labels(classifier, masked_crops)
    masked = masked_crops and "masked" in classifier.views
    front = picture_graph(memory.card, checked_weights(memory.card, weights), masked)

    g = Builder("head")
    standard = g.Mul(_unit(g, "features"), math.sqrt(memory.card.dim))
    rows = np.concatenate(groups)
    every = g.Gather(_logits(g, classifier.head, standard), np.arange(-len(classifier.rows), 0))
    table = np.array([np.resize(group, max(map(len, groups))) for group in groups])
    g.Max(*(g.Gather(every, column) for column in table.T), output="logits")
    best = g.ArgMax(g.Gather(every, rows), keepdims=0)
    least = math.log(strictness / (1 - strictness)) / GAIN
    g.Not(g.Less(_margin(g, classifier, rows.tolist(), standard, best), least), output="known")

    outputs = [
        helper.make_tensor_value_info("logits", TensorProto.FLOAT, [len(groups)]),
        helper.make_tensor_value_info("known", TensorProto.BOOL, []),
    ]
    model = Builder("").around(front, g, list(front.graph.input), outputs)
    model.producer_name = "lsne-edge"
    helper.set_model_props(model, {"labels": json.dumps(memory.labels, ensure_ascii=False)})
    return model.SerializeToString()


def _rows_of_labels(classifier: Classifier, masked_crops: bool) -> list[list[int]]:
    """For each label, the rows of the head that suit the pictures which the network will be given."""
    views: dict[str, dict[str, list[int]]] = {label: {} for label in classifier.memory.labels}
    for index, row in enumerate(classifier.rows):
        views[row.label].setdefault(row.view, []).append(index)
    if masked_crops:
        return [rows.get("masked") or rows["whole"] for rows in views.values()]
    if cut_out := [label for label, rows in views.items() if "whole" not in rows]:
        raise InputError(
            f"These classes were learned only with their background masked: {', '.join(map(repr, cut_out))}. "
            "The exported network does not locate objects, so it would fail on ordinary pictures of them. "
            "Teach them from close-up photos too, or say with --masked-crops that you will supply pictures "
            "whose background is painted grey (124, 124, 124)."
        )
    return [rows["whole"] for rows in views.values()]


def _unit(g: Builder, x: str) -> str:
    return g.LpNormalization(x, axis=1, p=2)


def _logits(g: Builder, head: Head, standard: str) -> str:
    """`Head.logits` for one picture, as a vector."""
    base, grown = head.base, head.expansion
    z = g.Gemm(standard, base.matrix, base.offset)
    features = g.Relu(z) if base.kind == "hidden" else _unit(g, z)
    parts = [g.Gemm("features" if base.kind == "adopted" else features, base.weight, base.bias, transB=1)]
    if grown.inner_offset.size:
        features = g.Concat(
            features, g.Relu(g.Gemm(standard, grown.inner_matrix, grown.inner_offset)), axis=1
        )
    if grown.bias.size:
        parts.append(g.Gemm(features, grown.weight, grown.bias, transB=1))
    return g.Reshape(g.Concat(*parts, axis=1), [-1])


def _margin(g: Builder, classifier: Classifier, rows: list[int], standard: str, best: str) -> str:
    """`Gate.margin` of the gate of `rows[best]`. All gates are stacked, and the others' values left out."""
    metric, gates = classifier.metric, [classifier.gate(row) for row in rows]
    u = g.Sub(standard, metric.centre)
    u = g.Reshape(_unit(g, u if metric.matrix is None else g.MatMul(u, metric.matrix)), [-1])

    def largest(values: str, counts: list[int]) -> str:
        own = g.Equal(np.repeat(np.arange(len(gates)), counts), best)
        return g.ReduceMax(g.Where(own, values, -2.0), keepdims=0)

    cosines = g.MatMul(np.vstack([gate.directions for gate in gates]), u)
    counts = [len(gate.bars) for gate in gates]
    margin = largest(g.Sub(cosines, np.concatenate([gate.bars for gate in gates])), counts)
    mistakes = np.vstack([gate.mistakes for gate in gates])
    if not mistakes.size:
        return margin
    nearest = largest(g.MatMul(mistakes, u), [len(gate.mistakes) for gate in gates])
    return g.Min(margin, g.Sub(largest(cosines, counts), nearest))
