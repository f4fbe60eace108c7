import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import onnx
import onnx.parser
import pillow_heif
import pytest
from PIL import Image

from lsne_bench.serving import LSNE_EDGE
from lsne_edge import Recognizer
from lsne_edge.cli.terminal import plain
from lsne_edge.sources import open_source


def classes(cli, *more):
    return {entry["label"]: entry["frames"] for entry in json.loads(cli("classes", "--json", *more).out)}


def answers(result):
    return [json.loads(line) for line in result.lines]


def test_the_demo_recognises_what_it_taught_and_keeps_no_memory(cli):
    trials = [line.split("; saw ")[1] for line in cli("demo").lines if line.startswith("Shown")]
    seen = [sorted(word for word in trial.split() if word.isalpha()) for trial in trials]
    assert seen == [["duck", "mug"], ["ball", "cactus"], ["mug", "mug"], []]
    assert trials[-1] == "nothing."
    assert [path.name for path in Path().iterdir()] == ["demo.jpg"]
    assert cv2.imread("demo.jpg").shape[1] > 1000


def test_capture_from_photos_then_from_a_clip(cli, media):
    first = cli(
        "capture",
        "--label",
        "mug",
        "--source",
        media / "photos/mug",
        "--scene",
        media / "empty",
        "--sheet",
        "s.png",
    )
    assert first.lines[0] == "Taught mug from 3 frames." and cv2.imread("s.png").std() > 10
    again = cli("capture", "--label", "Mug ", "--source", media / "mug.mp4", "--frames", 2)
    assert again.lines[0] == "Added 2 frames to mug, which now has 5."
    assert json.loads(cli("classes", "--json").out) == [{"label": "mug", "kind": "taught", "frames": 5}]


def test_capture_splits_a_class(cli, media, taught):
    source = ("--source", media / "photos/mug/0.png")
    assert "mug" in cli("capture", "--label", "spotted", "--parent", "mugg", *source, status=1).err
    cli("capture", "--label", "spotted", "--parent", "mug", *source)
    assert cli("classes").lines[-1].split() == ["spotted", "taught", "1", "mug"]


def test_a_failed_capture_leaves_no_memory(cli):
    cv2.imwrite("cap.png", np.zeros((240, 320, 3), np.uint8))
    assert "black" in cli("capture", "--label", "mug", "--source", "cap.png", status=1).err
    assert "label is empty" in cli("capture", "--label", " ", "--source", "cap.png", status=1).err
    assert not Path(os.environ["LSNE_MEMORY"]).exists()


def test_predict_prints_what_the_python_api_returns(cli, media, taught):
    mug, empty = answers(cli("predict", media / "photos/mug/1.png", media / "empty", "--json"))
    expected = Recognizer.open().predict(media / "photos/mug/1.png")
    assert list(mug) == ["source", "frame", "label", "score", "nearest", "objects"]
    assert (mug["label"], mug["score"]) == ("mug", expected.score)
    assert mug["objects"] == [{"label": "mug", "score": expected.score, "box": list(expected.objects[0].box)}]
    assert (empty["source"], empty["frame"], empty["label"]) == (str(media / "empty/0.png"), 0, None)


def test_every_kind_of_file_gets_the_same_answer_in_its_own_pixels(cli, media, taught, tmp_path):
    pillow_heif.register_heif_opener()
    picture, turned = Image.open(media / "photos/mug/0.png"), Image.Exif()
    turned[274] = 6
    picture.save("a.png")
    picture.save("b.HEIC", quality=90, enc_params={"preset": "ultrafast"})
    picture.convert("CMYK").save("c.jpg", quality=95)
    picture.resize((4000, 3000)).rotate(90, expand=True).save("d.JPG", exif=turned)
    found = answers(cli("predict", tmp_path, "--json"))
    assert [answer["label"] for answer in found] == ["mug"] * 4
    boxes = np.array([answer["objects"][0]["box"] for answer in found]) / [[1], [1], [1], [12.5]]
    shared, spanned = boxes[:, 2:].min(0) - boxes[:, :2].max(0), boxes[:, 2:].max(0) - boxes[:, :2].min(0)
    assert (shared > 0.7 * spanned).all()


def test_predict_annotates_photos_and_clips(cli, media, taught):
    photos = [media / "photos" / name / "0.png" for name in ("mug", "ball")]
    found = answers(cli("predict", media / "mug.mp4", *photos, "--annotate", "out", "--json"))
    assert [answer["frame"] for answer in found] == [*range(10), 0, 0]
    assert sorted(path.name for path in Path("out").iterdir()) == [
        "0.annotated-2.jpg",
        "0.annotated.jpg",
        "mug.annotated.mp4",
    ]
    assert len(list(open_source("out/mug.annotated.mp4"))) == 10
    cli("predict", photos[0], "--annotate", "one.png")
    changed = (cv2.imread("one.png") != cv2.imread(str(photos[0]))).any(axis=2)
    assert 0.005 < changed.mean() < 0.2


def test_annotated_photos_keep_their_subfolders(cli, media, taught):
    cli("predict", media / "photos", "--annotate", "out")
    assert Path("out/mug/0.annotated.jpg").is_file() and Path("out/ball/0.annotated.jpg").is_file()


def test_one_bad_source_fails_the_command_but_not_the_others(cli, media, taught):
    result = cli("predict", "gone.jpg", media / "photos/ball/0.png", status=1)
    assert "gone.jpg" in result.err and len(result.lines) == 1 and ": ball " in result.out


def test_predict_with_no_classes(cli, media):
    result = cli("predict", media / "empty", "--json")
    assert answers(result)[0]["nearest"] is None and "no classes yet" in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        "predict in/mug/0.png --annotate in/mug/0.png",
        "predict in/mug/0.png --annotate link.png",
        "predict in --annotate in",
        "predict in --annotate in/mug/new",
        "predict in --annotate one.jpg",
        "predict mug.mp4 --annotate ./mug.mp4",
        "capture --label mug --source in/mug --sheet in/mug/0.png",
        "capture --label mug --source in/mug --sheet default-memory.npz",
        "capture --label mug --source in/mug --sheet nowhere/sheet.png",
        "evaluate in --plot in/mug/0.png",
        "export classes default-memory.npz",
        "export classes other-memory.npz",
        "export onnx default-memory.npz",
    ],
)
def test_no_output_takes_the_place_of_an_input_or_a_memory(cli, media, taught, arguments):
    shutil.copytree(media / "photos", "in")
    shutil.copy(media / "mug.mp4", ".")
    shutil.copy(taught, "other-memory.npz")
    Path("link.png").hardlink_to("in/mug/0.png")
    before = {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}
    assert cli(*arguments.split(), status=1).err.startswith("Error: ")
    assert {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")} == before


def test_rename_forget_and_undo(cli, taught):
    label = "[bold]../杯子[/] {0}"
    assert cli("rename", "mug", label).out == f"Renamed mug to {label}.\n"
    assert label in cli("classes").out
    assert "ball" in cli("forget", "bal", status=1).err
    cli("forget", label)
    assert classes(cli) == {"ball": 3}
    assert label in cli("undo").out
    assert classes(cli) == {"ball": 3, label: 3}


def test_correct_ends_a_false_alarm(cli, media):
    cli("capture", "--label", "mug", "--source", media / "photos/mug", "--scene", media / "empty")
    cv2.imwrite("blue.png", cv2.imread(str(media / "photos/mug/0.png"))[..., ::-1])
    (before,) = answers(cli("predict", "blue.png", "--json"))
    cli("correct", "blue.png", "--not", "mug")
    blue, red = answers(cli("predict", "blue.png", media / "photos/mug/1.png", "--json"))
    assert (blue["label"], red["label"]) == (None, "mug") and blue["score"] < before["score"]


def test_memory_is_chosen_before_or_after_the_command(cli, media):
    assert classes(cli) == {}
    assert len(classes(cli, "--memory", media / "memory.npz")) == 2
    assert "mug" in cli("--memory", media / "memory.npz", "classes").out


def test_classes_travel_to_another_memory(cli, taught):
    cli("export", "classes", "pack.npz", "mug")
    cli("import", "pack.npz", "--memory", "other.npz")
    assert "mug" in cli("import", "pack.npz", "--memory", "other.npz", status=1).err
    cli("import", "pack.npz", "--memory", "other.npz", "--on-clash", "merge")
    assert classes(cli, "--memory", "other.npz") == {"mug": 6}


def test_evaluate(cli, media, taught):
    found = json.loads(cli("evaluate", media / "photos", "--json", "--plot", "p.png", "--worst", "w.jpg").out)
    assert (found["photos"], found["accuracy"], found["strangers_named"]) == (6, 1, 0)
    assert cv2.imread("p.png") is not None and cv2.imread("w.jpg") is not None
    assert "cone (not taught)" in cli("evaluate", media / "photos").out


def test_fit_a_base_and_export_it(cli, media):
    assert "3 base classes from 9 images" in cli("base", "fit", media / "photos").out
    cli("export", "onnx", "network.onnx")
    stored = {entry.key: entry.value for entry in onnx.load("network.onnx").metadata_props}
    assert json.loads(stored["labels"]) == ["ball", "cone", "mug"]


def test_adopt_a_classifier_with_a_label_file_from_windows(cli, media, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("LSNE_CACHE", str(tmp_path))
    network = """
        <ir_version: 8, opset_import: ["" : 17]>
        colours (float[1, 3, 32, 32] image) => (float[1, 2] logits)
        <float[3, 2] weight = {1, -1, 0, 0, -1, 1}> {
            pooled = GlobalAveragePool(image)
            features = Flatten(pooled)
            logits = MatMul(features, weight)
        }"""
    onnx.save(onnx.parser.parse_model(network), "colours.onnx")
    Path("labels.txt").write_bytes("rötlich\r\nbläulich\r\n".encode("utf-16"))
    adopt = ["base", "adopt", "colours.onnx", "--labels", "labels.txt", "--data", media / "photos"]
    cli(*adopt, "--mean", 0, 0, 0, "--std", 1, 1, 1, "--bgr")
    cv2.imwrite("red.png", np.full((40, 40, 3), (20, 20, 200), np.uint8))
    assert (
        answers(cli("predict", "red.png", "--json"))[0]["nearest"] == "bläulich"
    )  # told that blue comes first
    assert "exists" in cli(*adopt, status=1).err


def test_prepare_and_doctor(cli, taught):
    assert "ready on cpu in int8" in cli("prepare", "--provider", "cpu").out
    found = json.loads(cli("doctor", "--json", "--provider", "cpu").out)
    assert (found["provider"], found["precision"], found["classes"], found["problems"]) == (
        "cpu",
        "int8",
        2,
        [],
    )
    assert found["embed_ms"] > 0
    Path(taught).write_text("not a memory")
    assert "damaged" in cli("doctor", status=1).out


@pytest.mark.parametrize(
    "arguments",
    [
        "fly",
        "capture",
        "predict",
        "capture --label a --frames 0",
        "predict a --strictness 1",
        "predict a --resolution 5",
    ],
)
def test_wrong_usage_is_status_two(cli, arguments):
    result = cli(*arguments.split(), status=2)
    assert result.out == "" and "Usage:" in result.err


def test_a_file_name_cannot_drive_the_terminal(cli, media, taught, tmp_path):
    name = os.fsdecode(b"\x1b[2J\ncaf\xe9.png")
    shutil.copy(media / "photos/mug/0.png", name)
    Path(f"bad{name}").touch()
    result = cli("predict", tmp_path, "--annotate", tmp_path.with_name(f"{tmp_path.name}-out"))
    assert len(result.lines) == 1 and plain(name) in result.out and plain(f"bad{name}") in result.err
    assert "\x1b" not in result.out + result.err
    assert answers(cli("predict", name, "--json"))[0]["source"] == name


@pytest.mark.parametrize("argument", ["--help", "classes"])
def test_light_commands_load_no_runtime_or_opencv(taught, argument):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *LSNE_EDGE[1:], argument], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "typer" in loaded
    assert not loaded & {"cv2", "onnxruntime", "onnx", "PIL", "fastapi", "httpx", "scipy", "torch"}


def test_what_a_driver_prints_stays_out_of_the_results(taught):
    script = "import atexit, os; atexit.register(os.write, 1, b'GST_ARGUS'); import lsne_edge.cli.__main__"
    done = subprocess.run([sys.executable, "-c", script, "classes", "--json"], capture_output=True, text=True)
    assert len(json.loads(done.stdout)) == 2 and done.stderr == "GST_ARGUS"


def test_a_phones_slow_motion_clip_can_be_annotated(cli, media, taught):
    ffmpeg = shutil.which("ffmpeg") or pytest.skip("needs ffmpeg")
    subprocess.run([ffmpeg, "-v", "error", "-r", "120.123", "-i", media / "mug.mp4", "slow.mp4"], check=True)
    frames = len(cli("predict", "slow.mp4", "--annotate", "out.mp4").lines)
    assert len(list(open_source("out.mp4"))) == frames > 0


def test_without_opencv_the_error_gives_the_install_command(media):
    script = "import sys; sys.modules['cv2'] = None; from lsne_edge.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", media / "empty"], capture_output=True, text=True
    )
    assert done.returncode == 1 and "pip install" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("ending", ["pipe closed", signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_predict_ends_quietly_with_a_playable_video(media, taught, tmp_path, ending):
    arguments = ["predict", *[media / "mug.mp4"] * 100, "--annotate", tmp_path / "out"]
    with subprocess.Popen(
        [*LSNE_EDGE, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert b"mug" in process.stdout.readline()
        if ending == "pipe closed":
            process.stdout.close()
        else:
            process.send_signal(ending)
        assert process.stderr.read() == b""
    assert process.returncode == (1 if ending == "pipe closed" else 130)
    assert list(open_source(str(tmp_path / "out/mug.annotated.mp4")))
