"""What a user would otherwise write: DINOv2-small from transformers, and scikit-learn on top.

As a script it is the rival of a cold `capture`: rivals.py MODEL_FOLDER PHOTO_FOLDER EARLIER.npz
"""

import copy
import sys
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from transformers import Dinov2Model

from lsne_edge.arrays import Floats, Image
from lsne_edge.vision.cards import IMAGENET_MEAN, IMAGENET_STD

Embed = Callable[[Image], Floats]
MEAN, STD = (255 * np.array(values, np.float32)[:, None, None] for values in (IMAGENET_MEAN, IMAGENET_STD))


def preprocess(image: Image) -> Floats:
    """OpenCV without antialiasing, which is kinder to the rivals than their own image processor."""
    return ((cv2.resize(image, (224, 224)).transpose(2, 0, 1)[::-1].astype(np.float32) - MEAN) / STD)[None]


def in_pytorch(model: Dinov2Model, dtype: torch.dtype = torch.float32, device: str = "cpu") -> Embed:
    network = torch.nn.Module.to(copy.deepcopy(model), device, dtype)

    @torch.inference_mode()
    def embed(image: Image) -> Floats:
        batch = torch.from_numpy(preprocess(image)).to(device, dtype)
        return network(batch).pooler_output[0].float().cpu().numpy()

    return embed


def in_plain_onnx(model: Dinov2Model) -> Embed:
    """The model as PyTorch exports it, in a session with default options but the product's thread count."""
    from lsne_bench.export import trace
    from lsne_edge.vision.runtime import ort, thread_count

    options = ort.SessionOptions()
    options.intra_op_num_threads = thread_count()
    graph = trace(model, {"image": torch.zeros(1, 3, 224, 224)}, ["tokens", "embedding"])
    session = ort.InferenceSession(graph.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return lambda image: session.run(["embedding"], {"image": preprocess(image)})[0][0]


def teach(model_folder: Path, photos: Path, earlier: Path) -> LogisticRegression:
    """Embed the photos as one batch, and refit the classifier with the earlier classes' embeddings."""
    model = Dinov2Model.from_pretrained(model_folder)
    images = [np.asarray(cv2.imread(str(path))) for path in sorted(photos.iterdir())]
    batch = np.concatenate([preprocess(image) for image in images])
    with torch.inference_mode():
        new = model(torch.from_numpy(batch)).pooler_output.numpy()
    with np.load(earlier) as old:
        x, y = np.vstack([old["x"], new]), np.append(old["y"], [-1] * len(new))
    return LogisticRegression(max_iter=1000).fit(x, y)


if __name__ == "__main__":
    teach(*map(Path, sys.argv[1:]))
