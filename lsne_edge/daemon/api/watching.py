"""Routes that show what the daemon sees."""

import asyncio
import itertools
import json
import time
from collections.abc import AsyncIterator, Collection
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any, get_args

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from lsne_edge.daemon.api.schemas import TAKES_FILE, Answer, Daemon, FileBody, LiveAnswer, Status, jpeg
from lsne_edge.daemon.camera import PUSHED
from lsne_edge.daemon.events import Event, EventType
from lsne_edge.daemon.service import Service
from lsne_edge.errors import ClashError
from lsne_edge.sources import Frame
from lsne_edge.sources.images import load_image

PREVIEW_SIDE = 960
MAX_BACKLOG = 256  # events; a listener that falls further behind is cut off rather than misled by a gap
HEARTBEAT_S = 1.0

router = APIRouter(tags=["watching"])
_pushed = itertools.count()


@router.get("/v1/latest", response_model=LiveAnswer)
def latest(service: Daemon) -> dict[str, Any]:
    """The newest prediction. 503 when there is no current one."""
    return service.watcher.latest().as_json()


@router.get("/v1/frame", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def frame(
    service: Daemon, seen: Annotated[int, Query(description="Wait for another serial")] = 0
) -> Response:
    """The newest recognised frame, reduced. The header `X-Prediction` holds its `/v1/latest`."""
    result = service.watcher.latest(lambda result: result.job.serial != seen)
    headers = {"X-Prediction": json.dumps(result.as_json())}
    return Response(jpeg(result.job.frame.image, PREVIEW_SIDE), media_type="image/jpeg", headers=headers)


@router.post("/v1/frame", response_model=LiveAnswer, openapi_extra=TAKES_FILE)
def push_frame(service: Daemon, body: FileBody) -> dict[str, Any]:
    """Be the camera of a daemon started with `--source push`. Answers with this frame's prediction."""
    if service.camera.spec != PUSHED:
        raise ClashError(f"The daemon takes posted frames only when its source is '{PUSHED}'.")
    captured = time.time()
    image, size = load_image(body)
    frame = Frame(image=image, size=size, source=PUSHED, index=next(_pushed), time=captured)
    service.camera.offer(frame)
    return service.watcher.latest(lambda result: result.job.frame is frame).as_json()


@router.post("/v1/predict", response_model=Answer, openapi_extra=TAKES_FILE)
def predict(service: Daemon, body: FileBody) -> dict[str, Any]:
    """Recognise the image sent as the body."""
    return {"source": "upload", "frame": 0, **asdict(service.recognizer.predict(body))}


@router.get("/v1/events", response_class=Response, responses={200: {"content": {"text/event-stream": {}}}})
async def events(
    service: Daemon, types: Annotated[list[EventType] | None, Query(alias="type")] = None
) -> StreamingResponse:
    """Server-sent events of the given types, or of all."""
    return StreamingResponse(
        stream_events(service, types or get_args(EventType)), media_type="text/event-stream"
    )


async def stream_events(service: Service, types: Collection[str]) -> AsyncIterator[str]:
    loop = asyncio.get_running_loop()
    backlog: asyncio.Queue[Event] = asyncio.Queue(MAX_BACKLOG)

    def enqueue(event: Event) -> None:
        with suppress(asyncio.QueueFull):
            backlog.put_nowait(event)

    def listen(event: Event) -> None:
        if event["type"] in types:
            loop.call_soon_threadsafe(enqueue, event)

    with service.hub.listening(listen):
        yield ": connected\n\n"
        while not backlog.full() and not service.stop.is_set():
            try:
                event = await asyncio.wait_for(backlog.get(), HEARTBEAT_S)
            except asyncio.TimeoutError:
                yield ":\n\n"
            else:
                yield f"event: {event['type']}\ndata: {json.dumps(event)}\n\n"


@router.get("/v1/status")
def status(service: Daemon) -> Status:
    """What the daemon is doing and running on, and what needs fixing."""
    extractor = service.recognizer.extractor if service.ready.is_set() else None
    problems = [service.memory_problem, *(extractor.problems if extractor else ())]
    if service.camera.problem or service.camera.state in ("connecting", "lost"):
        problems.insert(0, service.camera.explain())
    return Status(
        status=service.health,
        camera=service.camera.state,
        source=service.camera.name,
        problems=[problem for problem in problems if problem],
        fps=round(service.watcher.fps, 1),
        label=service.watcher.steady.label,
        in_view=sorted(service.watcher.steady.present),
        teaching=service.teacher.lesson,
        memory=str(service.recognizer.path),
        model=service.recognizer.card.name,
        provider=extractor.provider if extractor else None,
        precision=extractor.precision if extractor else None,
    )


@router.get("/v1/link")
async def link(request: Request) -> str:
    """The teaching page's address, with the token."""
    return request.app.state.link


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Metrics in the Prometheus text format."""
    return Response(request.app.state.metrics.render(), media_type="text/plain; version=0.0.4")
