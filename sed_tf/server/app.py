"""The server's routes. Every refusal is `{"detail": text}`."""

import contextlib
import dataclasses
import logging
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import prometheus_client
import threadpoolctl
from fastapi import Depends, FastAPI, Request, Response, WebSocket
from fastapi.responses import JSONResponse, PlainTextResponse, RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline
from starlette.requests import ClientDisconnect

from sed_tf import web
from sed_tf.errors import SedError
from sed_tf.models.decoding import Overrides
from sed_tf.parallel.workers import cores
from sed_tf.server import notices, schemas, streams, uploads
from sed_tf.server.access import Access
from sed_tf.server.metrics import Metrics
from sed_tf.server.middleware import Lingering, Measured
from sed_tf.server.options import Limits, ServeOptions
from sed_tf.server.reloading import ServedModel
from sed_tf.version import VERSION

log = logging.getLogger(__name__)
_DESCRIPTION = f"""Finds sound events in recordings.

For live audio, open a WebSocket to `/listen?sample_rate=16000`, send 16-bit PCM as binary messages,
and then the text `end`. A JSON message comes as each event starts and ends. Its parameters are
{", ".join(f"`{parameter['name']}`" for parameter in streams.QUERY.openapi())}.
"""
_REFUSALS: dict[int | str, dict[str, Any]] = {
    status: {"model": schemas.Refusal, "description": text}
    for status, text in {
        400: "The audio cannot be read or does not suit the model, or a parameter is wrong.",
        401: "The token is missing or wrong.",
        403: "The request came from another site's page, or by another host name.",
        408: "The upload stalled.",
        413: "The audio is too large or too long.",
        415: "The body is a form.",
        503: "Too many requests are waiting.",
    }.items()
}
_AUDIO_BODY = {
    "description": "An audio or video file, in any form and at any rate that `detect` reads.",
    "required": True,
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
}


def _describe(served: ServedModel, limits: Limits) -> schemas.ModelInfo:
    version = served.current
    model = version.detector.model
    return schemas.ModelInfo(
        id=version.id,
        classes=model.classes,
        sample_rate=model.front_end.sample_rate,
        min_sample_rate=model.front_end.rate_for(model.min_bands),
        hop_seconds=model.front_end.hop_seconds,
        rules=dict(zip(model.classes, version.detector.rules, strict=True)),
        can_listen=not model.front_end.peak_normalize,
        trained=model.summary.get("date"),
        validation_f1=model.summary.get("val_f1"),
        limits={field.name: getattr(limits, field.name) for field in dataclasses.fields(Limits)},
        reload_problem=served.problem,
    )


def create_app(folder: str | Path, options: ServeOptions, overrides: Overrides) -> FastAPI:
    """Load the model in a folder, and return the ASGI app. `state.streams` is its `Streams`."""
    notices.divert()
    token, metrics, workers = options.token(), Metrics(), options.workers or cores()
    if not (token or web.is_loopback(options.host)):
        log.warning("warning: anyone on the network can use this server; give it a token")
    threads = max(cores() // workers, 1)
    model = ServedModel(folder, overrides, options.allow_low_rate, threads, metrics)
    files = uploads.Uploads(model, options, workers, metrics)
    live = streams.Streams(model, options, metrics)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with model.following(), threadpoolctl.threadpool_limits(1, "blas"):
            yield

    app = FastAPIOffline(
        title="sed-tf", version=VERSION, description=_DESCRIPTION, redoc_url=None, lifespan=lifespan
    )
    app.state.streams = live
    app.add_middleware(Lingering)
    app.add_middleware(Measured, metrics=metrics)
    access = Depends(Access(token, options.host))
    # HTTPBearer only gives the OpenAPI page its Authorize button.
    guarded = [access, Depends(HTTPBearer(auto_error=False))] if token else [access]

    @app.exception_handler(SedError)
    async def refuse(_: Request, error: SedError) -> Response:
        return JSONResponse({"detail": uploads.QUERY.message(error)}, 400)

    @app.exception_handler(ClientDisconnect)
    async def drop(_: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=499)  # Only the metrics see this, as in nginx.

    @app.post(
        "/detect",
        dependencies=guarded,
        response_model=schemas.Detections,
        responses=_REFUSALS,
        openapi_extra={"requestBody": _AUDIO_BODY, "parameters": uploads.QUERY.openapi()},
    )
    async def detect(request: Request) -> Response:
        """The events in a recording, in order of onset, as `sed-tf detect` finds them."""
        return await files.answer(request)

    @app.websocket("/listen", dependencies=[access])
    async def listen(socket: WebSocket) -> None:
        await live.answer(socket)

    @app.get("/health")
    @app.head("/health", include_in_schema=False)
    async def health() -> schemas.Health:
        """Answers once a model is in service, however busy the workers are. Needs no token."""
        return schemas.Health()

    @app.get("/model", dependencies=guarded)
    async def model_information() -> schemas.ModelInfo:
        """The model in service, and the server's limits."""
        return _describe(model, options)

    @app.get("/metrics", dependencies=guarded, response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        """Counts and times, in Prometheus's text format."""
        text = prometheus_client.generate_latest(metrics.registry)
        return Response(text, media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    return app
