"""The app's HTTP interface. Times are seconds in a recording, and errors are `{"detail": text}`."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Any, Literal

from fastapi import Body, FastAPI, Query, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from pydantic import BaseModel, Field

from sed_tf.errors import LabelError, SedError
from sed_tf.events import Event
from sed_tf.pages import template
from sed_tf.review import views
from sed_tf.review.guard import LocalOnly
from sed_tf.review.session import Session
from sed_tf.review.verdicts import ACCEPTED, Change, ContradictionError, Kind, Verdict

Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Queue = Literal["confident", "useful", "sample", "similar"]
Row = tuple[str, Seconds, Seconds, str, Kind, str, str]
Json = dict[str, Any]


class Stretch(BaseModel):
    onset: Seconds
    offset: Seconds
    label: str

    def event(self) -> Event:
        return Event(self.onset, self.offset, self.label)


class Example(Stretch):
    recording: str


class Answer(Example):
    """A verdict on a stretch. An empty `label` means every class.

    `detection` is what was asked, before its ends or class were changed. `replaces` holds the
    rows of earlier verdicts that this one corrects. `nothing_else` says that no other class sounds
    there.
    """

    verdict: Kind
    detection: Stretch | None = None
    queue: Queue | None = None
    replaces: list[Row] = []
    nothing_else: bool = False


def _verdicts(rows: list[Row]) -> list[Verdict]:
    return [Verdict(*row) for row in rows]


def create_app(session: Session) -> FastAPI:
    """The page and its interface, for an open session."""

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        session.stop()  # After SIGTERM nothing else runs, and training would go on unwatched.

    # FastAPI's own documentation pages load their code from the internet.
    app = FastAPI(openapi_url=None, lifespan=lifespan)
    app.add_middleware(LocalOnly)
    page = template.render(__package__, "sed-tf review", {})

    @app.exception_handler(SedError)
    @app.exception_handler(OSError)
    def refuse(_: Request, error: Exception) -> JSONResponse:
        status = 409 if isinstance(error, ContradictionError) else 400
        return JSONResponse({"detail": str(error)}, 500 if isinstance(error, OSError) else status)

    @app.exception_handler(RequestValidationError)
    def refuse_malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        problems = (f"{problem['loc'][-1]}: {problem['msg']}" for problem in error.errors())
        return JSONResponse({"detail": "; ".join(problems)}, 422)

    @app.get("/", response_class=HTMLResponse)
    def get_page() -> str:
        return page

    @app.get("/api/state")
    def get_state() -> Json:
        return views.state(session)

    @app.get("/api/queue")
    def get_queue(
        name: Queue,
        label: str | None = None,
        skip: Annotated[int, Query(ge=0)] = 0,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
    ) -> Json:
        return views.queue(session, name, label, slice(skip, skip + limit))

    @app.get("/api/recordings")
    def get_recordings(containing: str = "") -> Json:
        return views.recordings(session, containing)

    @app.get("/api/excerpt")
    def get_excerpt(recording: str, onset: Seconds, offset: Seconds) -> Json:
        return session.archive.excerpt(recording, onset, offset, session.max_hz)

    @app.get("/api/marks")
    def get_marks(recording: str, start: Seconds, end: Seconds) -> list[Json]:
        return views.marks(session, recording, start, end)

    @app.get("/api/precision")
    def get_precision(label: str) -> Json:
        return session.precision(label)

    @app.get("/api/comparison")
    def get_comparison(old: str, new: str) -> list[Json]:
        with session.lock:
            versions = session.project.version(old), session.project.version(new)
            verdicts = session.verdicts()
        return session.assessor.compare(*versions, verdicts)

    @app.post("/api/verdicts")
    def post_verdict(answer: Answer) -> Json:
        if answer.verdict == ACCEPTED and not answer.label:
            raise LabelError("an accepted event needs a class")
        row = Verdict(answer.recording, *answer.event()[:3], answer.verdict, answer.queue or "")
        detection = answer.detection.event() if answer.detection else None
        replaces = _verdicts(answer.replaces)
        return session.answer(row, detection, replaces, answer.nothing_else)._asdict()

    @app.post("/api/delete")
    def post_delete(row: Annotated[Row, Body(embed=True)]) -> Json:
        return session.delete(Verdict(*row))._asdict()

    @app.post("/api/undo")
    def post_undo(added: list[Row], removed: list[Row]) -> Json:
        """Takes what `/api/verdicts` or `/api/delete` returned."""
        return session.change(Change(_verdicts(removed), _verdicts(added)))._asdict()

    @app.post("/api/classes")
    def post_class(name: Annotated[str, Body(embed=True, max_length=200)]) -> Json:
        return {"name": session.add_class(name)}

    @app.post("/api/threshold")
    def post_threshold(
        label: Annotated[str, Body()], precision: Annotated[float, Body(gt=0, le=1)]
    ) -> Json:
        version = session.store_threshold(label, precision)
        return {"name": version.name, "folder": str(session.project.model_folder(version))}

    @app.post("/api/search")
    def post_search(example: Example) -> None:
        session.search(example.recording, example.event())

    @app.post("/api/retrain")
    def post_retrain() -> None:
        session.retrain()

    @app.post("/api/model")
    def post_model(name: Annotated[str | None, Body(embed=True)] = None) -> None:
        session.use(name)

    @app.post("/api/stop")
    def post_stop() -> None:
        session.stop()

    return app
