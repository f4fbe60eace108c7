"""What the routes take and give."""

import base64
from collections.abc import Sequence
from dataclasses import fields
from typing import Annotated, Any

import cv2
from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field

from lsne_edge.arrays import Image
from lsne_edge.daemon.camera import CameraState
from lsne_edge.daemon.service import Service
from lsne_edge.errors import InputError
from lsne_edge.limits import MAX_TEACH_FRAMES
from lsne_edge.results import Detection, LearnedAs, Report
from lsne_edge.sources.recording import DEFAULT_COUNT
from lsne_edge.vision.resize import scaled


async def _service(request: Request) -> Service:
    return request.app.state.service


async def _body(request: Request) -> bytes:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise InputError("Send the file itself as the body (curl --data-binary @FILE), not a form.")
    if not (body := await request.body()):
        raise InputError("The request has no body. Send the file as the body (curl --data-binary @FILE).")
    return body


Daemon = Annotated[Service, Depends(_service)]
FileBody = Annotated[bytes, Depends(_body)]
FILE_CONTENT = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
TAKES_FILE = {"requestBody": {"required": True, "content": FILE_CONTENT}}


def jpeg(image: Image, longest_side: int) -> bytes:
    if (factor := longest_side / max(image.shape[:2])) < 1:
        image = scaled(image, factor)
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()


class Failure(BaseModel):
    error: str = Field(description="The kind of error, for programs")
    detail: str = Field(description="The cause and the next step, for people")


class Answer(BaseModel):
    source: str
    frame: int
    label: str | None = Field(description="null when nothing known is in view")
    score: float
    nearest: str | None = Field(description="The best class, accepted or not")
    objects: list[Detection] = Field(description="Best first; a box is left, top, right, bottom in pixels")


class LiveAnswer(Answer):
    steady_label: str | None = Field(description="The label, smoothed over time")
    size: tuple[int, int] = Field(description="The frame's width and height")
    captured: float = Field(description="When the frame was captured, in Unix time")
    inference_s: float
    serial: int = Field(description="Counts the frames recognised since the daemon started")


class Status(BaseModel):
    status: str = Field(description="As in /healthz")
    camera: CameraState
    source: str | None
    problems: list[str]
    fps: float
    label: str | None = Field(description="The label, smoothed over time")
    in_view: list[str] = Field(description="Labels that have appeared and not left")
    teaching: dict[str, Any] | None = Field(description="The lesson in progress, as in `teaching` events")
    memory: str
    model: str
    provider: str | None
    precision: str | None


class Capture(BaseModel):
    model_config = ConfigDict(extra="forbid")
    label: str
    frames: int = Field(DEFAULT_COUNT, ge=1, le=MAX_TEACH_FRAMES)
    parent: str | None = None


class Renaming(BaseModel):
    model_config = ConfigDict(extra="forbid")
    old: str
    new: str


class LessonReport(BaseModel):
    label: str
    frames: int
    total_frames: int
    learned_as: LearnedAs
    confusable: str | None
    more_views_would_help: bool
    advice: str
    cutouts: list[str] = Field(description="What was taken for the object, as base64 JPEGs")
    skipped: list[str] = Field(description="Uploaded files that could not be used, and why")

    @classmethod
    def of(cls, report: Report, skipped: Sequence[str] = ()) -> "LessonReport":
        values = {field.name: getattr(report, field.name) for field in fields(report)}
        values["cutouts"] = [base64.b64encode(jpeg(cutout, 224)).decode() for cutout in report.cutouts]
        return cls(**values, skipped=list(skipped))
