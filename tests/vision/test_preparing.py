"""Downloads and the cache, on MobileNetV3 since it is the quicker to prepare."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from lsne_edge.errors import ModelError
from lsne_edge.vision import graphs, preparing
from lsne_edge.vision.building import dead_leaves
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor
from lsne_edge.vision.providers import open_runner

CARD = find_card("mobilenetv3")
PREPARE = """
import logging
from lsne_edge.vision.cards import find_card
from lsne_edge.vision.extractor import Extractor
logging.basicConfig(level="INFO")
Extractor(find_card("mobilenetv3"), provider="cpu")
"""


@pytest.fixture(scope="module")
def published():
    return {name: preparing.checked_weights(find_card(name)) for name in ("mobilenetv3", "dinov2-small")}


@pytest.fixture
def cache(published, tmp_path, monkeypatch):
    monkeypatch.setenv("LSNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))  # the client would copy from the user's own
    return tmp_path / "cache"


@pytest.fixture
def hub(published):
    """A local model hub that serves `content`, and hangs up after `cut` bytes of it."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            self.send_response(206 if start else 200)
            self.send_header("X-Repo-Commit", CARD.revision)
            self.send_header("ETag", CARD.sha256)
            self.send_header("Content-Length", str(len(server.content) - start))
            self.end_headers()
            return start

        def do_GET(self):
            server.downloads += 1
            self.wfile.write(server.content[self.do_HEAD() : server.cut])
            server.served.set()

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.content, server.cut, server.downloads = published[CARD.name].read_bytes(), None, 0
    server.served = threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def start_preparing(hub, **environment):
    environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "no_proxy": "127.0.0.1"}
    command = [sys.executable, "-c", PREPARE]
    return subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.PIPE, text=True)


def test_after_an_interrupted_download_three_processes_share_one_more(cache, hub):
    hub.cut = len(hub.content) // 2
    with start_preparing(hub) as interrupted:
        assert hub.served.wait(60)
        interrupted.kill()
    hub.cut, hub.downloads = None, 0
    processes = [start_preparing(hub) for _ in range(3)]
    logs = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0, 0], logs
    assert (hub.downloads, logs.count("Preparing")) == (1, 1)


def test_a_download_that_is_not_the_pinned_file_is_refused(cache, hub):
    hub.content = hub.content[:-1] + b"?"
    assert "weights of mobilenetv3 are damaged" in start_preparing(hub).communicate()[1]


def test_offline_the_error_says_how_to_bring_the_weights(cache, hub):
    assert "give it with --weights FILE" in start_preparing(hub, HF_HUB_OFFLINE="1").communicate()[1]


def test_a_damaged_cache_repairs_itself_from_weights_given_once(cache, published, tmp_path, monkeypatch):
    monkeypatch.setattr("lsne_edge.vision.weights._download", lambda card: pytest.fail("went online"))
    given, picture = shutil.copyfile(published[CARD.name], tmp_path / "given"), dead_leaves(0)
    expected = Extractor(CARD, weights=given, provider="cpu").embed(picture)
    given.unlink()
    (model,), (record,) = cache.glob("prepared/*/model.onnx"), cache.glob("prepared/*/record.json")
    content = model.read_bytes()
    zeroed = content[:-9000] + bytes(4000) + content[-5000:]
    for path, damaged in [(model, zeroed), (model, content[:1000]), (record, b"[]"), (record, b"\xff")]:
        path.write_bytes(damaged)
        assert (Extractor(CARD, provider="cpu").embed(picture) == expected).all()
        assert model.read_bytes() == content


def test_other_hardware_gets_a_model_of_its_own(cache, published, monkeypatch):
    for hardware in ("one board", "another", "one board"):
        monkeypatch.setattr(preparing, "hardware", lambda provider, hardware=hardware: hardware)
        Extractor(CARD, weights=published[CARD.name], provider="cpu")
    assert len(list(cache.glob("prepared/*"))) == 2


def test_the_wrong_weights_file_is_refused(cache, published, tmp_path):
    with pytest.raises(ModelError, match=f"SHA-256 should be {CARD.sha256}"):
        Extractor(CARD, weights=published["dinov2-small"])
    with pytest.raises(ModelError, match="no weights file"):
        Extractor(CARD, weights=tmp_path / "absent")


def test_a_cache_that_cannot_be_written_is_named(cache):
    cache.write_text("a file is in the way")
    with pytest.raises(ModelError, match="Set LSNE_CACHE"):
        Extractor(CARD, provider="cpu")


def test_a_precision_that_fails_its_check_is_dropped(cache, published, monkeypatch, caplog):
    def overflowing(model, to_int8=graphs.to_int8):
        model = to_int8(model)
        scale = next(tensor for tensor in model.graph.initializer if tensor.name.endswith("/scale"))
        scale.raw_data = np.full(scale.dims, np.inf, np.float32).tobytes()
        return model

    monkeypatch.setattr(graphs, "to_int8", overflowing)
    extractor = Extractor(find_card(), weights=published["dinov2-small"], provider="cpu")
    assert extractor.precision == "fp32"
    assert "int8 failed its check" in caplog.text
    with pytest.raises(preparing.PrecisionError):
        Extractor(find_card(), provider="cpu", precision="int8")


def test_a_tensorrt_build_that_fails_is_not_repeated_at_each_start(cache, published, monkeypatch):
    monkeypatch.setattr(preparing, "probe", lambda provider: None)
    monkeypatch.setattr("lsne_edge.vision.network.open_runner", cpu_only)
    preparing.checked_weights(CARD, published[CARD.name])
    with pytest.raises(ModelError, match=r"^No engine\.$"):
        preparing.prepared(CARD, "tensorrt", "fp16")
    monkeypatch.delattr("lsne_edge.vision.building.build")
    with pytest.raises(ModelError, match=r"No engine\. To try again, delete .*tensorrt-fp16"):
        preparing.prepared(CARD, "tensorrt", "fp16")


def cpu_only(model, card, provider, precision):
    if provider != "cpu":
        raise ModelError("No engine.")
    return open_runner(model, card, provider, precision)
