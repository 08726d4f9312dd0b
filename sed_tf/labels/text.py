"""Text files, read a line at a time so that a large one is never held whole."""

import codecs
import functools
import io
import itertools
from collections.abc import Iterator
from pathlib import Path

from sed_tf.errors import LabelError, SettingError

MAX_BYTES = 200_000_000
MAX_DOCUMENT_BYTES = 50_000_000  # For formats that are parsed whole.
HEAD_BYTES = 1 << 20
BLOCK_CHARACTERS = 1 << 16
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


class NotLabels(LabelError):
    """The file is something else, so a search through a folder may pass over it."""


def check_size(path: Path, size: int, limit: int) -> None:
    """Refuse a file of more than `limit` bytes."""
    if size > limit:
        raise LabelError(f"{path}: is over the limit of {limit // 10**6} MB; split it")


class TextFile:
    """A file's lines, decoded by its byte-order mark, or else as `encoding` or UTF-8.

    It can be iterated many times. `head` holds the first bytes, which tell the format.
    `copy` is a local copy of a remote file, which is then read in its place.
    """

    def __init__(self, path: Path, encoding: str = "", copy: Path | None = None) -> None:
        self.path, self._stored = path, copy or path
        if not self._stored.exists() or self._stored.is_dir():
            cause = "is a folder" if self._stored.is_dir() else "does not exist"
            raise LabelError(f"{path}: {cause}; give the path of a file")
        self.size = self._stored.stat().st_size
        check_size(path, self.size, MAX_BYTES)
        with self._stored.open("rb") as file:
            # A pipe can be read only once, so all of it is kept.
            is_pipe = not self._stored.is_file()
            self.head = file.read(MAX_BYTES + 1 if is_pipe else min(self.size, HEAD_BYTES))
        self.size = max(self.size, len(self.head))
        check_size(path, self.size, MAX_BYTES)
        self.encoding = encoding

    @functools.cached_property
    def _encoding(self) -> str:
        for mark, marked in _MARKS.items():
            if self.head.startswith(mark):
                return marked
        encoding = self.encoding or "utf-8"
        try:
            name = codecs.lookup(io.TextIOWrapper(io.BytesIO(), encoding).encoding).name
        except LookupError:
            raise SettingError(
                f"--encoding={encoding} is unknown; give a name such as cp1252, cp1251 or gbk"
            ) from None
        as_utf8 = self.head.decode("utf-8", "replace")[:-1]
        if not (name.startswith("utf") or as_utf8.isascii() or "\ufffd" in as_utf8):
            raise LabelError(
                f"{self.path}: is UTF-8, which --encoding={encoding} would garble; "
                "save all the files as UTF-8, and leave the flag out"
            )
        return name

    def open(self) -> io.BufferedIOBase:
        """The undecoded bytes."""
        return io.BytesIO(self.head) if len(self.head) == self.size else self._stored.open("rb")

    def blocks(self, longest_line: int = -1) -> Iterator[str]:
        """The text with Unix line ends, in pieces of whole lines unless one is too long."""
        try:
            with io.TextIOWrapper(self.open(), self._encoding) as file:  # type: ignore[type-var]
                while block := file.read(BLOCK_CHARACTERS) + file.readline(longest_line):
                    if "\0" in block:
                        raise self._not_text()
                    # Files that were joined together have byte-order marks in the middle.
                    yield block.replace("\ufeff", "").rstrip("\x1a")
        except UnicodeDecodeError as error:
            if b"\0" in error.object and self._encoding == "utf-8":
                raise self._not_text() from None
            raise LabelError(
                f"{self.path}, line {self._bad_line()}: is not {self._encoding.upper()} text; "
                "correct that line if it alone is damaged, or else name the file's code page with "
                "--encoding (cp1252 is Western, cp1250 Central European, cp1251 Cyrillic, "
                "cp932 Japanese and gbk Chinese)"
            ) from None
        except UnicodeError:  # UTF-16 was named with no byte order.
            raise self._not_text() from None

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(map(io.StringIO, self.blocks()))

    def _bad_line(self) -> int:
        with io.TextIOWrapper(self.open(), self._encoding, "replace") as file:  # type: ignore[type-var]
            return next((n for n, line in enumerate(file, 1) if "\ufffd" in line), 1)

    def _not_text(self) -> NotLabels:
        return NotLabels(
            f"{self.path}: holds NUL bytes, so it is not text; save it as UTF-8 text (from a "
            "spreadsheet, as CSV), or if it is UTF-16 give --encoding=utf-16-le"
        )

    def start(self) -> str:
        """The beginning of the text, from its first character that is not a space."""
        return next(filter(None, map(str.lstrip, self.blocks(2000))), "")[:2000]
