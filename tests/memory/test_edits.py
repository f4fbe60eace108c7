"""Edits and the file format, on made-up statistics."""

import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from lsne_edge import Recognizer
from lsne_edge.classifier import trained
from lsne_edge.errors import ClashError, MemoryFileError
from lsne_edge.learning.base import fit_base
from lsne_edge.learning.centres import fit_centres
from lsne_edge.learning.gmm import fit_mixture
from lsne_edge.learning.sgd import unit
from lsne_edge.limits import MAX_LABEL_CHARS
from lsne_edge.memory import edits, format
from lsne_edge.memory.model import PARTS, Memory, Pack, Taught, Views, mistakes_of
from lsne_edge.simulation import turning_frames
from lsne_edge.vision.cards import find_card

CARD = find_card()


def cloud(seed, count=12, dim=CARD.dim):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=dim) + rng.normal(size=(count, dim))).astype(np.float32)


def lesson(label, seed=0, parent=None):
    views = Views(fit_mixture(cloud(seed), 9), 12)
    parts = fit_centres(unit(cloud(seed, 80, CARD.token_dim)), PARTS)
    return Taught(label, 12, parent, views, views, parts, "salient", mistakes_of(cloud(seed + 1, 4)))


def base(*labels):
    return fit_base((label, cloud(100 + i, 40)) for i, label in enumerate(labels))


def holding(*lessons, base=None):
    memory = Memory(CARD, base=base)
    for one in lessons:
        memory = edits.add(memory, one)
    return memory


def size(memory):
    return len(format.encode(trained(memory)))


def test_a_class_stays_within_its_share_of_the_file_however_often_it_is_taught():
    few, many = Memory(CARD, base=base("a", "b")), Memory(CARD, base=base(*"abcdefghijkl"))
    assert (size(many) - size(few)) / 10 <= 16_000
    grown = holding(*(lesson("茶" * MAX_LABEL_CHARS, seed) for seed in range(20)), base=few.base)
    assert size(grown) - size(few) <= 96_000
    assert grown.taught[0].frames == grown.taught[0].masked.mixture.counts.sum() == 240


def test_a_file_gives_back_what_went_in_and_numpy_reads_it_without_pickle(tmp_path):
    data = format.encode(
        trained(holding(lesson("mug"), lesson("pear", 2, "fruit"), base=base("fruit", "box")))
    )
    (tmp_path / "m.npz").write_bytes(data)
    with np.load(io.BytesIO(format.encode(format.read(tmp_path / "m.npz", Memory)))) as again:
        for name, array in np.load(io.BytesIO(data), allow_pickle=False).items():
            assert np.array_equal(array, again[name])
            assert name == "meta" or array.ndim <= 2


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    meta = {"format": "lsne-edge memory", "version": format.VERSION + 1, "content": {}}
    np.savez(tmp_path / "m.npz", meta=np.frombuffer(json.dumps(meta).encode(), np.uint8))
    with pytest.raises(MemoryFileError, match="Upgrade lsne-edge"):
        Recognizer.open(tmp_path / "m.npz")
    with pytest.raises(ClashError, match="is a memory"):
        Recognizer.open(Path(__file__).with_name("format-1.npz")).export_classes(tmp_path / "m.npz")


def test_a_file_in_each_released_format_opens_whole():
    robot = Recognizer.open(Path(__file__).with_name("format-1.npz"))
    assert [(one.label, one.frames, one.parent) for one in robot.classes()] == [
        ("duck", 4, "toy"),
        ("toy", 2, None),
    ]
    assert robot.predict(turning_frames("duck", "lounge", 1)[0]).label == "duck"


def test_a_head_trained_on_another_prior_is_trained_again():
    memory = trained(holding(lesson("mug")))
    stale = replace(
        memory, footing="older", expansion=replace(memory.expansion, bias=memory.expansion.bias + 9)
    )
    assert np.array_equal(trained(stale).expansion.bias, memory.expansion.bias)


def test_a_family_follows_renaming_and_forgetting():
    memory = holding(lesson("apple", 1, "fruit"), lesson("gala", 2, "Apple"), base=base("fruit", "box"))
    assert edits.rename(memory, "fruit", "produce").parents == {"apple": "produce", "gala": "apple"}
    assert edits.forget(memory, "apple").parents == {"gala": "fruit"}
    for label, parent in (("apple", "gala"), ("gala", "box"), ("box", "apple")):
        with pytest.raises(ClashError):
            edits.add(memory, lesson(label, 3, parent))
    with pytest.raises(ClashError, match="base class"):
        edits.forget(memory, "box")


def test_a_new_base_keeps_the_taught_classes_and_says_what_it_joined(caplog):
    memory = holding(lesson("Mug"), lesson("gala", 2, "fruit"), base=base("fruit", "box"))
    moved = edits.rebase(memory, base("mug", "pan"), 0)
    assert (moved.labels, moved.parents) == (["mug", "pan", "gala"], {})
    assert moved.by_label["mug"].masked is memory.by_label["Mug"].masked
    assert "'mug' was taught" in caplog.text and "no longer a kind of 'fruit'" in caplog.text


@pytest.mark.parametrize(
    ("choice", "frames", "came"),
    [("skip", 24, ["gala"]), ("replace", 12, ["apple", "gala"]), ("merge", 36, ["apple", "gala"])],
)
def test_a_clash_is_settled_as_asked(choice, frames, came):
    pack = Pack(CARD, (lesson("Apple", 5), lesson("gala", 6, "Apple")))
    memory, arrived = edits.unpack(holding(lesson("apple"), lesson("apple", 1)), pack, choice)
    assert (memory.by_label["apple"].frames, arrived, memory.parents) == (frames, came, {"gala": "apple"})
