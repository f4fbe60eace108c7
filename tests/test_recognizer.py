"""The product as a Python user meets it, with the real network on drawn scenes."""

import shutil

import cv2
import numpy as np
import pytest

from lsne_bench.serving import write_clip
from lsne_edge import Recognizer
from lsne_edge.boxes import iou
from lsne_edge.classifier import Classifier
from lsne_edge.errors import ClashError, InputError, MemoryFileError, UnknownLabelError
from lsne_edge.memory.model import Memory, Taught, Views
from lsne_edge.sight import Seen, Sight
from lsne_edge.simulation import ROOMS, Placed, empty_frames, render, turning_frames

HOMES = {"mug": "kitchen", "duck": "office", "bottle": "workshop"}


def teach(robot, name, label=None, count=4, **options):
    frames, scene = turning_frames(name, HOMES[name], count), empty_frames(HOMES[name], 1)
    return robot.teach(label or name, frames, scene=scene, **options)


def showing(name, room="lounge"):
    return render(room, [Placed(name, 0.45, 0.6, 0.5, turn=40)])[0]


def answers(robot):
    return [robot.predict(showing(name)) for name in ("mug", "duck", "cone")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    robot = Recognizer.open(tmp_path_factory.mktemp("taught") / "memory.npz")
    teach(robot, "mug")
    teach(robot, "duck")
    return robot


@pytest.fixture
def robot(original, tmp_path):
    return Recognizer.open(shutil.copy(original.path, tmp_path))


@pytest.fixture(scope="module")
def base_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("base")
    for name in ("ball", "box", "cactus"):
        (folder / name).mkdir()
        for index, room in enumerate(ROOMS):
            cv2.imwrite(str(folder / name / f"{index}.png"), turning_frames(name, room, 1, seed=index)[0])
    return folder


def test_a_new_memory_knows_nothing_and_writes_nothing(tmp_path):
    robot = Recognizer.open(tmp_path / "new.npz")
    prediction = robot.predict(showing("mug"))
    assert (prediction.label, prediction.nearest, prediction.objects, robot.classes()) == (None, None, [], [])
    assert not list(tmp_path.iterdir())


def test_the_object_is_known_in_another_room_and_its_room_is_not_named(original):
    assert original.predict(showing("mug", "office")).label == "mug"
    assert original.predict(showing("duck", "kitchen")).label == "duck"
    for frame in (
        empty_frames("kitchen", 1, seed=9)[0],
        showing("cone", "kitchen"),
        showing("dice", "office"),
    ):
        prediction = original.predict(frame)
        assert (prediction.label, prediction.objects) == (None, [])
        assert prediction.nearest in HOMES


def test_every_object_is_boxed_with_duplicates_and_at_the_edges_of_a_wide_frame(original):
    placed = [
        Placed("mug", 0.11, 0.6, 0.36, 30),
        Placed("duck", 0.5, 0.6, 0.4),
        Placed("mug", 0.89, 0.6, 0.36, 200),
    ]
    frame, boxes = render("lounge", placed, size=(1280, 720))
    objects = original.predict(frame).objects
    assert [one.score for one in objects] == sorted((one.score for one in objects), reverse=True)
    objects.sort(key=lambda one: one.box)
    assert [one.label for one in objects] == ["mug", "duck", "mug"]
    assert min(iou(one.box, box) for one, box in zip(objects, boxes, strict=True)) > 0.6


def test_a_higher_resolution_finds_a_small_object(original):
    frame, (box,) = render("lounge", [Placed("duck", 0.7, 0.7, 0.14)], size=(1280, 720))
    (found,) = Recognizer.open(original.path, resolution=448).predict(frame).objects
    assert found.label == "duck" and iou(found.box, box) > 0.5


@pytest.mark.parametrize("scene_holds_it", [False, True])
def test_an_object_is_learned_without_an_empty_view(tmp_path, scene_holds_it):
    robot, frames = Recognizer.open(tmp_path / "m.npz"), turning_frames("duck", "kitchen", 6)
    report = robot.teach("duck", frames, scene=frames[:2] if scene_holds_it else None)
    assert "object" in report.learned_as and report.cutouts
    assert robot.predict(showing("duck")).label == "duck"
    assert robot.predict(empty_frames("kitchen", 1)[0]).label is None
    assert robot.predict(showing("dice", "kitchen")).label is None


@pytest.mark.parametrize(("name", "room"), [("apple", "office"), ("box", "lounge")])
def test_a_swaying_object_is_learned_whole_though_its_stalk_or_print_changes_most(tmp_path, name, room):
    robot = Recognizer.open(tmp_path / "m.npz")
    robot.teach(name, turning_frames(name, room, 8))
    frame, (box,) = render("workshop", [Placed(name, x=0.3, turn=30)])
    assert [iou(found.box, box) > 0.7 for found in robot.predict(frame).objects] == [True]


@pytest.mark.parametrize("count", [1, 4])
def test_a_room_that_the_object_has_left_is_not_learned_in_its_name(tmp_path, count):
    robot = Recognizer.open(tmp_path / "m.npz")
    with pytest.raises(InputError, match="empty view first"):
        robot.teach("mug", empty_frames("kitchen", count), scene=turning_frames("mug", "kitchen", 40)[:3])
    assert robot.classes() == []


def test_a_room_is_a_class_too_and_an_object_in_it_comes_first(robot):
    robot.teach("lounge", empty_frames("lounge", 3))
    assert robot.predict(empty_frames("lounge", 1, seed=7)[0]).label == "lounge"
    assert robot.predict(empty_frames("workshop", 1)[0]).label is None
    assert "mug" in [one.label for one in robot.predict(showing("mug")).objects]
    assert robot.predict(showing("mug")).label == "mug"


def test_a_pile_outranks_a_photographed_look_alike_in_it_but_not_another_thing(tmp_path):
    robot = Recognizer.open(tmp_path / "m.npz")
    robot.teach("ball", [showing("ball", room) for room in ROOMS])
    balls = [Placed("ball", x, y, 0.45) for y in (0.25, 0.75) for x in (0.17, 0.5, 0.83)]
    alike, other = map(robot.extractor.embed, (render("office", balls)[0], showing("mug")))
    pile = Taught("pile", 1, whole=Views.of(alike[None], 1))
    sight = Sight(
        robot.extractor, Classifier(Memory(robot.card, taught=(*robot.memory.taught, pile))), 256, 0.5
    )
    whole = Seen(*sight.classifier.judge(alike, "whole"), alike, (0, 0, 640, 480))._replace(score=0.6)
    found = [Seen("ball", 0.9, 0, embedding, (0, 0, 99, 99)) for embedding in (alike, other)]
    assert [len(sight._beside(whole, [one])) for one in found] == [0, 1]


def test_rgb_arrays_paths_and_bytes_agree(original, tmp_path):
    frame, path = showing("duck"), tmp_path / "duck.png"
    cv2.imwrite(str(path), frame)
    expected = original.predict(frame)
    assert original.predict(frame[..., ::-1], rgb=True) == expected
    assert original.predict(path) == original.predict(path.read_bytes()) == expected


def test_the_order_of_teaching_changes_nothing(original, tmp_path):
    other = Recognizer.open(tmp_path / "other.npz")
    teach(other, "duck")
    teach(other, "mug")
    assert answers(other) == answers(original)
    assert np.array_equal(other.memory.expansion.weight, original.memory.expansion.weight)


def test_forgetting_equals_never_having_taught(original, robot):
    teach(robot, "bottle")
    assert robot.predict(showing("bottle")).label == "bottle"
    robot.forget("Bottle")
    assert answers(robot) == answers(original)
    assert np.array_equal(robot.memory.expansion.weight, original.memory.expansion.weight)
    with pytest.raises(UnknownLabelError, match="duck, mug"):
        robot.forget("bottle")


def test_undo_works_across_a_restart_and_only_once(original, robot):
    robot.rename("mug", "cup")
    assert robot.predict(showing("mug")).label == "cup"
    assert Recognizer.open(robot.path).undo() == "rename mug to cup"
    assert robot.path.read_bytes() == original.path.read_bytes()
    assert robot.predict(showing("mug")).label == "mug"
    with pytest.raises(ClashError, match="nothing to undo"):
        robot.undo()


def test_teaching_again_adds_to_the_class_however_it_is_spelled(robot):
    report = robot.teach(" MUG ", turning_frames("mug", "workshop", 2), scene=empty_frames("workshop", 1))
    assert (report.label, report.frames, report.total_frames, report.confusable) == ("mug", 2, 6, "duck")
    assert [(one.label, one.frames) for one in robot.classes()] == [("duck", 4), ("mug", 6)]


def test_strictness_trades_misses_against_false_alarms(original):
    known, stranger = original.predict(showing("mug")), original.predict(showing("can"))
    assert stranger.score < 0.5 < known.score
    assert Recognizer.open(original.path, strictness=1e-9).predict(showing("can")).label == stranger.nearest
    assert Recognizer.open(original.path, strictness=1 - 1e-9).predict(showing("mug")).label is None


def test_a_corrected_false_alarm_stops_and_the_class_stays(robot):
    lenient = Recognizer.open(robot.path, strictness=0.001)
    wrong = lenient.predict(showing("can"))
    assert wrong.label == "mug"
    lenient.correct("mug", showing("can"), box=wrong.objects[0].box)
    assert lenient.predict(showing("can")).label is None
    assert robot.predict(showing("mug", "workshop")).label == "mug"
    assert robot.undo() == "correct mug"


@pytest.mark.parametrize("deeper", [{}, {"hidden": 32, "inner": 5}])
def test_no_growth_moves_a_base_logit_by_a_bit(robot, original, base_photos, tmp_path, deeper):
    robot.forget("duck")
    robot.fit_base(base_photos, **deeper)
    x = np.stack([robot.extractor.embed(showing(name)) for name in ("ball", "mug")])
    before = robot.memory.base.logits(x)
    robot.teach("ball", [showing("ball", "office")])
    robot.teach("carton", turning_frames("box", "office", 2), parent="box")
    original.export_classes(tmp_path / "pack.npz", ["duck"])
    assert robot.import_classes(tmp_path / "pack.npz") == ["duck"]
    reopened = Recognizer.open(robot.path)
    assert np.array_equal(Classifier(reopened.memory).logits(x)[:, :3], before)
    assert [(one.label, one.kind, one.frames, one.parent) for one in reopened.classes()] == [
        ("ball", "base", 5, None),
        ("box", "base", 4, None),
        ("cactus", "base", 4, None),
        ("carton", "taught", 2, "box"),
        ("duck", "taught", 4, None),
        ("mug", "taught", 4, None),
    ]
    said = [reopened.predict(showing(name)).label for name in ("mug", "duck", "cactus", "ball")]
    assert said == ["mug", "duck", "cactus", "ball"]
    assert reopened.predict(np.full((240, 320, 3), 200, np.uint8)).label is None


def test_an_import_names_its_clashes_and_an_export_spares_memories(original, robot, tmp_path):
    pack, saved = tmp_path / "pack.npz", robot.path.read_bytes()
    assert original.export_classes(pack) == ["duck", "mug"]
    with pytest.raises(ClashError, match="'duck', 'mug'"):
        robot.import_classes(pack)
    assert robot.import_classes(pack, on_clash="skip") == []
    with pytest.raises(ClashError, match="is a memory"):
        original.export_classes(robot.path)
    with pytest.raises(MemoryFileError, match="not an lsne-edge pack"):
        robot.import_classes(original.path)
    assert robot.path.read_bytes() == saved


def test_an_import_warns_once_of_a_parent_that_stayed_behind(robot, tmp_path, caplog):
    teach(robot, "bottle", count=1, parent="mug")
    robot.export_classes(tmp_path / "pack.npz", "bottle")
    assert Recognizer.open(tmp_path / "other.npz").import_classes(tmp_path / "pack.npz") == ["bottle"]
    assert caplog.text.count("no longer a kind of 'mug'") == 1


def test_a_folder_or_a_clip_is_taught_as_the_command_line_would(robot, tmp_path):
    frames, folder = turning_frames("bottle", "workshop", 12), tmp_path / "bottle"
    (folder / "empty").mkdir(parents=True)
    cv2.imwrite(str(folder / "empty/a.png"), empty_frames("workshop", 1)[0])
    for index in range(2):
        cv2.imwrite(str(folder / f"{index}.png"), frames[index])
    report = robot.teach("bottle", folder, scene=folder / "empty")
    assert (report.frames, report.learned_as) == (2, "object")
    report = robot.teach("bottle", write_clip(tmp_path / "a.mp4", frames), scene=empty_frames("workshop", 1))
    assert (report.frames, report.learned_as) == (8, "object")


def test_the_small_extractor_learns_whole_frames_and_keeps_to_its_own_files(original, tmp_path):
    small = Recognizer.open(tmp_path / "small.npz", model="mobilenetv3")
    assert teach(small, "mug").learned_as == "whole frame"
    small = Recognizer.open(small.path)
    assert small.predict(turning_frames("mug", "kitchen", 1, seed=5)[0]).label == "mug"
    assert small.predict(empty_frames("kitchen", 1, seed=5)[0]).label is None
    with pytest.raises(MemoryFileError, match="another extractor"):
        Recognizer.open(original.path, model="mobilenetv3")
    small.export_classes(tmp_path / "pack.npz")
    with pytest.raises(MemoryFileError, match="mobilenetv3"):
        original.import_classes(tmp_path / "pack.npz")


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 900, 3), (900, 3, 3), (60, 60)])
def test_frames_of_any_shape_are_taken(robot, shape):
    frame = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    assert robot.predict(frame).label is None
    assert robot.teach("noise", [frame, frame, np.zeros((50, 80, 3), np.uint8)], scene=[frame]).frames


def test_bad_input_is_named_and_changes_nothing(robot):
    saved = robot.path.read_bytes()
    for call, message in [
        (lambda: robot.teach("cup", []), "no frames"),
        (lambda: robot.teach("  ", [showing("mug")]), "empty"),
        (lambda: robot.teach("cup", [showing("mug")], parent="crockery"), "no class 'crockery'"),
        (lambda: robot.teach("cup", ["missing.jpg"]), "missing.jpg"),
        (lambda: robot.rename("mug", "DUCK"), "already a class 'duck'"),
        (lambda: Recognizer.open(robot.path, strictness=1.5), "between 0 and 1"),
        (lambda: Recognizer.open(robot.path, resolution=5000), "resolution"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert robot.path.read_bytes() == saved
