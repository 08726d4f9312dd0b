"""Praat TextGrids. Every text form is a row of strings and numbers, among words to pass over.

praatio is not used, as it cannot read the chronological form or name the line of a fault.
"""

import re
from pathlib import Path

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.formats import tiers
from sed_tf.labels.formats.tiers import Mark
from sed_tf.labels.label_text import class_name
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.times import number, parse_seconds

# Indices in brackets and comments are matched only so that their digits are passed over.
_TOKEN = re.compile(r'("[^"]*(?:""[^"]*)*"|(?<![\w.])[-+]?\.?\d[^\s"]*)|\[\d*\]|!.*')
_CHRONOLOGICAL = '"Praat chronological TextGrid text file"'


class _Tokens:
    """The values in a file, in order."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text, self._line, self._at = path, text, 1, 0
        self._matches = (match for match in _TOKEN.finditer(text) if match[1])
        self._next = next(self._matches, None)

    @property
    def where(self) -> str:
        return f"{self._path}, line {self._line}"

    def damaged(self, cause: str) -> LabelError:
        return LabelError(f"{self.where}: the TextGrid {cause}; save it again from Praat")

    def finished(self) -> bool:
        return self._next is None

    def take(self, quoted: bool = False) -> str:
        match, self._next = self._next, next(self._matches, None)
        if match is None:
            raise self.damaged("ends too early")
        self._line += self._text.count("\n", self._at, match.start())
        self._at = match.start()
        if match[1].startswith('"') != quoted:
            raise self.damaged(
                f"has {match[1][:30]!r} in place of {'text' if quoted else 'a number'}"
            )
        return match[1][1:-1].replace('""', '"') if quoted else match[1]

    def count(self) -> int:
        size = self.take()
        value = number(size)
        if value is None or not value.is_integer():
            raise self.damaged(f"has {size[:30]!r} in place of a count")
        return int(value)


def is_textgrid(start: str) -> bool:
    """Whether a text starts as a TextGrid does."""
    return _CHRONOLOGICAL in start[:100] or ('"ooTextFile' in start[:100] and '"TextGrid"' in start)


def _mark(tokens: _Tokens, kind: str, marks: list[Mark]) -> None:
    """Read one interval or point. Intervals with no text are the gaps between events."""
    times = [tokens.take() for _ in range(2 if kind == "IntervalTier" else 1)]
    if (text := tokens.take(quoted=True)).strip():
        onset, offset = (parse_seconds(times[i], tokens.where) for i in (0, -1))
        marks.append(Mark(tokens.where, Event(onset, offset, text)))


def _tier_by_tier(tokens: _Tokens, count: int) -> dict[str, list[Mark]]:
    found: dict[str, list[Mark]] = {}
    for _ in range(count):
        kind, name = tokens.take(quoted=True), class_name(tokens.take(quoted=True))
        marks = found.setdefault(name, [])
        tokens.take(), tokens.take()
        for _ in range(tokens.count()):
            _mark(tokens, kind, marks)
    if found and not tokens.finished():
        raise tokens.damaged("holds more than its counts say")
    return found


def _chronological(tokens: _Tokens, count: int) -> dict[str, list[Mark]]:
    """The tiers are declared first. Each mark then starts with its tier's number."""
    declared = []
    for _ in range(count):
        declared.append((tokens.take(quoted=True), class_name(tokens.take(quoted=True))))
        tokens.take(), tokens.take()
    found: dict[str, list[Mark]] = {name: [] for _, name in declared}
    while not tokens.finished():
        if not 1 <= (tier := tokens.count()) <= count:
            raise tokens.damaged(f"has a mark on tier {tier} of {count}")
        kind, name = declared[tier - 1]
        _mark(tokens, kind, found[name])
    return found


def read(path: Path, text: str, reading: Reading) -> Sheet:
    """Read the chosen tiers. A grid says nothing of the time outside its own domain."""
    tokens, chronological = _Tokens(path, text), _CHRONOLOGICAL in text[:100]
    for _ in range(1 if chronological else 2):
        tokens.take(quoted=True)
    start, end = (max(number(tokens.take()) or 0.0, 0.0) for _ in range(2))
    count = 0 if "<absent>" in text[:200] else tokens.count()
    found = (_chronological if chronological else _tier_by_tier)(tokens, count)
    sheet = Sheet(path, reading)
    sheet.cover(OWN, str(path), start, end)
    tiers.add(found, found, OWN, sheet)
    return sheet
