"""The HTTP API and the local client, against a real daemon with no camera."""

import json
import subprocess
import urllib.error
import urllib.request
from dataclasses import asdict

import httpx
import onnx
import pytest

from lsne_bench.serving import LSNE_EDGE, until
from lsne_edge import simulation
from lsne_edge.daemon.client import connect
from lsne_edge.errors import ClashError, InputError, UnknownLabelError
from lsne_edge.limits import MAX_UPLOAD_BYTES
from lsne_edge.recognizer import Recognizer

ODD = "<b>a/b#+</b>"


@pytest.fixture(scope="module")
def lesson(server, photos):
    files = [("frames", photo) for photo in photos("mug")] + [("scene", photo) for photo in photos(count=1)]
    return server.http.post("/v1/teach", data={"label": ODD}, files=files).raise_for_status().json()


def labels(server):
    return [entry["label"] for entry in server.http.get("/v1/classes").json()]


def test_only_health_and_the_empty_page_are_public(server):
    with httpx.Client(base_url=server.address, trust_env=False) as stranger:
        assert stranger.get("/healthz").json() == {"status": "ok", "camera": "none"}
        assert "frame-ancestors 'none'" in stranger.get("/").headers["content-security-policy"]
        paths = stranger.get("/openapi.json").json()["paths"]
        assert {"/v1/latest", "/v1/predict", "/v1/classes", "/v1/events", "/metrics"} <= set(paths)
        for path in set(paths) - {"/healthz"}:
            for method, operation in paths[path].items():
                assert operation["security"] == [{"HTTPBearer": []}]
                for header, cause in [(b"", "Authorization"), (b"Bearer wr\xf6ng", "wrong")]:
                    answer = stranger.request(method, path, headers={"Authorization": header})
                    assert (answer.status_code, answer.headers["www-authenticate"]) == (401, "Bearer")
                    assert cause in answer.json()["detail"]


def test_a_lesson_is_live_at_once_and_answers_as_python_does(server, photos, lesson):
    assert (lesson["label"], lesson["frames"]) == (ODD, 3)
    photo = photos("mug")[1]
    answer = server.http.post("/v1/predict", content=photo).json()
    direct = Recognizer.open(server.memory).predict(photo)
    assert list(answer) == ["source", "frame", "label", "score", "nearest", "objects"]
    assert answer["label"] == ODD
    assert answer == {"source": "upload", "frame": 0, **json.loads(json.dumps(asdict(direct)))}
    server.wait_for(type="classes", taught=[ODD])


@pytest.mark.parametrize(
    ("method", "route", "content", "status", "cause"),
    [
        ("POST", "/v1/predict", {"content": b"words"}, 400, "not a JPEG"),
        ("POST", "/v1/predict", {}, 400, "no body"),
        ("POST", "/v1/predict", {"files": {"image": b"x"}}, 400, "not a form"),
        ("POST", "/v1/teach", {"data": {"label": "a"}, "files": {"frames": ("a.txt", b"x")}}, 400, "a.txt"),
        ("POST", "/v1/import", {"content": b"words"}, 400, "The file sent"),
        ("POST", "/v1/capture", {"json": {"label": " "}}, 400, "empty"),
        ("POST", "/v1/capture", {"json": {"label": "a", "frams": 2}}, 422, "frams"),
        ("POST", "/v1/capture", {"json": {"label": "a", "parent": "nobody"}}, 404, "nobody"),
        ("POST", "/v1/capture", {"json": {"label": "a"}}, 503, "no camera"),
        ("GET", "/v1/latest", {}, 503, "no camera"),
        ("POST", "/v1/frame", {"content": b"x"}, 409, "push"),
        ("DELETE", "/v1/classes?label=nobody", {}, 404, "nobody"),
    ],
)
def test_bad_requests_are_told_why(server, method, route, content, status, cause):
    answer = server.http.request(method, route, **content)
    assert answer.status_code == status
    assert cause in answer.json()["detail"]


def test_oversized_bodies_are_refused_with_or_without_a_length(server):
    chunks = [bytes(2**20)] * (MAX_UPLOAD_BYTES // 2**20 + 1)
    assert server.http.post("/v1/predict", content=iter(chunks)).status_code == 413
    headers = {**server.http.headers, "Content-Length": str(len(chunks) * 2**20)}
    request = urllib.request.Request(f"{server.address}v1/predict", chunks, headers)
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
    assert refusal.value.code == 413
    assert "128 MiB" in json.load(refusal.value)["detail"]


def test_editing_with_a_label_that_looks_like_markup_and_a_path(server, lesson):
    server.http.post("/v1/rename", json={"old": ODD, "new": "../50%?"}).raise_for_status()
    server.http.delete("/v1/classes", params={"label": "../50%?"}).raise_for_status()
    assert labels(server) == []
    assert "forget" in server.http.post("/v1/undo").json()["undone"]
    connect(server.memory).rename("../50%?", ODD)
    assert labels(server) == [ODD]


def test_classes_move_and_clashes_are_the_users_to_settle(server, lesson, tmp_path):
    pack = tmp_path / "pack.npz"
    pack.write_bytes(server.http.get("/v1/export/classes").raise_for_status().content)
    client = connect(server.memory)
    with pytest.raises(ClashError, match="a/b"):
        client.import_classes(pack)
    assert client.import_classes(pack, on_clash="skip") == []
    client.forget(ODD)
    assert client.import_classes(pack) == [ODD] == labels(server)


def test_the_client_teaches_arrays_with_a_parent_and_raises_the_daemons_errors(server, lesson, tmp_path):
    client = connect(server.memory)
    frames = simulation.turning_frames("can", "office", 2)
    report = client.teach("tall", frames, parent=ODD)
    assert (report.label, report.frames) == ("tall", 2)
    robot = Recognizer.open(server.memory)
    assert (robot.memory.parents, robot.predict(frames[0]).label) == ({"tall": ODD}, "tall")
    assert "teach" in client.undo()
    assert not client.has_camera()
    with pytest.raises(UnknownLabelError):
        client.forget("tall")
    with pytest.raises(InputError, match="missing"):
        client.correct(ODD, tmp_path / "missing.jpg")


def test_evaluating_and_exporting_the_network(server, photos, lesson):
    files = [("photos", (f"{number}.jpg", photo)) for number, photo in enumerate(photos("mug", 2))]
    evaluation = server.http.post("/v1/evaluate", data={"labels": [ODD, ODD]}, files=files).json()
    assert evaluation["accuracy"] == 1
    network = server.http.get("/v1/export/onnx", params={"masked_crops": True}).raise_for_status().content
    metadata = {entry.key: entry.value for entry in onnx.load_from_string(network).metadata_props}
    assert json.loads(metadata["labels"]) == [ODD]


def test_a_damaged_memory_shows_in_the_health_and_is_left_alone(server, lesson):
    good = server.memory.read_bytes()
    server.memory.write_bytes(b"damaged")
    until(lambda: server.http.get("/healthz").json()["status"] == "memory unreadable", "bad health")
    assert server.http.delete("/v1/classes", params={"label": ODD}).status_code == 500
    assert server.memory.read_bytes() == b"damaged"
    server.memory.write_bytes(good)
    until(lambda: server.http.get("/healthz").status_code == 200, "good health")


def test_a_second_daemon_is_refused_and_the_link_is_on_offer(server):
    command = [*LSNE_EDGE, "serve", "--memory", server.memory]
    second = subprocess.run([*command, "--port", "0"], capture_output=True, text=True)
    assert second.returncode == 1 and "already serves" in second.stderr
    assert subprocess.check_output([*command, "--link"], text=True).strip() == server.link
