"""The HTTP API and the teaching page, as one FastAPI application."""

from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartParser

from lsne_edge import errors, limits
from lsne_edge.daemon.api import classes, teaching, watching
from lsne_edge.daemon.api.schemas import Failure
from lsne_edge.daemon.guard import failure
from lsne_edge.daemon.metrics import Metrics
from lsne_edge.daemon.service import Service

PAGE = Path(__file__).parents[1] / "page"
STATUS = {
    errors.LimitError: 413,
    errors.UnknownLabelError: 404,
    errors.ClashError: 409,
    errors.InputError: 400,
    errors.SourceError: 503,
    errors.LsneError: 500,
}

# Uploaded photos stay in memory; by default those over 1 MiB would pass through a temporary file.
MultiPartParser.spool_max_size = limits.MAX_UNPACKED_BYTES


def create_app(service: Service, metrics: Metrics, link: str) -> FastAPI:
    """The routes alone: serve them behind a `Guard`, which is what checks the token."""
    # The interactive documentation pages would load scripts from other sites.
    app = FastAPI(title="lsne-edge", version=version("lsne-edge"), docs_url=None, redoc_url=None)
    app.state.service, app.state.metrics, app.state.link = service, metrics, link
    for routes in (watching, teaching, classes):
        app.include_router(
            routes.router,
            dependencies=[Depends(HTTPBearer(auto_error=False))],
            responses={"4XX": {"model": Failure}, "5XX": {"model": Failure}},
        )
    app.mount("/page", StaticFiles(directory=PAGE))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(PAGE / "index.html")

    @app.get("/healthz", responses={503: {"description": "Not ready; `status` says why"}})
    async def health() -> JSONResponse:
        """200 when ready. Needs no token."""
        status = service.health
        return JSONResponse(
            {"status": status, "camera": service.camera.state}, 200 if status == "ok" else 503
        )

    @app.exception_handler(errors.LsneError)
    async def our_error(request: Request, error: errors.LsneError) -> Response:
        status = next(status for kind, status in STATUS.items() if isinstance(error, kind))
        return failure(status, type(error).__name__, str(error))

    @app.exception_handler(RequestValidationError)
    async def bad_request(request: Request, error: RequestValidationError) -> Response:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}." for problem in error.errors())
        return failure(422, "InputError", " ".join(problems))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        response = failure(error.status_code, "InputError", error.detail)
        response.headers.update(error.headers or {})
        return response

    return app
