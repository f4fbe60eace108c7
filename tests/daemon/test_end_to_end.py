"""The real daemon on a clip, with the CLI and Mosquitto."""

import json
import queue
import subprocess
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lsne_bench.serving import LSNE_EDGE, PATIENCE_S, serving, until

mqtt = pytest.importorskip("paho.mqtt.client")

ODD = '<b>a/b#+</b> "\\é'


class Subscriber:
    def __init__(self, port, ca_file=None):
        self.messages = []
        self.client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self.client.on_message = lambda *event: self.messages.append(
            (event[2].topic, event[2].payload.decode(errors="replace"))
        )
        subscribed = queue.Queue()
        self.client.on_subscribe = lambda *_: subscribed.put(True)
        if ca_file:
            self.client.tls_set(str(ca_file))
            self.client.username_pw_set("robot", "secret")
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#")
        self.client.loop_start()
        subscribed.get(timeout=PATIENCE_S)

    def on(self, topic):
        return [payload for name, payload in self.messages if name == topic]

    def wait_for(self, topic, payload):
        until(lambda: self.on(topic)[-1:] == [payload], f"{payload!r} on {topic}")


def start_broker(launch, folder, port, *lines):
    settings = [f"listener {port} 127.0.0.1", "user root", "log_dest none", *lines]
    (folder / "mosquitto.conf").write_text("\n".join(settings))
    return launch("mosquitto", "-c", folder / "mosquitto.conf", port=port)


def cli(*arguments):
    return subprocess.run(
        [*LSNE_EDGE, *map(str, arguments)], check=True, capture_output=True, text=True
    ).stdout


def test_teach_by_cli_see_it_everywhere_and_restart(tmp_path, mug_clip, launch, free_port):
    start_broker(launch, tmp_path, free_port, "allow_anonymous true")
    heard, memory = Subscriber(free_port), tmp_path / "memory.npz"
    flags = "--source", mug_clip, "--mqtt", f"mqtt://127.0.0.1:{free_port}"
    with serving(memory, *flags) as daemon:
        heard.wait_for("lsne-edge/available", "online")
        assert ODD in cli("capture", "--label", ODD, "--memory", memory)
        daemon.wait_for(type="teaching", phase="scene")
        daemon.wait_for(type="appeared", label=ODD)
        heard.wait_for("lsne-edge/label", ODD)
        latest = daemon.http.get("/v1/latest").json()
        assert latest["nearest"] == ODD and latest["captured"] <= time.time()
        families = text_string_to_metric_families(daemon.http.get("/metrics").text)
        in_view = next(family for family in families if family.name == "lsne_in_view")
        assert [sample.labels for sample in in_view.samples] == [{"label": ODD}]

        heard.client.publish("lsne-edge/command", json.dumps({"command": "forget", "label": ODD}), qos=1)
        cli("rename", ODD, "mug", "--memory", memory)  # would fail had the command been obeyed
        assert daemon.http.get("/v1/latest").json()["nearest"] == "mug"
        daemon.wait_for(type="left", label=ODD)
        heard.wait_for("lsne-edge/label", "mug")
    assert daemon.process.returncode == 0
    heard.wait_for("lsne-edge/available", "offline")
    assert {"type": "appeared", "label": ODD}.items() <= next(
        event for event in map(json.loads, heard.on("lsne-edge/events")) if event["type"] == "appeared"
    ).items()
    assert {topic.split("/", 1)[1] for topic, _ in heard.messages} == {
        "available",
        "label",
        "events",
        "command",
    }

    with serving(memory, *flags) as daemon:
        heard.wait_for("lsne-edge/label", "mug")
        assert json.loads(cli("classes", "--json", "--memory", memory))[0]["label"] == "mug"
        heard.wait_for("lsne-edge/available", "online")
        heard.messages.clear()
        heard.client.publish("lsne-edge/available", "offline", retain=True)  # an earlier connection's will
        until(lambda: heard.on("lsne-edge/available") == ["offline", "online"], "it to be contradicted")
        daemon.process.kill()
        heard.wait_for("lsne-edge/available", "offline")  # the last will
    assert "mug" in cli("classes", "--memory", memory)  # past the socket that was left behind
    heard.client.loop_stop()


def test_mqtt_with_tls_credentials_and_commands(tmp_path, launch, need, free_port, photos):
    certificate, key, passwords = (tmp_path / name for name in ("ca.pem", "key.pem", "passwords"))
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=broker".split()  # noqa: SIM905
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    subprocess.run([need("openssl"), *request, *names, "-keyout", key, "-out", certificate], check=True)
    subprocess.run([need("mosquitto_passwd"), "-b", "-c", passwords, "robot", "secret"], check=True)
    secured = f"certfile {certificate}", f"keyfile {key}", f"password_file {passwords}"
    start_broker(launch, tmp_path, free_port, *secured)
    heard = Subscriber(free_port, certificate)
    heard.client.publish("one/command", '{"command": "undo"}', qos=1, retain=True).wait_for_publish()
    (tmp_path / "settings.toml").write_text(
        f'source = "none"\n[mqtt]\nurl = "mqtts://127.0.0.1:{free_port}"\nca_file = "ca.pem"\n'
        'username = "robot"\npassword = "secret"\nprefix = "one"\ncommands = true'
    )

    def command(payload):
        before = len(heard.on("one/reply"))
        heard.client.publish("one/command", payload)
        return json.loads(until(lambda: heard.on("one/reply")[before:], "a reply")[0])

    with serving(tmp_path / "memory.npz", "--config", tmp_path / "settings.toml") as daemon:
        heard.wait_for("one/available", "online")
        daemon.http.post("/v1/teach", data={"label": "mug"}, files={"frames": photos("mug", 1)[0]})
        assert command('{"command": "rename", "old": "mug", "new": "cup"}') == {"ok": True}
        assert command('{"command": "forget", "label": "cup"}') == {"ok": True}
        assert command('{"command": "undo"}') == {"ok": True, "undone": "forget cup"}
        assert "no camera" in command('{"command": "capture", "label": "ball"}')["detail"]
        assert "label" in command('{"command": "capture"}')["detail"]
        assert not command(b"\xff")["ok"] and not command("[]")["ok"]
        assert len(heard.on("one/reply")) == 7  # none for the retained command
    heard.client.loop_stop()
