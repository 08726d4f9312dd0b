"""Where a recording's bytes come from: a local or remote path, bytes, or a file object."""

import bisect
import contextlib
import io
import itertools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from sed_tf import storage
from sed_tf.errors import AudioError

Source = Path | bytes | IO[bytes]
Piece = range | bytes  # Positions in a file, or bytes that stand in for some of it.


def as_source(given: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]) -> Source:
    """A path, URL, file's bytes or binary file object, in a form that can be read many times.

    A file object is read from its start. One that cannot seek, such as a pipe, is read into memory.
    """
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if isinstance(given, io.TextIOBase):
        raise AudioError(f"{name_of(given)}: is open as text; open it with mode 'rb'")
    stream: Any = given
    if hasattr(stream, "read"):
        seekable = hasattr(stream, "seekable") and stream.seekable()
        return stream if seekable else bytes(stream.read())
    if storage.is_path(given):
        return storage.as_path(stream)
    raise AudioError(f"{type(given).__name__} is not audio; give a path, bytes or a file object")


def name_of(source: object) -> str:
    """What messages call a source."""
    if isinstance(source, bytes):
        return "the audio data"
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        return name if isinstance(name, str) else "the audio file"
    return str(source)


class ByteView(io.RawIOBase):
    """A seekable file made of pieces of another. It shows a decoder one stream, or a mended header.

    Decoders take a failed read for the end of the file, so the view keeps the error for `check`.
    """

    def __init__(self, source: Source, file: IO[bytes], pieces: Sequence[Piece]) -> None:
        self.source, self.pieces, self._file = source, tuple(pieces), file
        self._starts = [0, *itertools.accumulate(map(len, pieces))]
        self.size, self._position = self._starts[-1], 0
        self._error: BaseException | None = None

    def view(self, pieces: Sequence[Piece]) -> "ByteView":
        """Other pieces of the same file."""
        return ByteView(self.source, self._file, pieces)

    @property
    def local_path(self) -> Path | None:
        """The path, if this is a whole local file, which a decoder can read faster by itself."""
        whole = self.pieces == (range(self.size),) and isinstance(self.source, Path)
        if whole and self._file.seek(0, os.SEEK_END) == self.size:
            return self.source  # type: ignore[return-value]
        return None

    def at(self, start: int, count: int) -> bytes:
        """`count` bytes from `start`, or fewer at the end of the view."""
        data, stop = b"", min(start + count, self.size)
        while (position := start + len(data)) < stop:
            index = bisect.bisect_right(self._starts, position) - 1
            piece = self.pieces[index][position - self._starts[index] : stop - self._starts[index]]
            data += piece if isinstance(piece, bytes) else self._fetch(piece)
        return data

    def _fetch(self, positions: range) -> bytes:
        try:
            self._file.seek(positions.start)
            if not (data := self._file.read(len(positions))):
                raise EOFError(f"the data ended early, at byte {positions.start}")
        except Exception as error:  # Each store's driver has error types of its own.
            raise _read_error(self.source, error) from error
        return data

    def check(self) -> None:
        """Raise the error of a read that failed inside a decoder."""
        if self._error:
            raise self._error

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self._error else self.at(self._position, len(buffer))
        except BaseException as error:  # Ctrl-C would be swallowed too.
            self._error, data = error, b""
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max((0, self._position, self.size)[whence] + offset, 0)
        return self._position

    def tell(self) -> int:
        return self._position

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True


def _read_error(source: Source, error: Exception) -> AudioError:
    cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
    return AudioError(f"{name_of(source)}: cannot be read ({cause}); check it and try again")


@contextlib.contextmanager
def opened(source: Source) -> Iterator[ByteView]:
    """A view of all of a source's bytes. A file object is left open."""
    file: Any = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        if not hasattr(file, "read"):
            file = storage.open_binary(file)
        file.seek(0, os.SEEK_END)
        size = file.tell()
    except Exception as error:  # Each store's driver has error types of its own.
        raise _read_error(source, error) from error
    try:
        yield ByteView(source, file, [range(size)])
    finally:
        if file is not source:
            file.close()
