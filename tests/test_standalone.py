import json

import cv2
import numpy as np
import onnx
import pytest

from lsne_edge import Recognizer
from lsne_edge.classifier import Classifier
from lsne_edge.errors import InputError
from lsne_edge.simulation import Placed, empty_frames, render, turning_frames
from lsne_edge.vision.building import dead_leaves
from lsne_edge.vision.colour import PAINT
from lsne_edge.vision.runtime import ort

SIZE = (224, 224)


def bare(path):
    """The exported file as a function from a BGR picture to its best label, logits and `known`."""
    session = ort.InferenceSession(path, providers=["CPUExecutionProvider"])
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])

    def run(image):
        logits, known = session.run(["logits", "known"], {"image": image[..., ::-1].copy()})
        assert logits.shape == (len(labels),)
        return labels[logits.argmax()], logits, bool(known)

    return run


def write_base(folder, names):
    for name in names:
        (folder / name).mkdir(parents=True)
        for index, frame in enumerate(turning_frames(name, "office", 5, size=SIZE)):
            cv2.imwrite(str(folder / name / f"{index}.png"), frame)
    return folder


@pytest.mark.parametrize("layers", [None, {}, {"hidden": 16, "inner": 4}])
def test_the_file_gives_the_heads_logits_and_the_products_decision(layers, tmp_path):
    robot = Recognizer.open(model="mobilenetv3", provider="cpu")
    if layers is not None:
        robot.fit_base(write_base(tmp_path / "base", ["ball", "cone"]), **layers)
    robot.teach("čaj ☕", turning_frames("mug", "kitchen", 4, size=SIZE))
    robot.teach("duck", turning_frames("duck", "lounge", 4, size=SIZE))
    alarm = render("kitchen", [Placed("can")], size=SIZE)[0]
    robot.correct("čaj ☕", alarm)
    robot.export_onnx(tmp_path / "net.onnx")
    onnx.checker.check_model(tmp_path / "net.onnx")
    network, classifier, answers = bare(tmp_path / "net.onnx"), Classifier(robot.memory), set()
    shown = [("mug", "kitchen"), ("duck", "lounge"), ("ball", "office")]
    frames = [render(room, [Placed(name, turn=50)], size=SIZE)[0] for name, room in shown]
    for frame in [*frames, alarm, dead_leaves(0, *SIZE)]:
        (label, logits, known), prediction = network(frame), robot.predict(frame)
        assert logits == pytest.approx(classifier.logits(robot.extractor.embed(frame)[None])[0], abs=0.02)
        assert (label, known) == (prediction.nearest, prediction.label is not None)
        answers.add(known)
    assert answers == {True, False}


def test_classes_known_only_as_cut_outs_need_masked_crops(tmp_path):
    robot = Recognizer.open()
    for name in ("mug", "duck"):
        robot.teach(name, turning_frames(name, "kitchen", 4), scene=empty_frames("kitchen", 1))
    with pytest.raises(InputError, match="'duck', 'mug'"):
        robot.export_onnx(tmp_path / "net.onnx")
    assert not (tmp_path / "net.onnx").exists()
    robot.export_onnx(tmp_path / "net.onnx", masked_crops=True)
    network, room = bare(tmp_path / "net.onnx"), render("lounge")[0]
    for name, size in [("mug", 0.7), ("duck", 0.3), ("cactus", 0.5)]:
        frame, ((left, top, right, bottom),) = render("lounge", [Placed(name, size=size, turn=30)])
        inside = np.zeros(frame.shape[:2], bool)
        inside[top:bottom, left:right] = True
        frame[~inside | (np.ptp(frame / (room + 1.0), axis=2) < 0.08)] = PAINT
        label, _, known = network(frame)
        assert (label if known else None) == (None if name == "cactus" else name)
    assert not network(np.full((9, 9, 3), PAINT, np.uint8))[2]
