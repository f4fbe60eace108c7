"""Builds the model for one provider and precision, and measures how far it strays from FP32."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import onnx
from safetensors.numpy import load_file

from lsne_edge.arrays import Floats, Image
from lsne_edge.vision import graphs
from lsne_edge.vision.cards import Card
from lsne_edge.vision.network import MODEL_FILE, POSITIONS_FILE, Network
from lsne_edge.vision.resize import fit

CHECK_TOKENS = (64, 256, 256, 1024)  # a picture at the size of a cut-out, of two frames, and of a fine search
EVERY_TOKEN = {"wanted": np.array([np.iinfo(np.int64).max])}


def full_model(
    card: Card, weights: Path, graph: onnx.ModelProto | None = None
) -> tuple[onnx.ModelProto, Floats | None]:
    """The FP32 network, and for a patch network its (side, side, dim) table of positions."""
    if card.file:
        return graphs.take_pixels(onnx.load_from_string(weights.read_bytes()), card), None
    graph, values = graph or onnx.load(card.graph), load_file(weights)
    if not card.patch:
        return graphs.take_pixels(graphs.bind(graph, values), card), None
    values["rotation"] = rotation(card.token_dim)
    table = values["embeddings.position_embeddings"][0, 1:] @ values["rotation"]
    return graphs.bind(graph, values), table.reshape(math.isqrt(len(table)), -1, table.shape[1])


def rotation(width: int) -> Floats:
    """Takes a token's mean off, and spreads each channel over all by a circular convolution with a chirp.

    Lengths are kept, so a layer norm without gain only has to scale the turned token, and `.T` turns it back.
    """
    frequencies = np.arange(width // 2 + 1)
    chirp = np.fft.irfft((frequencies > 0) * np.exp(2j * np.pi * frequencies**2 / width), width)
    return chirp[np.subtract.outer(np.arange(width), np.arange(width))].astype(np.float32)


def build(folder: Path, card: Card, weights: Path, provider: str, precision: str) -> tuple[Network, float]:
    """Write the model into `folder`. Returns it, opened, and its worst cosine to FP32 on the CPU."""
    model, positions = full_model(card, weights)
    with TemporaryDirectory(dir=folder) as scratch:
        save_model(Path(scratch), model, positions)
        expected = _outputs(Network(Path(scratch), card, "cpu", "fp32"))
    if card.patch and provider != "cpu":
        model = graphs.bind(model, EVERY_TOKEN)
    if card.patch and provider == "cuda":
        model = graphs.take_padding(model)
    if precision == "int8":
        model = graphs.to_int8(model)
    if precision == "fp16" and provider == "cuda":  # TensorRT lowers the FP32 graph itself
        model = graphs.to_fp16(model)
    save_model(folder, model, positions)
    network = Network(folder, card, provider, precision)
    return network, min(map(_cosine, _outputs(network), expected))


def save_model(folder: Path, model: onnx.ModelProto, positions: Floats | None) -> None:
    onnx.save(model, folder / MODEL_FILE)
    if positions is not None:
        np.save(folder / POSITIONS_FILE, positions)


def _outputs(network: Network) -> list[Floats]:
    """Each picture's embedding without its colour histogram, and its patch tokens end to end."""
    pictures = (fit(dead_leaves(seed), network.card, tokens) for seed, tokens in enumerate(CHECK_TOKENS))
    outputs = (output[..., : network.card.token_dim] for picture in pictures for output in network(picture))
    return [output.ravel() for output in outputs if output.size]


def _cosine(a: Floats, b: Floats) -> float:
    return float(np.nan_to_num(a @ b / (np.linalg.norm(a) * np.linalg.norm(b))))


def dead_leaves(seed: int, width: int = 640, height: int = 480) -> Image:
    """Overlapping discs of all sizes, with noise: a picture with the edge statistics of a photograph."""
    rng = np.random.default_rng(seed)
    image = np.full((height, width, 3), 128, np.uint8)
    for radius in np.geomspace(height / 2, 4, 150):
        centre = rng.integers((width, height)).tolist()
        colour = rng.uniform(30, 225) + rng.normal(0, 35, 3)
        cv2.circle(image, centre, int(radius), colour.tolist(), -1, cv2.LINE_AA)
    return (image + rng.normal(0, 4, (height, width, 1))).clip(0, 255).astype(np.uint8)
