"""The daemon's life: claim the memory and the sockets, load the model, supervise, stop."""

import ctypes
import itertools
import logging
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote

import numpy as np
from filelock import FileLock, Timeout

from lsne_edge import limits
from lsne_edge.daemon.address import beside, listen_locally
from lsne_edge.daemon.api import create_app
from lsne_edge.daemon.guard import Guard, load_token
from lsne_edge.daemon.listeners import Listeners, listen_on_port
from lsne_edge.daemon.metrics import Metrics
from lsne_edge.daemon.mqtt import Bridge
from lsne_edge.daemon.service import Service
from lsne_edge.daemon.settings import Settings
from lsne_edge.daemon.systemd import Notifier
from lsne_edge.errors import LsneError, MemoryFileError
from lsne_edge.paths import memory_path
from lsne_edge.recognizer import Recognizer

logger = logging.getLogger(__name__)
libc = ctypes.CDLL(None)

TICK_S = 0.2
TICKS_PER_TRIM = 15
M_ARENA_MAX = -8  # of malloc.h
JOIN_S = 5.0
RECOGNIZER_SETTINGS = {"model", "weights", "provider", "precision", "resolution", "strictness"}


def run(settings: Settings) -> None:
    """Serve until SIGINT or SIGTERM. If a part fails, stop the rest and raise its error."""
    libc.mallopt(M_ARENA_MAX, 1)  # one heap for all threads, since only the first can be trimmed in full
    memory, notifier = memory_path(settings.memory), Notifier()
    with ExitStack() as stack:
        try:
            stack.enter_context(_sole_daemon(memory))
            token, local = load_token(memory), stack.enter_context(listen_locally(memory))
        except OSError as error:
            raise MemoryFileError(f"The daemon cannot keep its files beside {memory}: {error}") from error
        network = stack.enter_context(listen_on_port(settings.host, settings.port))
        recognizer = Recognizer.open(memory, **settings.model_dump(include=RECOGNIZER_SETTINGS))
        service = Service(recognizer, settings.source, settings.max_fps)
        bridge = Bridge(service, settings.mqtt) if settings.mqtt.url else None
        metrics = Metrics(service)
        stack.enter_context(service.hub.listening(metrics.count))

        address = _page_address(network)
        link = f"{address}#token={quote(token, safe='')}"
        app = create_app(service, metrics, link)
        listeners = Listeners(
            {
                network: Guard(app, token, limits.MAX_UPLOAD_BYTES),
                local: Guard(app, None, limits.MAX_UNPACKED_BYTES),
            }
        )
        crew = _Crew(service.stop)
        stack.callback(crew.join)
        stack.callback(listeners.stop)
        stack.callback(service.stop.set)
        crew.start("http", listeners.run)
        crew.start("camera", service.camera.run)
        crew.start("watcher", lambda: _warm_up_and_watch(service))

        while not (crew.dismissed or service.ready.is_set()):
            service.ready.wait(TICK_S)
        if not crew.dismissed:
            if bridge:
                stack.enter_context(bridge.running())
            # A service's output goes to the journal, which people outside its group can read.
            print(f"Teaching page: {address if notifier.in_service else link}", flush=True)
            notifier.send("READY=1")
            _supervise(service, crew, notifier)
        notifier.send("STOPPING=1")
        service.stop.set()
    crew.raise_failure()


class _Crew:
    """The daemon's threads. A signal, or the end of any of them, dismisses all."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._signalled = False
        self._threads: list[threading.Thread] = []
        self._failures: list[Exception] = []
        for number in (signal.SIGINT, signal.SIGTERM):
            # A plain flag: setting an Event here could deadlock with the wait that it interrupts.
            signal.signal(number, lambda *_: setattr(self, "_signalled", True))

    @property
    def dismissed(self) -> bool:
        return self._signalled or self._stop.is_set()

    def start(self, name: str, work: Callable[[], None]) -> None:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._failures.append(error)
            finally:
                self._stop.set()

        self._threads.append(threading.Thread(target=guarded, name=name, daemon=True))
        self._threads[-1].start()

    def join(self) -> None:
        for thread in self._threads:
            thread.join(JOIN_S)

    def raise_failure(self) -> None:
        if self._failures:
            raise self._failures[0]


def _warm_up_and_watch(service: Service) -> None:
    service.recognizer.extractor.embed(np.zeros((224, 224, 3), np.uint8))
    service.ready.set()
    service.watcher.run()


def _supervise(service: Service, crew: _Crew, notifier: Notifier) -> None:
    health, ticks = "", itertools.count()
    while not crew.dismissed:
        service.announce_changes()
        if health != (health := service.health):
            notifier.send(f"STATUS={health}")
        if not service.watcher.hung:
            notifier.alive()
        if next(ticks) % TICKS_PER_TRIM == 0:
            libc.malloc_trim(0)  # the heap would keep what the largest lesson or upload needed
        service.stop.wait(TICK_S)


@contextmanager
def _sole_daemon(memory: Path) -> Iterator[None]:
    memory.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(beside(memory, ".serving")).acquire(blocking=False)
    except Timeout:
        raise LsneError(
            f"A daemon already serves {memory}. `lsne-edge serve --link` shows its page."
        ) from None
    with held:
        yield


def _page_address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if not ip_address(host).is_loopback:
        logger.warning("Listening on the network without encryption: use it only on one that you trust.")
    if ip_address(host).is_unspecified:
        host = socket.gethostname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
