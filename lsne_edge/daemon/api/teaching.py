"""Routes that teach."""

import asyncio
import threading
from itertools import cycle
from typing import Annotated

from fastapi import APIRouter, File, Form, Query, Request, UploadFile
from fastapi.concurrency import run_in_threadpool

from lsne_edge.arrays import Image
from lsne_edge.daemon.api.schemas import TAKES_FILE, Capture, Daemon, FileBody, LessonReport
from lsne_edge.errors import InputError, LimitError
from lsne_edge.evaluation import Evaluation, evaluate_photos
from lsne_edge.sources.images import load_image

MAX_DECODED_BYTES = 2 * 2**30

router = APIRouter(prefix="/v1", tags=["teaching"])


@router.post("/capture")
async def capture(service: Daemon, lesson: Capture, request: Request) -> LessonReport:
    """Teach from the daemon's camera. Guidance comes as `teaching` events; hanging up abandons the lesson."""
    abandoned = threading.Event()
    hang_up = asyncio.ensure_future(request.receive())  # the body is read, so only a disconnect can follow
    hang_up.add_done_callback(lambda _: abandoned.set())
    try:
        return LessonReport.of(
            await run_in_threadpool(
                service.teacher.capture, lesson.label, lesson.frames, lesson.parent, abandoned
            )
        )
    finally:
        hang_up.cancel()


@router.post("/teach")
def teach(
    service: Daemon,
    label: Annotated[str, Form()],
    frames: Annotated[list[UploadFile], File(description="Photos of the object")],
    scene: Annotated[list[UploadFile], File(description="The same place without it")] = [],  # noqa: B006
    parent: Annotated[str | None, Form()] = None,
) -> LessonReport:
    """Teach from uploaded photos. A label that exists gets more samples."""
    skipped: list[str] = []
    with service.watcher.yielding():
        shown, empty = (_read(group, service.recognizer.decode_side, skipped) for group in (frames, scene))
        report = service.recognizer.teach(label, shown, scene=empty, parent=parent)
    return LessonReport.of(report, skipped)


@router.post("/evaluate")
def evaluate(
    service: Daemon,
    photos: Annotated[list[UploadFile], File()],
    labels: Annotated[list[str], Form(description="The true label of each photo, or one for all")],
) -> Evaluation:
    """Accuracy and confusions on uploaded photos, as `lsne-edge evaluate --json`."""
    if len(labels) not in (1, len(photos)):
        raise InputError(f"There are {len(photos)} photos but {len(labels)} labels. Give one each, or one.")
    named = ((label, str(photo.filename), photo) for label, photo in zip(cycle(labels), photos))
    recognizer = service.recognizer
    return evaluate_photos(
        lambda photo: recognizer.predict(_decode(photo, recognizer.decode_side)), named, recognizer.classes()
    )


@router.post("/correct", status_code=204, openapi_extra=TAKES_FILE)
def correct(
    service: Daemon,
    label: str,
    body: FileBody,
    box: Annotated[list[int] | None, Query(description="Left, top, right and bottom of the mistake")] = None,
) -> None:
    """Say that the image sent as the body is not a `label`."""
    if box and len(box) != 4:
        raise InputError("Give `box` four times: left, top, right and bottom.")
    with service.watcher.yielding():
        service.recognizer.correct(label, body, box=(box[0], box[1], box[2], box[3]) if box else None)


def _decode(upload: UploadFile, side: int) -> Image:
    try:
        return load_image(upload.file.read(), at_least=side)[0]
    except InputError as error:
        raise type(error)(str(error).replace("the image", repr(upload.filename), 1)) from error


def _read(uploads: list[UploadFile], side: int, skipped: list[str]) -> list[Image]:
    """The photos that can be read, which must be some. The others are named in `skipped`."""
    images, size = [], 0
    for upload in uploads:
        try:
            images.append(_decode(upload, side))
        except InputError as error:
            skipped.append(str(error))
        else:
            if (size := size + images[-1].nbytes) > MAX_DECODED_BYTES:
                raise LimitError("These photos are too many for one lesson. Teach them in several rounds.")
    if uploads and not images:
        raise InputError(skipped[-1])
    return images
