"""The WebSocket `/listen`: `sed-tf listen`, with messages in place of its input and output."""

import contextlib
import io
import time
from collections.abc import Iterator

import anyio
from fastapi import HTTPException, WebSocket, WebSocketDisconnect, status

from sed_tf.audio.pcm import Chunk, Pcm, read_chunks
from sed_tf.errors import SedError
from sed_tf.inference.live import Line, Listener, ListenOptions
from sed_tf.server import notices
from sed_tf.server.metrics import Metrics
from sed_tf.server.options import Limits
from sed_tf.server.queries import Query
from sed_tf.server.reloading import ServedModel, Version

QUERY = Query(Pcm, ListenOptions, others=["token"])
MAX_MESSAGE_BYTES = 16 << 20
_NAME = "the stream"
_STOP_SECONDS = 10


class _Messages(io.RawIOBase):
    """A WebSocket as a pipe, for a worker thread. `fault` says why it ended, if not as it should.

    A fault only ends the pipe, so that the events which are on still get their ends.
    """

    def __init__(self, socket: WebSocket, idle_seconds: float) -> None:
        self._socket, self._idle_seconds = socket, idle_seconds
        self._unread, self._ended = memoryview(b""), False
        self.fault: str | None = None
        self.connected, self.stopped = True, False
        self._wait = anyio.CancelScope()

    def stop(self) -> None:
        """End the pipe after the message that is being read. Call this in the event loop."""
        self.stopped = True
        self._wait.cancel()

    def read(self, size: int = -1) -> bytes:
        while not self._unread and not self._ended:
            self._unread = memoryview(anyio.from_thread.run(self._receive))
        data, self._unread = self._unread[:size], self._unread[size:]
        return bytes(data)

    async def _receive(self) -> bytes:
        if self.stopped:
            self._ended = True
            return b""
        with anyio.move_on_after(self._idle_seconds) as self._wait:
            message = await self._socket.receive()
        if self._wait.cancelled_caught:
            if not self.stopped:
                self.fault = f"{_NAME} sent nothing for {self._idle_seconds:g} s; connect again"
        elif message["type"] == "websocket.disconnect":
            self.connected = False
        elif message.get("bytes") is not None:
            return bytes(message["bytes"])
        elif message["text"].strip() != "end":
            self.fault = "send audio as binary messages; the only text to send is: end"
        self._ended = True
        return b""

    def send(self, line: Line) -> None:
        """Send a line as JSON, unless the client has gone."""
        if self.connected:
            anyio.from_thread.run(self._send, line)

    async def _send(self, line: Line) -> None:
        with anyio.move_on_after(self._idle_seconds) as wait:
            await self._socket.send_json(line)
        if wait.cancelled_caught:  # The client reads nothing, and must not keep its place for ever.
            self.connected, self._ended = False, True


class Streams:
    """Each stream has a thread of its own, so that it never waits behind an upload."""

    def __init__(self, model: ServedModel, limits: Limits, metrics: Metrics) -> None:
        self._model, self._limits, self._metrics = model, limits, metrics
        self._open, self._stopping = set[_Messages](), False
        metrics.streams.set_function(lambda: len(self._open))

    async def stop(self) -> None:
        """Take no more audio, and wait until each stream has sent the ends of its events."""
        self._stopping = True
        for messages in self._open:
            messages.stop()
        with anyio.move_on_after(_STOP_SECONDS):
            while self._open:
                await anyio.sleep(0.05)

    async def answer(self, socket: WebSocket) -> None:
        """Serve one stream to its end, with the model that is in service at its start."""
        if self._stopping:
            raise HTTPException(503, "the server is stopping; try again", {"Retry-After": "1"})
        if len(self._open) >= (limit := self._limits.max_streams):
            message = f"the limit of {limit} streams is reached; try again later"
            raise HTTPException(503, message, {"Retry-After": "1"})
        version, messages = self._model.current, _Messages(socket, self._limits.idle_seconds)
        self._open.add(messages)
        try:
            with contextlib.suppress(WebSocketDisconnect):
                await socket.accept(headers=[(b"x-model", version.id.encode())])
                code = await anyio.to_thread.run_sync(
                    self._listen, socket, messages, version, limiter=anyio.CapacityLimiter(1)
                )
                if messages.connected:
                    await socket.close(code)
        finally:
            self._open.remove(messages)

    def _listen(self, socket: WebSocket, messages: _Messages, version: Version) -> int:
        """Send the stream's lines, and return the code to close it with."""

        def send_warnings() -> None:
            while warnings:
                messages.send({"type": "warning", "detail": warnings.pop(0)})

        def arrivals(pcm: Pcm) -> Iterator[tuple[Chunk, float]]:
            for chunk in read_chunks(messages, pcm, _NAME):
                self._metrics.audio.inc(len(chunk.samples) / chunk.sample_rate)
                yield chunk, time.time()
                send_warnings()

        given, problem = socket.query_params, None
        with notices.collected() as warnings:
            try:
                detector = QUERY.detector(given, version)
                listener = Listener(detector, QUERY.read(given, ListenOptions()), _NAME)
                for line in listener.lines(arrivals(QUERY.read(given, Pcm()))):
                    if line["type"] == "end":
                        self._metrics.events.labels(line["event_label"]).inc()
                    messages.send(line)
            except SedError as error:
                problem = QUERY.message(error)
            send_warnings()
        if messages.stopped:
            return status.WS_1012_SERVICE_RESTART
        if problem := messages.fault or problem:
            messages.send({"type": "error", "detail": problem})
        return status.WS_1008_POLICY_VIOLATION if problem else status.WS_1000_NORMAL_CLOSURE
