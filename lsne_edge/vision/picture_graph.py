"""`Extractor.embed` as one ONNX graph, from an RGB picture of any size. It follows the NumPy code in steps."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from lsne_edge.vision import colour
from lsne_edge.vision.building import full_model
from lsne_edge.vision.cards import Card
from lsne_edge.vision.graphs import Builder, bind
from lsne_edge.vision.resize import TOKENS

FLOAT, INT, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8
HALVINGS = 4  # enough for the largest picture allowed
LEAST_OPSET = 13


def picture_graph(card: Card, weights: Path) -> onnx.ModelProto:
    """From `image` (height, width, 3) to `features` (1, dim)."""
    model, table = full_model(card, weights)
    if next(entry.version for entry in model.opset_import if not entry.domain) < LEAST_OPSET:
        model = onnx.version_converter.convert_version(model, LEAST_OPSET)
    g, after = Builder("picture"), Builder("features")
    x = g.Gather(g.Transpose("image", perm=[2, 0, 1]), [2, 1, 0])
    x = g.Cast(g.Unsqueeze(x, [0]), to=FLOAT)  # (1, 3, height, width), BGR
    parts = ["embedding"]
    if table is None:
        wanted = np.array([card.height, card.width], np.float32)
        x = _shrink(g, _centre_crop(g, x, wanted, card.crop) if card.crop else x, g.Identity(wanted))
        g.Cast(g.Transpose(g.Squeeze(x, [0]), perm=[1, 2, 0]), to=BYTE, output="pixels")
    else:
        model, side, grid = bind(model, {"wanted": np.array([1])}), card.patch, _patch_grid(g, x)
        x = _shrink(g, x, g.Mul(grid, float(side)))
        rows = g.Cast(g.Gather(grid, [0]), to=INT)
        x = g.Transpose(g.Reshape(x, g.Concat([3], rows, [side, -1, side], axis=0)), perm=[1, 3, 2, 4, 0])
        g.Cast(g.Reshape(x, [-1, 3 * side**2]), to=BYTE, output="patches")
        positions = _resize(g, g.Identity(table.transpose(2, 0, 1)[None]), grid, "cubic")
        g.Transpose(g.Reshape(positions, [card.token_dim, -1]), perm=[1, 0], output="positions")
        parts.append(g.Mul(_colour_histogram(g, g.Reshape(x, [-1, side**2, 3]), side), card.colour))
    after.Reshape(after.Concat(*parts, axis=0), [1, card.dim], output="features")
    return g.around(
        model,
        after,
        [helper.make_tensor_value_info("image", BYTE, ["height", "width", 3])],
        [helper.make_tensor_value_info("features", FLOAT, [1, card.dim])],
    )


def _size(g: Builder, x: str) -> str:
    return g.Cast(g.Gather(g.Shape(x), [2, 3]), to=FLOAT)


def _both(g: Builder, pair: str) -> str:
    return g.And(pair, g.Gather(pair, [1, 0]))


def _resize(g: Builder, x: str, size: str, mode: str = "linear") -> str:
    sizes = g.Concat(g.Gather(g.Shape(x), [0, 1]), g.Cast(size, to=INT), axis=0)
    return g.Resize(x, "", "", sizes, mode=mode)


def _patch_grid(g: Builder, x: str) -> str:
    height, width = (g.Gather(_size(g, x), [axis]) for axis in (0, 1))
    aspect = g.Div(g.Min(height, width), g.Max(height, width))
    short = g.Max(g.Round(g.Sqrt(g.Mul(aspect, float(TOKENS)))), 1.0)
    long = g.Floor(g.Div(float(TOKENS), short))
    return g.Where(g.Greater(height, width), g.Concat(long, short, axis=0), g.Concat(short, long, axis=0))


def _centre_crop(g: Builder, x: str, wanted: np.ndarray, share: float) -> str:
    scales = g.Div(_size(g, x), wanted)
    kept = g.Max(g.Round(g.Mul(g.Min(scales, g.Gather(scales, [1, 0])), share * wanted)), 1.0)
    start = g.Floor(g.Div(g.Sub(_size(g, x), kept), 2.0))
    return g.Slice(x, g.Cast(start, to=INT), g.Cast(g.Add(start, kept), to=INT), [2, 3])


def _shrink(g: Builder, x: str, wanted: str) -> str:
    """Each step that `resize.shrink` would skip is a resize to the same size, which changes nothing."""
    for _ in range(HALVINGS):
        size = _size(g, x)
        large = _both(g, g.GreaterOrEqual(size, g.Mul(wanted, 4.0)))
        x = _resize(g, x, g.Where(large, g.Floor(g.Div(size, 2.0)), size))
    size = _size(g, x)
    small = _both(g, g.LessOrEqual(size, wanted))
    x = _resize(g, x, g.Where(small, wanted, size), "cubic")
    x = _resize(g, _resize(g, x, g.Where(small, wanted, g.Mul(wanted, 2.0))), wanted)
    return g.Clip(g.Floor(g.Add(x, 0.5)), 0.0, 255.0)


def _colour_histogram(g: Builder, patches: str, side: int) -> str:
    samples = g.Gather(patches, colour.sampled_pixels(side), axis=1)
    bgr, ones = g.Transpose(g.Reshape(samples, [-1, 3]), perm=[1, 0]), np.ones((1, 3))
    counted = g.Sign(g.MatMul(ones, g.Abs(g.Sub(bgr, float(colour.PAINT)))))
    chroma = g.Div(g.MatMul(colour.AXES, bgr), g.Add(g.MatMul(ones, bgr), colour.DARK))
    away = g.Sub(g.Unsqueeze(chroma, [1]), colour.CENTRES)
    shares = g.Softmax(g.Max(g.Mul(g.Mul(away, away), colour.SHARPNESS), colour.FLOOR), axis=1)
    counts = g.Gemm(g.Mul(g.Gather(shares, 0), counted), g.Gather(shares, 1), transB=1)
    return g.Reshape(g.Sqrt(g.Div(counts, g.Max(g.ReduceSum(counted), 1.0))), [-1])
