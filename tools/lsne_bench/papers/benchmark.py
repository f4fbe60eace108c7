"""What Gen-LSNE's experiments share: their scale, classes, embeddings and partitions."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lsne_bench.datasets import dataset_for
from lsne_bench.datasets.layouts import IMAGENET, ZAPPOS
from lsne_bench.features import Backbone
from lsne_bench.job import Job
from lsne_bench.papers import partitions
from lsne_bench.papers.layers import Layers, fine_tune
from lsne_bench.papers.partitions import Partition
from lsne_bench.result import Result, Table
from lsne_bench.sweep import sweep
from lsne_edge.arrays import Floats
from lsne_edge.errors import InputError
from lsne_edge.learning import hidden
from lsne_edge.learning.base import standardise
from lsne_edge.learning.sgd import softmax

GROUP = 10  # classes in a Scenario 1 partition, and in the one domain of Scenarios 2 and 3


@dataclass(frozen=True)
class Scale:
    base: int = 5
    novel: int = 2
    partitions: int = 5
    photos: int = 10_000  # at most, for training each class; a quarter as many for testing
    width: int = 1024  # of the hidden layer, unless the backbone brings its own
    steps: int = hidden.STEPS


@dataclass(frozen=True)
class Embedded:
    train: list[Floats]  # for each class
    test: list[Floats]
    first: Layers  # the hidden layer before fine-tuning


def logits(layers: Layers, x: Floats) -> Floats:
    return hidden.forward(layers, standardise(x))[1]


def confusion(data: Embedded, steps: int) -> Floats:
    """Mean probabilities of a network trained on every class; unlike counts of errors, they never tie."""
    layers = fine_tune(data.train, data.first, steps, seed=0)
    return np.array([softmax(logits(layers, x)).mean(axis=0) for x in data.test])


class Benchmark:
    def __init__(self, job: Job, scale: Any, one_domain: bool) -> None:
        self.job, self.wanted = job, ZAPPOS if one_domain else IMAGENET
        whole = dataset_for(job, self.wanted)
        count = len(whole.classes)
        if job.quick and 2 <= count < scale.base + scale.novel:
            novel = min(scale.novel, count // 2)
            scale = replace(scale, base=count - novel, novel=novel)
        if count < scale.base + scale.novel:
            raise InputError(
                f"{job.name} needs {scale.base} base and {scale.novel} novel classes, but {whole.name} has "
                f"{count} in all. Use other data, or --set base=N --set novel=N."
            )
        groups = 1 if one_domain or job.quick else scale.partitions
        classes = partitions.largest(whole, groups * max(GROUP, scale.base + scale.novel), one_domain)
        self.scale, self.data = scale, whole.subset(classes, scale.photos, max(1, scale.photos // 4))
        self.backbone = _open_backbone(job.model)
        train, test = (
            [x[split.labels == k] for k in range(len(classes))]
            for split in (self.data.train, self.data.test)
            for x in [self.backbone.embed(split.photos)]
        )
        self.embedded = Embedded(train, test, self._first_layer(np.concatenate(train)))
        self.confusion = None
        if one_domain:
            trial = {"steps": scale.steps}
            self.confusion = np.array(sweep(job, confusion, self.embedded, [trial], gpu=True)[0])

    def _first_layer(self, x: Floats) -> Layers:
        if hasattr(self.backbone, "fc7"):  # it was trained on inputs that were not standardised
            matrix, offset = self.backbone.fc7
            return [matrix * np.sqrt(np.mean(x**2)), offset]
        dim, width = x.shape[1], self.scale.width
        matrix = np.random.default_rng(0).standard_normal((dim, width), np.float32) * (2 / dim) ** 0.5
        return [matrix, np.zeros(width, np.float32)]

    def partition(self, scenario: int) -> list[Partition]:
        """In Scenario 1, a partition offers up to five novel classes for each trial to draw from."""
        base, novel, count = self.scale.base, self.scale.novel, self.scale.partitions
        if self.confusion is not None:
            return partitions.by_confusion(self.confusion, scenario, base, novel, count)
        classes = len(self.data.classes)
        return partitions.at_random(classes, base, max(novel, min(GROUP, classes) - base), count)

    def names(self, classes: list[int]) -> str:
        return ", ".join(self.data.classes[k] for k in classes)

    def report(self, paper: Any, tables: list[Table], assumptions: list[str], **findings: Any) -> Result:
        """A result that says how the data, backbone and scale fall short of the `paper`'s."""
        fewest = min(map(len, self.embedded.train))
        differences = [
            f"{key} {value}, where the full protocol has {getattr(paper, key)}."
            for key, value in vars(self.scale).items()
            if value != getattr(paper, key)
        ]
        if self.data.name != self.wanted:
            differences.append(f"{self.data.name} stands in for {self.wanted}.")
        if fewest < 1000:
            differences.append(f"The smallest class has {fewest} training photos, not 1,000 or more.")
        if not hasattr(self.backbone, "fc7"):
            differences.append(
                f"{self.backbone.name} under a new hidden layer, {self.scale.width:,} wide, stands in for "
                "VGG-19 and its pretrained fc7 (--model vgg19)."
            )
        differences.append("Each embedding is scaled to a root mean square of 1 before the hidden layer.")
        if self.confusion is not None:
            percent = (100 * self.confusion).round(1).tolist()
            rows = [[name, *row] for name, row in zip(self.data.classes, percent, strict=True)]
            title = "Figure 10: confusion, as mean probability (%)"
            tables = [*tables, Table(title, ["True class", *self.data.classes], rows)]
        scale = ", ".join(f"{key} {value}" for key, value in vars(self.scale).items())
        shared = ["Batches hold equally many of each class. Errors and accuracies are means over classes."]
        return Result(
            str(self.data),
            self.backbone.name,
            scale,
            tables,
            differences=differences,
            assumptions=shared + assumptions,
            **findings,
        )


def _open_backbone(model: str | None) -> Backbone:
    if model != "vgg19":
        return Backbone(model)
    from lsne_bench.papers.vgg import Vgg

    return Vgg.pretrained()
