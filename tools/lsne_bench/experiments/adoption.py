"""An ImageNet classifier is adopted and taught new objects, through the Recognizer."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import timm
import torch
from timm.data import ImageNetInfo

from lsne_bench.datasets import Photo, read
from lsne_bench.datasets.generated import generate
from lsne_bench.export import normalised
from lsne_bench.job import Job
from lsne_bench.result import Result, Table, estimate
from lsne_bench.sweep import progress
from lsne_edge import Recognizer
from lsne_edge.classifier import Classifier
from lsne_edge.errors import InputError
from lsne_edge.sources.images import class_folders

NETWORK, SIDE = "resnet18.a1_in1k", 224
LAYOUT = (
    "adoption needs --data DIR, holding Tiny ImageNet as tiny-imagenet-200/, and subjects/ "
    "with a folder of photos for each new object. --quick needs no data."
)


@dataclass(frozen=True)
class Scale:
    sample: int = 1000  # unlabelled photos to adopt with
    held_out: int = 1000
    subjects: int = 10
    shots: int = 3
    draws: int = 5


QUICK = Scale(sample=12, held_out=12, subjects=2, shots=2, draws=1)


@dataclass(frozen=True)
class Photos:
    name: str
    sample: list[Photo]
    held_out: list[tuple[Photo, str]]  # with its ImageNet synset
    subjects: dict[str, list[Photo]]


def run(job: Job) -> Result:
    scale, synsets = job.scale(Scale(), QUICK), ImageNetInfo().label_names()
    photos = _generated(synsets) if job.quick and not job.data else _tiny_imagenet(job.data)
    subjects = [name for name, own in photos.subjects.items() if len(own) > scale.shots]
    if len(subjects) < scale.subjects:
        raise InputError(f"adoption needs {scale.subjects} subjects with over {scale.shots} photos each.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        network = timm.create_model("test_resnet" if job.quick else NETWORK, pretrained=not job.quick).eval()
        example = (torch.zeros(1, 3, SIDE, SIDE),)
        torch.onnx.export(network, example, folder / "network.onnx", verbose=False)
        (folder / "sample").mkdir()
        for i, photo in enumerate(photos.sample[: scale.sample]):
            cv2.imwrite(str(folder / "sample" / f"{i}.png"), read(photo))
        adopted = Recognizer.adopt(
            folder / "adopted.npz", folder / "network.onnx", synsets, folder / "sample"
        )

        held_out = photos.held_out[: scale.held_out]
        x = np.array(
            [adopted.extractor.embed(read(p)) for p, _ in progress(held_out, "Embedding", len(held_out))]
        )
        truth, before = (
            np.array([synsets.index(one) for _, one in held_out]),
            Classifier(adopted.memory).logits(x),
        )
        picture = cv2.resize(read(held_out[0][0]), (SIDE, SIDE))
        theirs = network(normalised(picture, adopted.card)).detach().numpy()
        error = np.abs(
            Classifier(adopted.memory).logits(adopted.extractor.embed(picture)[None]) - theirs
        ).max()

        found, identical = [], True
        for seed in range(scale.draws):
            rng, robot = (
                np.random.default_rng(seed),
                Recognizer(shutil.copy(adopted.path, folder / f"{seed}.npz")),
            )
            others = []
            for name in rng.permutation(subjects)[: scale.subjects].tolist():
                own = [photos.subjects[name][i] for i in rng.permutation(len(photos.subjects[name]))]
                label = robot.teach(name, own[: scale.shots]).label
                others += [(photo, label) for photo in own[scale.shots :]]
            after = Classifier(robot.memory).logits(x)
            identical &= after[:, : len(synsets)].tobytes() == before.tobytes()
            said = [(robot.predict(photo), label) for photo, label in others]
            shares = {
                "Own accuracy on held-out photos, before": before.argmax(axis=1) == truth,
                "Own accuracy on held-out photos, after": after.argmax(axis=1) == truth,
                "Held-out photos taken for a new class": after.argmax(axis=1) >= len(synsets),
                "The new classes' other photos right, by nearest": [
                    one.nearest == label for one, label in said
                ],
                "The new classes' other photos right, by label": [one.label == label for one, label in said],
            }
            found.append({key: 100 * float(np.mean(flags)) for key, flags in shares.items()})
    checks = [["Largest difference from PyTorch's logits, one photo", f"{error:.1e}"]]
    checks.append(["The original logits are bit-identical after teaching", "yes" if identical else "no"])
    return Result(
        photos.name,
        "a small untrained ResNet" if job.quick else f"timm/{NETWORK}",
        f"adopted with {scale.sample:,} unlabelled photos; {len(held_out):,} held out; "
        f"{scale.subjects} subjects from {scale.shots} photos each; {scale.draws} draws",
        [
            Table("Accuracy", ["", "%"], [[key, estimate(one[key] for one in found)] for key in found[0]]),
            Table("Logits", ["", ""], checks),
        ],
    )


def _tiny_imagenet(folder: Path | None) -> Photos:
    if not (folder and (folder / "tiny-imagenet-200").is_dir() and (folder / "subjects").is_dir()):
        raise InputError(LAYOUT)
    root, rng = folder / "tiny-imagenet-200", np.random.default_rng(0)
    train = sorted(root.glob("train/*/images/*.JPEG"))
    lines = [line.split() for line in (root / "val" / "val_annotations.txt").read_text().splitlines()]
    return Photos(
        "Tiny ImageNet, and photos of single subjects",
        [train[i] for i in rng.permutation(len(train))],
        [(root / "val" / "images" / lines[i][0], lines[i][1]) for i in rng.permutation(len(lines))],
        {name: list(paths) for name, paths in class_folders(folder / "subjects").items()},
    )


def _generated(synsets: list[str]) -> Photos:
    data = generate()
    held_out = [(photo, synsets[k]) for photo, k in zip(data.test.photos, data.test.labels, strict=True)]
    subjects = {data.classes[k]: data.train.of_class(k) for k in range(8, len(data.classes))}
    return Photos(data.name, data.train.photos, held_out, subjects)
