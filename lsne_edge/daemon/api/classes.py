"""Routes that list, edit and move classes. Labels travel in queries and bodies, never in paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from lsne_edge.daemon.api.schemas import FILE_CONTENT, TAKES_FILE, Daemon, FileBody, Renaming
from lsne_edge.errors import InputError, MemoryFileError
from lsne_edge.results import ClassInfo, OnClash

GIVES_FILE: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": FILE_CONTENT}}}

router = APIRouter(prefix="/v1", tags=["classes"])


@router.get("/classes")
def classes(service: Daemon) -> list[ClassInfo]:
    """As `lsne-edge classes --json`."""
    return service.recognizer.classes()


@router.delete("/classes", status_code=204)
def forget(service: Daemon, label: str) -> None:
    """Forget a taught class."""
    service.recognizer.forget(label)


@router.post("/rename", status_code=204)
def rename(service: Daemon, renaming: Renaming) -> None:
    """Give a class another label."""
    service.recognizer.rename(renaming.old, renaming.new)


@router.post("/undo")
def undo(service: Daemon) -> dict[str, str]:
    """Take back the last change; `undone` describes it."""
    return {"undone": service.recognizer.undo()}


@router.get("/export/classes", **GIVES_FILE)
def export_classes(service: Daemon, label: Annotated[list[str] | None, Query()] = None) -> Response:
    """The named taught classes, or all, for another robot to import."""
    with _scratch_file("classes.npz") as path:
        service.recognizer.export_classes(path, label or ())
        return _download(path)


@router.get("/export/onnx", **GIVES_FILE)
def export_onnx(service: Daemon, masked_crops: bool = False) -> Response:
    """The expanded network as one ONNX file."""
    with _scratch_file("network.onnx") as path:
        service.recognizer.export_onnx(path, masked_crops=masked_crops)
        return _download(path)


@router.post("/import", openapi_extra=TAKES_FILE)
def import_classes(service: Daemon, body: FileBody, on_clash: OnClash = "refuse") -> dict[str, list[str]]:
    """Take in exported classes. Labels that exist give 409 unless `on_clash` says what to do."""
    with _scratch_file("upload.npz") as path, service.watcher.yielding():
        path.write_bytes(body)
        try:
            return {"imported": service.recognizer.import_classes(path, on_clash=on_clash)}
        except MemoryFileError as error:
            if str(path) not in str(error):  # the daemon's own file is at fault
                raise
            raise InputError(str(error).replace(str(path), "The file sent")) from error


@contextmanager
def _scratch_file(name: str) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder).resolve() / name


def _download(path: Path) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{path.name}"'}
    return Response(path.read_bytes(), media_type="application/octet-stream", headers=headers)
