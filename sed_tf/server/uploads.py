"""`POST /detect`: admitting a request, receiving its audio, and giving it to a worker."""

import asyncio
import collections
import json
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import IO, Any

from fastapi import HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from sed_tf import audio
from sed_tf.inference.detector import Detector
from sed_tf.server import notices
from sed_tf.server.metrics import Metrics
from sed_tf.server.options import Limits
from sed_tf.server.queries import Query
from sed_tf.server.reloading import ServedModel

QUERY = Query(audio.ChannelOptions)
_IN_MEMORY_BYTES = 4 << 20  # A larger upload waits in a temporary file.
# Silence compresses to almost nothing, so neither size nor length bounds the work of decoding.
_SAMPLES_A_SECOND = 1_000_000


class Uploads:
    """Runs `workers` recordings at a time, in order of arrival."""

    def __init__(self, model: ServedModel, limits: Limits, workers: int, metrics: Metrics) -> None:
        self._model, self._limits, self._metrics = model, limits, metrics
        self._workers = ThreadPoolExecutor(workers, "detect")
        self._capacity, self._admitted = workers + limits.max_waiting, 0
        metrics.in_progress.set_function(lambda: self._admitted)

    async def answer(self, request: Request) -> Response:
        """The events in a request's body. Raises HTTPException or SedError to refuse it."""
        channels = QUERY.read(request.query_params, audio.ChannelOptions())
        version = self._model.current
        detector = QUERY.detector(request.query_params, version)
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise HTTPException(
                415, "the body is a form; send the file itself, as curl --data-binary @FILE does"
            )
        self._check_size(int(request.headers.get("content-length", 0)))
        if self._admitted >= self._capacity:
            message = f"the limit of {self._limits.max_waiting} waiting requests is reached"
            raise HTTPException(503, f"{message}; try again soon", {"Retry-After": "1"})
        self._admitted += 1
        try:
            # A file object has no name or folder by which a decoder could find other files.
            with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
                await self._receive(request, file)
                # This does not wait for a worker, so that bad audio is refused at once.
                info = await asyncio.to_thread(audio.probe, file, channels.number)
                self._check_length(info.samples, info)
                body = await self._run(request, detector, file, info, channels)
        finally:
            self._admitted -= 1
        return Response(body, media_type="application/json", headers={"X-Model": version.id})

    def _check_size(self, size: int) -> None:
        if size > (limit := self._limits.max_megabytes) * 1e6:
            raise HTTPException(
                413, f"the upload is over the limit of {limit:g} MB; compress or split it"
            )

    def _check_length(self, samples: int, info: audio.AudioInfo) -> None:
        per_second = info.sample_rate * info.channels
        limit = self._limits.max_seconds * min(_SAMPLES_A_SECOND / per_second, 1)
        if (seconds := samples / info.sample_rate) > limit:
            raise HTTPException(
                413, f"the audio lasts {seconds:g} s, over the limit of {limit:g} s; split it"
            )

    async def _receive(self, request: Request, file: IO[bytes]) -> None:
        idle, loop = self._limits.idle_seconds, asyncio.get_running_loop()
        try:
            async with asyncio.timeout(idle) as deadline:
                async for data in request.stream():
                    self._check_size(file.tell() + len(data))
                    file.write(data)
                    deadline.reschedule(loop.time() + idle)
        except TimeoutError:
            raise HTTPException(408, f"the upload sent nothing for {idle:g} s") from None

    async def _run(self, request: Request, *job: Any) -> str:
        """Wait for a worker's answer. If the client leaves, its work is dropped."""
        abandoned = threading.Event()
        work = self._workers.submit(self._detect, abandoned, *job)

        async def watch() -> None:
            await request.receive()  # After the body, the only message is a disconnection.
            abandoned.set()
            work.cancel()

        watcher = asyncio.create_task(watch())
        try:
            return await asyncio.wrap_future(work)
        except asyncio.CancelledError:
            if abandoned.is_set():
                raise ClientDisconnect from None
            raise
        finally:
            watcher.cancel()
            abandoned.set()

    def _detect(
        self,
        abandoned: threading.Event,
        detector: Detector,
        file: IO[bytes],
        info: audio.AudioInfo,
        channels: audio.ChannelOptions,
    ) -> str:
        samples = 0

        def check(block: audio.Samples) -> None:
            nonlocal samples
            if abandoned.is_set():
                raise ClientDisconnect
            samples += len(block)
            self._check_length(samples, info)  # A damaged file may hold more than it seemed to.

        rows: list[dict[str, Any]] = []
        with notices.collected() as warnings:
            for number in range(1, info.channels + 1) if channels.each else [channels.number]:
                samples = 0
                found = detector.analyze(file, channel=number, on_samples=check)
                self._metrics.audio.inc(found.duration)
                rows += [
                    {"onset": onset, "offset": offset, "event_label": label, "confidence": score}
                    | ({"channel": number} if channels.each else {})
                    for onset, offset, label, score in found.events
                ]
        for label, count in collections.Counter(row["event_label"] for row in rows).items():
            self._metrics.events.labels(label).inc(count)
        notes = {"warnings": list(dict.fromkeys(warnings))} if warnings else {}
        return json.dumps({"events": rows} | notes)
