"""`Extractor.embed` as one ONNX graph, from an RGB picture of any size. It mirrors the NumPy code."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from lsne_edge.vision import colour
from lsne_edge.vision.building import full_model
from lsne_edge.vision.cards import Card
from lsne_edge.vision.cutout import LEAST_COVER, LEAST_FILL, MARGIN, MOST_ACROSS, OBJECT_PATCHES
from lsne_edge.vision.graphs import Builder, bind
from lsne_edge.vision.resize import TOKENS

FLOAT, INT, BYTE = TensorProto.FLOAT, TensorProto.INT64, TensorProto.UINT8
HALVINGS = 4  # enough for the largest picture allowed
LEAST_OPSET = 13
PAINT_NOISE = 6.5  # summed over the channels: what JPEG may do to the paint


def picture_graph(card: Card, weights: Path, masked: bool = False) -> onnx.ModelProto:
    """From `image` (height, width, 3) to `features` (1, dim). If `masked`, it is an object on grey paint."""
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
        model, side = bind(model, {"wanted": np.array([1])}), card.patch
        x = _cut_out(g, x, side) if masked else _shrink(g, x, g.Mul(_patch_grid(g, x), float(side)))
        grid = g.Div(_size(g, x), float(side))
        cover = g.AveragePool(_unpainted(g, x), kernel_shape=[side, side], strides=[side, side])
        keep = g.Not(
            g.Less(g.Reshape(cover, [-1]), g.Min(g.ReduceMax(cover, keepdims=0), LEAST_COVER * masked))
        )
        rows = g.Cast(g.Gather(grid, [0]), to=INT)
        x = g.Transpose(g.Reshape(x, g.Concat([3], rows, [side, -1, side], axis=0)), perm=[1, 3, 2, 4, 0])
        x = g.Compress(g.Reshape(x, [-1, 3 * side**2]), keep, axis=0)
        g.Cast(x, to=BYTE, output="patches")
        positions = _resize(g, g.Identity(table.transpose(2, 0, 1)[None]), grid, "cubic", card.token_dim)
        positions = g.Transpose(g.Reshape(positions, [card.token_dim, -1]), perm=[1, 0])
        g.Compress(positions, keep, axis=0, output="positions")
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


def _resize(g: Builder, x: str, size: str, mode: str = "linear", channels: int = 3) -> str:
    return g.Resize(x, "", "", g.Concat([1, channels], g.Cast(size, to=INT), axis=0), mode=mode)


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


def _unpainted(g: Builder, x: str) -> str:
    away = g.ReduceSum(g.Abs(g.Sub(x, float(colour.PAINT))), [1])
    return g.Cast(g.Greater(away, PAINT_NOISE), to=FLOAT)


def _cut_out(g: Builder, x: str, patch: int) -> str:
    """As `cutout.cut_out`: the object at a fixed area, centred on paint in a square of whole patches."""
    shown = _unpainted(g, x)
    lines = [g.Sign(g.ReduceSum(shown, [0, 1, other], keepdims=0)) for other in (3, 2)]
    start = g.Concat(*(g.ArgMax(line) for line in lines), axis=0)
    end = g.Add(g.Concat(*(g.ArgMax(line, select_last_index=1) for line in lines), axis=0), 1)
    x = g.Slice(g.Where(g.Greater(shown, 0.0), x, float(colour.PAINT)), start, end, [2, 3])
    size = _size(g, x)
    area = g.Max(g.ReduceSum(shown, keepdims=0), g.Mul(g.ReduceProd(size), LEAST_FILL))
    scale = g.Min(g.Sqrt(g.Div(float(OBJECT_PATCHES), area)), g.Div(MOST_ACROSS, g.ReduceMax(size)))
    size = g.Max(g.Round(g.Mul(g.Mul(size, scale), float(patch))), 1.0)
    spare = g.Sub(g.Mul(g.Ceil(g.Add(g.Div(g.ReduceMax(size), float(patch)), MARGIN)), float(patch)), size)
    before = g.Floor(g.Div(spare, 2.0))
    pads = g.Cast(g.Concat([0.0, 0.0], before, [0.0, 0.0], g.Sub(spare, before), axis=0), to=INT)
    return g.Pad(_shrink(g, x, size), pads, float(colour.PAINT))


def _shrink(g: Builder, x: str, wanted: str) -> str:
    """Each step that `resize.shrink` would skip is a resize to the same size, which changes nothing."""
    for _ in range(HALVINGS):
        size = _size(g, x)
        large = _both(g, g.Not(g.Less(size, g.Mul(wanted, 4.0))))
        x = _resize(g, x, g.Where(large, g.Floor(g.Div(size, 2.0)), size))
    size = _size(g, x)
    small = _both(g, g.Not(g.Greater(size, wanted)))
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
