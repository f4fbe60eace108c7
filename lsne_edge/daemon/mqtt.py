"""MQTT: availability, the steady label, events and, when turned on, commands. No topic holds a label."""

import json
import logging
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from pydantic import ValidationError

from lsne_edge.daemon.api.schemas import Capture, LessonReport, Renaming
from lsne_edge.daemon.events import Event
from lsne_edge.daemon.service import Service
from lsne_edge.daemon.settings import MqttSettings
from lsne_edge.errors import InputError, LsneError

logger = logging.getLogger(__name__)

MAX_QUEUED_COMMANDS = 8
KEEPALIVE_S = 15


class Bridge:
    def __init__(self, service: Service, settings: MqttSettings) -> None:
        self._service, self._settings = service, settings
        self._prefix = settings.prefix.rstrip("/")
        self._url = urlsplit(settings.url or "")
        self._problem = ""
        self._worker = ThreadPoolExecutor(1, "mqtt-command")
        self._command_slots = threading.Semaphore(MAX_QUEUED_COMMANDS)
        self._client = client = _create_client(settings, tls=self._url.scheme == "mqtts")
        client.will_set(f"{self._prefix}/available", "offline", qos=1, retain=True)
        client.on_connect, client.on_connect_fail = self._connected, self._unreachable
        client.on_disconnect = self._disconnected
        client.message_callback_add(f"{self._prefix}/command", self._received)
        client.message_callback_add(f"{self._prefix}/available", self._contradict_will)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Connect in the background, and again whenever the broker is lost."""
        port = self._url.port or (8883 if self._url.scheme == "mqtts" else 1883)
        self._client.connect_async(self._url.hostname, port, KEEPALIVE_S)
        self._client.loop_start()
        try:
            with self._service.hub.listening(self._forward):
                yield
        finally:
            self._worker.shutdown(cancel_futures=True)
            self._client.message_callback_remove(f"{self._prefix}/available")
            self._publish("label", "", retain=True)
            with suppress(RuntimeError):  # not connected
                self._client.publish(f"{self._prefix}/available", "offline", 1, True).wait_for_publish(2)
            self._client.disconnect()
            self._client.loop_stop()

    def _publish(self, topic: str, payload: str, *, retain: bool = False) -> None:
        """QoS 0: at any other, what was unsent when the broker went would arrive later, as if it were new."""
        if self._client.is_connected():
            self._client.publish(f"{self._prefix}/{topic}", payload, retain=retain)

    def _forward(self, event: Event) -> None:
        if event["type"] == "label":
            self._publish("label", event["label"] or "", retain=True)
        if event["type"] != "prediction":
            self._publish("events", json.dumps(event))

    def _connected(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure:
            return self._warn(f"The MQTT broker refused the connection: {reason}. Check the credentials.")
        self._problem = ""
        client.subscribe(f"{self._prefix}/available")
        if self._settings.commands:
            client.subscribe(f"{self._prefix}/command", qos=1)
        self._publish("label", self._service.watcher.steady.label or "", retain=True)
        self._publish("available", "online", retain=True)

    def _contradict_will(self, client: Any, userdata: Any, message: Any) -> None:
        """The will of an earlier connection can fall due after this one is up."""
        if message.payload == b"offline" and not message.retain:
            self._publish("available", "online", retain=True)

    def _disconnected(self, client: Any, userdata: Any, flags: Any, reason: Any, properties: Any) -> None:
        if reason.is_failure and not self._problem:
            self._warn(f"The MQTT broker {self._settings.url} closed the connection; trying again.")

    def _unreachable(self, client: Any, userdata: Any) -> None:
        self._warn(
            f"Cannot connect to {self._settings.url}; still trying. Check its address and certificate."
        )

    def _warn(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            logger.warning("%s", problem)

    def _received(self, client: Any, userdata: Any, message: Any) -> None:
        if message.retain:  # it would run again at every connection
            return
        if self._command_slots.acquire(blocking=False):
            with suppress(RuntimeError):  # shutting down
                self._worker.submit(self._answer, message.payload)
        else:
            self._publish("reply", json.dumps({"ok": False, "detail": "Too many commands are waiting."}))

    def _answer(self, payload: bytes) -> None:
        try:
            reply = {"ok": True, **self._obey(json.loads(payload))}
        except ValidationError as error:
            problem = error.errors()[0]
            reply = {"ok": False, "detail": f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}."}
        except (LsneError, ValueError) as error:
            reply = {"ok": False, "detail": str(error)}
        except Exception:  # the worker would swallow it, and the sender wait for ever
            logger.exception("An MQTT command failed.")
            reply = {"ok": False, "detail": "The command failed. See the daemon's log."}
        finally:
            self._command_slots.release()
        self._publish("reply", json.dumps(reply))

    def _obey(self, command: Any) -> dict[str, Any]:
        recognizer = self._service.recognizer
        match command:
            case {"command": "capture", **arguments}:
                lesson = Capture.model_validate(arguments)
                report = self._service.teacher.capture(
                    lesson.label, lesson.frames, lesson.parent, self._service.stop
                )
                return LessonReport.of(report).model_dump(exclude={"cutouts", "skipped"})
            case {"command": "forget", "label": str(label)}:
                recognizer.forget(label)
            case {"command": "rename", **arguments}:
                renaming = Renaming.model_validate(arguments)
                recognizer.rename(renaming.old, renaming.new)
            case {"command": "undo"}:
                return {"undone": recognizer.undo()}
            case _:
                raise InputError('The commands are capture, forget, rename and undo: {"command": "undo"}.')
        return {}


def _create_client(settings: MqttSettings, *, tls: bool) -> Any:
    try:
        from paho.mqtt.client import Client
        from paho.mqtt.enums import CallbackAPIVersion
    except ImportError:
        raise LsneError("MQTT needs its library: pip install 'paho-mqtt>=2'") from None
    client = Client(CallbackAPIVersion.VERSION2)
    client.reconnect_delay_set(1, 10)
    if settings.username is not None:
        client.username_pw_set(settings.username, settings.password)
    if tls:
        try:
            context = ssl.create_default_context(cafile=settings.ca_file)
            if settings.cert_file:
                context.load_cert_chain(settings.cert_file, settings.key_file)
        except OSError as error:
            raise InputError(f"Cannot load the MQTT ca_file, cert_file or key_file: {error}") from error
        client.tls_set_context(context)
    elif settings.ca_file or settings.cert_file:
        raise InputError("MQTT certificates are set, but the URL would not use TLS. Start it with mqtts://.")
    return client
