"""Growth other than new classes: more samples, splitting a class, and classes taught on another robot."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from lsne_bench.datasets import Dataset, dataset_for, layouts, read
from lsne_bench.features import Backbone
from lsne_bench.incremental import Embedded, accuracy, draw_shots, few_shots, split_classes
from lsne_bench.job import Job
from lsne_bench.result import Result, Table, estimate
from lsne_bench.sweep import sweep
from lsne_edge.arrays import Floats, Ints
from lsne_edge.classifier import Classifier
from lsne_edge.learning.base import fit_base
from lsne_edge.learning.lesson import refine
from lsne_edge.memory import edits
from lsne_edge.memory.model import Memory, Taught, Views
from lsne_edge.vision.cards import Card
from lsne_edge.vision.extractor import Extractor

Figures = dict[str, float]


@dataclass(frozen=True)
class Scale:
    splits: int = 5
    shots: int = 5
    rounds: int = 10


QUICK = Scale(splits=1, shots=2, rounds=3)


def run(job: Job) -> Result:
    scale, data, backbone = (
        job.scale(Scale(), QUICK),
        dataset_for(job, layouts.GROCERIES),
        Backbone(job.model),
    )
    embedded, card = Embedded.of(backbone, data, data.test), backbone.extractor.card
    trials = [{"seed": seed, "shots": scale.shots} for seed in range(scale.splits)]
    found = {
        f"{scale.rounds} rounds of {scale.shots} photos, where a class has so many": sweep(
            job, in_rounds, (card, embedded, scale.rounds), trials
        ),
        f"More samples for base classes that had {scale.shots}": sweep(
            job, enlarged, (card, embedded), trials
        ),
    }
    if data.coarse and len(set(data.coarse.values())) < len(data.classes):
        coarse = [data.coarse[name] for name in data.classes]
        found[f"Splitting, {scale.shots} shots a child"] = sweep(job, split, (card, embedded, coarse), trials)
    exact = Extractor(card, precision="fp32")
    found["Import"] = [_imported(exact, data, embedded, **trial) for trial in trials]
    tables = [
        Table(
            title,
            ["", "Accuracy per class, %"],
            [[key, estimate(one[key] for one in runs)] for key in runs[0]],
        )
        for title, runs in found.items()
    ]
    return Result(
        str(data), backbone.name, f"{scale.splits} random splits, on whole-frame embeddings", tables
    )


def in_rounds(shared: tuple[Card, Embedded, int], seed: int, shots: int) -> Figures:
    card, data, rounds = shared
    old, new = split_classes(len(data.train), seed)
    memory, figures = _based(card, [(k, data.train[k]) for k in old]), {}
    photos = list(zip(new, few_shots(data, new, rounds * shots, seed), strict=True))
    for name, size in (("at once", rounds * shots), ("in rounds", shots)):
        lessons = [_taught(k, x[i : i + size]) for k, x in photos for i in range(0, len(x), size)]
        right = _right(memory, lessons, data)
        figures[f"Taught {name}: these classes"] = accuracy(right, data.y, new)
        figures[f"Taught {name}: all classes"] = accuracy(right, data.y)
    return figures


def enlarged(shared: tuple[Card, Embedded], seed: int, shots: int) -> Figures:
    card, data = shared
    old, thin = split_classes(len(data.train), seed)
    first = list(zip(thin, draw_shots(data, thin, shots, seed), strict=True))
    memory = _based(card, [(k, data.train[k]) for k in old] + [(k, data.train[k][i]) for k, i in first])
    rest = [_taught(k, np.delete(data.train[k], i, axis=0)) for k, i in first if len(data.train[k]) > shots]
    rights = {
        "Before": _right(memory, [], data),
        "Given the rest of their photos": _right(memory, rest, data),
        "The base fitted again on everything": _right(_based(card, enumerate(data.train)), [], data),
    }
    parts = {"these classes": thin, "all classes": None}
    return {f"{a}: {b}": accuracy(rights[a], data.y, parts[b]) for a in rights for b in parts}


def split(shared: tuple[Card, Embedded, list[str]], seed: int, shots: int) -> Figures:
    """The base knows the coarse classes, and each one with several kinds is split into them."""
    card, data, names = shared
    coarse = np.unique(names, return_inverse=True)[1] + len(names)  # numbered on from the fine classes
    families = {parent: np.flatnonzero(coarse == parent) for parent in np.unique(coarse)}
    memory = _based(
        card, [(p, np.concatenate([data.train[k] for k in kinds])) for p, kinds in families.items()]
    )
    kinds = np.concatenate([kinds for kinds in families.values() if len(kinds) > 1])
    photos = list(zip(kinds, few_shots(data, kinds, shots, seed), strict=True))
    children = [_taught(k, x, str(coarse[k])) for k, x in photos]
    before, after = _answers(memory, [], data.x), _answers(memory, children, data.x)
    truth, to_coarse = coarse[data.y], np.r_[coarse, np.arange(len(names), coarse.max() + 1)]
    half, unrelated = _answers(memory, children[::2], data.x), [_taught(k, x) for k, x in photos]
    return {
        "Coarse, before": accuracy(before == truth, truth),
        "Coarse, after": accuracy(to_coarse[after] == truth, truth),
        "Fine": accuracy(after == data.y, data.y, kinds),
        "Fine, the children taught as unrelated classes": accuracy(
            _right(memory, unrelated, data), data.y, kinds
        ),
        "Answered with the right parent instead": accuracy(after == truth, data.y, kinds),
        "Every second child untaught: its photos get the parent": accuracy(
            half == truth, data.y, kinds[1::2]
        ),
    }


def _imported(exact: Extractor, data: Dataset, embedded: Embedded, seed: int, shots: int) -> Figures:
    old, new = split_classes(len(data.classes), seed)
    here = _based(exact.card, [(k, embedded.train[k]) for k in old])
    there = _based(exact.card, [(k, embedded.train[k]) for k in old[::2]])
    own = []
    for k, chosen in zip(new, draw_shots(embedded, new, shots, seed), strict=True):
        photos = [data.train.photos[i] for i in np.flatnonzero(data.train.labels == k)[chosen]]
        there = edits.add(there, _taught(k, np.array([exact.embed(read(photo)) for photo in photos])))
        own.append(_taught(k, embedded.train[k][chosen]))
    arrived = edits.unpack(here, edits.pack(there, []), "refuse")[0]
    return {
        "Taught here": accuracy(_right(here, own, embedded), embedded.y, new),
        "Taught in FP32 on another base, and imported": accuracy(
            _right(arrived, [], embedded), embedded.y, new
        ),
    }


def _based(card: Card, classes: Iterable[tuple[int, Floats]]) -> Memory:
    return Memory(card, base=fit_base((str(k), x) for k, x in classes))


def _taught(k: int, x: Floats, parent: str | None = None) -> Taught:
    return Taught(str(k), len(x), parent, whole=Views.of(x, len(x)))


def _answers(memory: Memory, lessons: Sequence[Taught], x: Floats) -> Ints:
    """The class that the memory gives each embedding, once it has had these lessons one by one."""
    memory = reduce(edits.add, lessons, memory)
    classifier = Classifier(memory)
    labels = [row.label for row in classifier.rows]
    return np.array([int(labels[refine(logits, labels, memory.parents)]) for logits in classifier.logits(x)])


def _right(memory: Memory, lessons: Sequence[Taught], data: Embedded) -> Floats:
    return _answers(memory, lessons, data.x) == data.y
