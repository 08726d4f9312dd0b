"""Praat TextGrids. The long and short forms hold the same strings and numbers in one order."""

import re
from pathlib import Path

from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels.names import listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.sheet import OWN, Sheet, class_name
from sed_tf.labels.times import number, parse_seconds

# Indices in brackets and comments are matched only so that their digits are passed over.
_TOKEN = re.compile(r'("[^"]*(?:""[^"]*)*"|(?<![\w.])[-+]?\.?\d[^\s"]*)|\[\d*\]|!.*')


class _Tokens:
    """The values in a file, in order."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text, self._line, self._at = path, text, 1, 0
        self._matches = (match for match in _TOKEN.finditer(text) if match[1])

    @property
    def where(self) -> str:
        return f"{self._path}, line {self._line}"

    def damaged(self, cause: str) -> SedError:
        return SedError(f"{self.where}: the TextGrid {cause}; save it again from Praat")

    def finished(self) -> bool:
        return next(self._matches, None) is None

    def take(self, quoted: bool = False) -> str:
        match = next(self._matches, None)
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
        """The number of items, which follows the two times that bound them."""
        *_, size = (self.take() for _ in range(3))
        value = number(size)
        if value is None or not value.is_integer():
            raise self.damaged(f"has {size[:30]!r} in place of a count")
        return int(value)


def is_textgrid(text: str) -> bool:
    """Whether the text starts as a TextGrid does."""
    return '"ooTextFile' in text[:100] and '"TextGrid"' in text[:200]


def read(path: Path, text: str, options: LabelOptions) -> Sheet:
    """Read the chosen tiers. Intervals with no text are the gaps between events."""
    tokens = _Tokens(path, text)
    tokens.take(quoted=True), tokens.take(quoted=True)
    tiers: dict[str, list[tuple[str, list[str], str]]] = {}
    for _ in range(0 if "<absent>" in text[:200] else tokens.count()):
        kind, name = tokens.take(quoted=True), class_name(tokens.take(quoted=True))
        marks = tiers.setdefault(name, [])
        for _ in range(tokens.count()):
            times = [tokens.take() for _ in range(2 if kind == "IntervalTier" else 1)]
            if (label := tokens.take(quoted=True)).strip():
                marks.append((tokens.where, times, label))
    if tiers and not tokens.finished():
        raise tokens.damaged("holds more than its counts say")
    wanted = [class_name(name) for name in options.tier]
    if absent := [name for name in wanted if name not in tiers]:
        raise SedError(f"{path}: has no tier {absent[0]!r}; give --tier from {listed(tiers, 30)}")
    if not wanted and len(tiers) > 1:
        raise SedError(f"{path}: has the tiers {listed(tiers, 30)}; choose with --tier=NAME")
    sheet = Sheet(path, options)
    sheet.mention(OWN, str(path))
    for name in wanted or tiers:
        for where, times, label in tiers[name]:
            onset, offset = parse_seconds(times[0], where), parse_seconds(times[-1], where)
            sheet.add(OWN, where, Event(onset, offset, label))
    return sheet
