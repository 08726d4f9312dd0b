"""Column headings, compared without case, punctuation or unit."""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

from sed_tf.labels.times import UNITS

FILES = (
    *("filename", "path", "file path", "file", "audio filename", "audio file", "audio path"),
    *("wav filename", "wav file", "sound file", "sound files", "in file", "recording"),
    *("recording id", "recording name", "segment id", "audio id", "file id", "fname", "audio"),
    *("wav", "clip", "clip id", "clip name", "video id", "video"),
)
FOLDERS = ("folder", "subfolder", "directory", "dir")
CONTEXTS = ("context", "scene label", "scene")
SPLITS = ("split", "subset", "set", "partition")
PLACES = ("site", "station", "deployment", "recorder", "device", "plot")
ONSETS = (
    *("onset", "event onset", "onset time", "event start time", "start time", "begin time"),
    *("event start", "start", "begin", "t start", "time start", "tmin", "xmin"),
    *("start timestamp", "start offset", "from", "time"),
)
OFFSETS = (
    *("offset", "event offset", "offset time", "event end time", "end time", "stop time"),
    *("event end", "end", "stop", "t end", "time end", "tmax", "xmax", "end timestamp"),
    *("stop timestamp", "end offset", "finish", "to"),
)
DURATIONS = ("duration", "event duration", "dur", "length", "delta time")
LABELS = (
    *("event label", "label", "labels", "class", "class name", "class label", "event"),
    *("event type", "event class", "sound event", "annotation", "species", "species code"),
    *("common name", "scientific name", "category", "call type", "sound type", "tag"),
    "primary label",
)
CLASS_LISTS = ("event labels", "tags", "weak labels", "classes")
LOW_FREQUENCIES = ("low freq", "low frequency", "low f", "fmin", "freq min", "min freq", "f low")
HIGH_FREQUENCIES = (
    *("high freq", "high frequency", "high f", "fmax", "freq max", "max frequency", "f high"),
)
# A heading with one of these words describes a row without changing what the row means.
DESCRIPTIVE = frozenset(
    """age annotator annotators author behavior behaviour channel channels count date day distance
    duration elevation azimuth fold freq frequency hour index individual labeler labeller lat
    latitude length lon longitude month number observer operator overlap quality rate rating
    reviewer round queue salience samplerate selection sensitivity sex snr speaker split subset time
    type unnamed user validator view vocalizations week year""".split()  # noqa: SIM905
)
NOTES = frozenset(("note", "notes", "comment", "comments", "remark", "remarks", "description"))
_UNITS = {
    **{word: word for word in (*UNITS, "hz", "khz", "samples", "frames")},
    "sample": "samples",
    "frame": "frames",
}


class Heading(NamedTuple):
    """`key` is the words run together. The unit is not among them, and is empty if not given."""

    key: str
    words: frozenset[str]
    unit: str

    @property
    def describes(self) -> frozenset[str]:
        """The words that mark a column as a note, or as a description of its row."""
        return self.words & DESCRIPTIVE | self.words & NOTES


@functools.lru_cache(4096)
def heading(text: str) -> Heading:
    """A heading's words in lower case, and its unit."""
    text = re.sub(r"(?i)\b(h+:)?m+:s+(\.\w+)?\b", "", text)  # A clock's format is no unit.
    spaced = re.sub(r"(?<=[a-z])(?!(?<=k)Hz)(?=[A-Z][a-z])", " ", text)
    words = re.findall(r"[^\W_]+", spaced.casefold())
    unit = ""
    minimum = words[-1:] == ["min"] and words[0] in ("t", "x", "f", "freq")
    if len(words) > 1 and words[-1] in _UNITS and not minimum:
        unit = _UNITS[words.pop()]
        if words[-1] == "in":
            words.pop()
    return Heading("".join(words), frozenset(words), unit)


def keys(headings: Iterable[str]) -> frozenset[str]:
    """The keys of some headings."""
    return _keys(tuple(headings))


@functools.lru_cache(64)
def _keys(headings: tuple[str, ...]) -> frozenset[str]:
    return frozenset(heading(text).key for text in headings) - {""}
