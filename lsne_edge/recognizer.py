"""The public object: the one place where sources, vision, learning and memory meet.

OpenCV and ONNX Runtime are imported only by the methods that look at pictures.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsne_edge.arrays import Image
from lsne_edge.boxes import overlap
from lsne_edge.classifier import Classifier, foundation, trained
from lsne_edge.errors import ClashError, InputError, LimitError, MemoryFileError
from lsne_edge.labels import read_labels, require_label
from lsne_edge.limits import MAX_HIDDEN, MAX_INNER, MAX_TEACH_FRAMES, RESOLUTIONS
from lsne_edge.memory import edits, format
from lsne_edge.memory.files import write_atomically
from lsne_edge.memory.model import Memory, Pack, Taught, mistakes_of
from lsne_edge.memory.store import Stamp, Store
from lsne_edge.paths import memory_path
from lsne_edge.results import Box, ClassInfo, OnClash, Prediction, Report
from lsne_edge.sources import Frame
from lsne_edge.threads import one_blas_thread
from lsne_edge.vision.cards import Card, find_card, shipped_cards

if TYPE_CHECKING:
    from lsne_edge.evaluation import Evaluation
    from lsne_edge.sight import Sight
    from lsne_edge.vision.extractor import Extractor

File = str | os.PathLike[str]
Picture = File | bytes | Frame | Image


class Recognizer:
    """A memory file and its extractor. Threads may share one, and processes may share the file."""

    def __init__(
        self,
        memory: File | None = None,
        *,
        model: File | Card | None = None,
        weights: File | None = None,
        provider: str = "auto",
        precision: str = "auto",
        resolution: int | None = None,
        strictness: float = 0.5,
    ) -> None:
        if resolution is not None and resolution not in RESOLUTIONS:
            raise InputError(
                f"The resolution is from {RESOLUTIONS[0]} to {RESOLUTIONS[-1]}, not {resolution}."
            )
        if not 0 < strictness < 1:
            raise InputError(f"The strictness lies between 0 and 1, not at {strictness}.")
        self.path = memory_path(memory)
        self._resolution, self._strictness = resolution, strictness
        self.decode_side = max(448, resolution or 0)  # large JPEGs are decoded down to this short side
        self._weights = Path(weights) if weights else None
        self._provider, self._precision = provider, precision
        self._extractor: Extractor | None = None
        self._sight: Sight | None = None
        self._loading = threading.Lock()
        chosen = model if isinstance(model, Card) else find_card(os.fspath(model) if model else None)
        self._store = Store(self.path, lambda: Memory(chosen))
        if not model:  # the file decides
            stored = self._store.load().card
            chosen = stored if stored.file else shipped_cards().get(stored.name, chosen)
        self.card = chosen
        self._checked(self._store.load())

    @classmethod
    def open(cls, memory: File | None = None, **settings: Any) -> Recognizer:
        """Open a memory, which is created at its first change. The settings are the constructor's."""
        return cls(memory, **settings)

    @classmethod
    def adopt(
        cls, memory: File | None, model: File, labels: File | Sequence[str], data: File, **preprocessing: Any
    ) -> Recognizer:
        """Start a new memory whose base is a trained ONNX classifier, sampled on the photos in `data`."""
        from lsne_edge import bases
        from lsne_edge.vision.adopt import split_classifier

        def refuse_if(taken: bool) -> None:
            if taken:
                raise ClashError(f"{path} exists, and adopting starts a new memory. Name another file.")

        def start(old: Memory) -> Memory:
            refuse_if(bool(old.revision))
            return replace(old, base=base)

        path = memory_path(memory)
        refuse_if(path.exists())
        names = read_labels(Path(labels)) if isinstance(labels, str | os.PathLike) else labels
        card, weight, bias = split_classifier(Path(model), **preprocessing)
        if len(names) != len(weight):
            raise InputError(f"{model} has {len(weight):,} outputs, but there are {len(names):,} labels.")
        robot = cls(path, model=card)
        base = bases.adopt(robot.extractor, names, weight, bias, Path(data))
        robot._change(f"adopt {card.name}", start)
        return robot

    @property
    def extractor(self) -> Extractor:
        """The network, downloaded and prepared for this device at its first use."""
        with self._loading:
            if self._extractor is None:
                from lsne_edge.vision.extractor import Extractor

                self._extractor = Extractor(
                    self.card, weights=self._weights, provider=self._provider, precision=self._precision
                )
            return self._extractor

    @property
    def memory(self) -> Memory:
        """What is known now. It never changes; a change makes a new one."""
        return self._checked(self._store.load())

    @property
    def version(self) -> Stamp:
        """Differs after every change, whichever process made it."""
        return self._store.stamp()

    def classes(self) -> list[ClassInfo]:
        memory = self.memory
        base = {row.label: row.shots for row in memory.base_rows}
        taught = {one.label: one.frames for one in memory.taught}
        return [
            ClassInfo(
                label,
                "base" if label in base else "taught",
                base.get(label, 0) + taught.get(label, 0),
                memory.parents.get(label),
            )
            for label in memory.labels
        ]

    @one_blas_thread()
    def predict(self, frame: Picture, *, rgb: bool = False) -> Prediction:
        """What the frame shows. An array is in BGR order, unless `rgb`."""
        frame, sight = self._frame(frame, rgb), self._current_sight()
        return sight.recognise(frame) if sight else Prediction(None, 0.0, None)

    @one_blas_thread()
    def teach(
        self,
        label: str,
        frames: Iterable[Picture] | Picture,
        *,
        scene: Iterable[Picture] | Picture | None = (),
        parent: str | None = None,
        rgb: bool = False,
    ) -> Report:
        """Learn a class, or more views of one. `scene` shows the same place without the object.

        Either may also be one picture, or the name of a folder, clip or other source, as for `capture`.
        """
        from lsne_edge import advice, teaching
        from lsne_edge.sources.lesson import gather

        label, parent = edits.names_for(self.memory, label, parent)
        foundation(self.memory)
        shown, empty = gather(self._given(frames, rgb), self._given(scene, rgb), at_least=self.decode_side)
        images = list(shown)
        if not images:
            raise InputError(f"There are no frames to learn {label!r} from.")
        lesson = teaching.study(self.extractor, label, images, empty, self._tokens())
        new = replace(lesson.taught, parent=parent)
        memory = self._change(f"teach {label}", lambda old: edits.add(old, new))
        new = replace(new, label=require_label(label, memory.labels))
        return advice.report(Classifier(memory), lesson._replace(taught=new), bool(empty))

    @one_blas_thread()
    def correct(self, label: str, frame: Picture, *, box: Box | None = None, rgb: bool = False) -> None:
        """Learn that what the frame shows, or the part of it in `box`, is not a `label`."""
        sight = self._current_sight()
        label = require_label(label, sight.classifier.memory.labels if sight else [])
        assert sight
        frame = self._frame(frame, rgb)
        if box and not overlap(box, (0, 0, *frame.size)):
            raise InputError(f"The box {box} covers none of the frame. Give left, top, right and bottom.")
        wrong = Taught(label, 0, mistakes=mistakes_of(sight.mistaken(frame, label, box)))
        self._change(f"correct {label}", lambda old: edits.correct(old, wrong))

    def forget(self, label: str) -> None:
        self._change(f"forget {label}", lambda old: edits.forget(old, label))

    def rename(self, old: str, new: str) -> None:
        self._change(f"rename {old} to {new}", lambda memory: edits.rename(memory, old, new))

    def undo(self) -> str:
        """Take back the last change, and say which it was."""
        return self._store.undo()

    def evaluate(self, folder: File) -> Evaluation:
        """Accuracy and confusions on a folder of photos for each class."""
        from lsne_edge.evaluation import evaluate

        return evaluate(self.predict, Path(folder), self.classes())

    def fit_base(self, folder: File, *, hidden: int = 0, inner: int = 0) -> None:
        """Make a folder of photos for each class the base. Taught classes stay.

        `hidden` is the width of a ReLU layer to train, and `inner` how many features teaching adds to it.
        """
        from lsne_edge import bases

        if not (0 <= hidden <= MAX_HIDDEN and 0 <= inner <= MAX_INNER):
            raise LimitError(
                f"The hidden layer is 0 to {MAX_HIDDEN} wide, with 0 to {MAX_INNER} inner features."
            )
        if inner > hidden:
            raise InputError("Inner features are added to a hidden layer, so ask for one at least as wide.")
        classes = bases.labelled_photos(Path(folder))
        base = bases.fit(self.extractor, classes, hidden)
        self._change("fit the base", lambda old: edits.rebase(old, base, inner))

    def export_classes(self, path: File, labels: Sequence[str] = ()) -> list[str]:
        """Write the named taught classes, or all of them, for `import_classes` on another robot."""
        pack = edits.pack(self.memory, [labels] if isinstance(labels, str) else labels)
        self._export(Path(path), format.encode(pack))
        return [one.label for one in pack.taught]

    def import_classes(self, path: File, *, on_clash: OnClash = "refuse") -> list[str]:
        """Take in exported classes, and say which came."""
        pack = format.read(Path(path), Pack)
        arrived: list[str] = []

        def take(old: Memory) -> Memory:
            new, arrived[:] = edits.unpack(old, pack, on_clash)
            return new

        self._change(f"import {', '.join(one.label for one in pack.taught)}", take)
        return arrived

    def export_onnx(self, path: File, *, masked_crops: bool = False) -> None:
        """Write the expanded network as one stand-alone file."""
        from lsne_edge.standalone import build_network

        if not self.memory.labels:
            raise InputError("Nothing has been taught yet, so there is nothing to export.")
        network = build_network(Classifier(self.memory), self._strictness, masked_crops, self._weights)
        self._export(Path(path), network)

    def _export(self, path: Path, content: bytes) -> None:
        if path.resolve() == self.path or format.holds(path, Memory):
            raise ClashError(f"{path} is a memory. Export to another file.")
        write_atomically({path: content})

    def _checked(self, memory: Memory) -> Memory:
        if (memory.card.identity, memory.card.dim) != (self.card.identity, self.card.dim):
            raise MemoryFileError(
                f"{self.path} was made with another extractor: {memory.card.identity[:40]}, "
                f"not {self.card.identity[:40]}. Use that one, or another memory file."
            )
        return memory

    def _change(self, what: str, edit: Callable[[Memory], Memory]) -> Memory:
        return self._store.change(what, lambda old: trained(edit(self._checked(old))))

    def _current_sight(self) -> Sight | None:
        from lsne_edge.sight import Sight

        memory, sight = self.memory, self._sight
        if not memory.labels:
            return None
        if sight is None or sight.classifier.memory is not memory:
            sight = self._sight = Sight(self.extractor, Classifier(memory), self._tokens(), self._strictness)
        return sight

    def _tokens(self) -> int:
        """How many patches a frame is searched in."""
        resolution = self._resolution or (448 if self.extractor.on_gpu else 224)
        return round((resolution / (self.card.patch or 14)) ** 2)

    def _frame(self, picture: Picture, rgb: bool) -> Frame:
        from lsne_edge.sources.images import load_image

        if isinstance(picture, Frame):
            return picture
        return Frame(*load_image(picture, rgb=rgb, at_least=self.decode_side), "", 0, 0.0)

    def _given(self, pictures: Any, rgb: bool) -> str | list[Image]:
        """The name of a source, or else the pictures themselves."""
        if pictures is None:
            return []
        if isinstance(pictures, str | os.PathLike):
            return os.fspath(pictures)
        if isinstance(pictures, bytes | Frame) or getattr(pictures, "ndim", 4) < 4:
            pictures = [pictures]
        images: list[Image] = []
        for picture in pictures:
            if len(images) == MAX_TEACH_FRAMES:
                raise LimitError(f"One lesson takes at most {MAX_TEACH_FRAMES:,} frames.")
            images.append(self._frame(picture, rgb).image)
        return images
