"""The state that the readers of one corpus share."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from sed_tf.errors import SettingError
from sed_tf.labels.names import NameIndex, listed
from sed_tf.labels.options import LabelOptions

log = logging.getLogger(__name__)
# The options that only some labels can use, with what each needs.
_NEEDS = {
    **dict.fromkeys(
        ("file_column", "folder_column", "onset_column", "offset_column", "context_column"),
        "a table with that column",
    ),
    **dict.fromkeys(("label_column", "verdict_column"), "a table with that column"),
    **dict.fromkeys(("unmentioned", "folder_tags", "max_overshoot"), "the recordings (--audio)"),
    "class_folder": "--folder_tags",
    "fully_labelled": "the recordings (--audio), or a table of verdicts",
    "verdicts": "a table with a column of verdicts",
    "confidence": "labels with confidences",
    "second_time": "a table whose format leaves the second time open",
    "time_unit": "a table whose headings give no unit",
    "label_rate": "times in samples or frames (--time_unit)",
    "sheet": "a workbook",
    "tier": "a TextGrid, ELAN or JAMS file",
    "tier_classes": "a TextGrid, ELAN or JAMS file",
    "annotator": "a Label Studio or JAMS file",
}


@dataclasses.dataclass
class Reading:
    """The options and recordings for one read, and a record of what happened in it.

    Attributes:
        index: The recordings' names, if the audio is at hand.
        durations: Each recording's length in seconds.
        sample_rates: Each recording's rate in Hz, for times that are counted in samples.
        channels: The channel of each recording that is one channel of a file, from 1.
        detections: Whether rows are read as a detector's output, with their confidences.
    """

    options: LabelOptions
    index: NameIndex | None = None
    durations: Mapping[str, float] = dataclasses.field(default_factory=dict)
    sample_rates: Mapping[str, int] = dataclasses.field(default_factory=dict)
    channels: Mapping[str, int] = dataclasses.field(default_factory=dict)
    detections: bool = False
    _used: set[str] = dataclasses.field(default_factory=set)
    _counts: dict[str, Counter[str]] = dataclasses.field(
        default_factory=lambda: defaultdict(Counter)
    )

    def use(self, name: str) -> Any:
        """An option's value. Asking for it records that it had an effect."""
        self._used.add(name)
        return getattr(self.options, name)

    def check_used(self) -> None:
        """Raise `SettingError` for an option that was given and that nothing asked for."""
        defaults = LabelOptions()
        for name, need in _NEEDS.items():
            if name not in self._used and getattr(self.options, name) != getattr(defaults, name):
                raise SettingError(f"--{name} has no effect here, as it needs {need}; leave it out")

    def count(self, what: str, item: object, number: int = 1) -> None:
        """Count something to report, such as dropped events, under a class or file."""
        if number:
            self._counts[what][str(item)] += number

    def report(self) -> None:
        """Log each count, with the classes or files that it concerns."""
        for what, items in self._counts.items():
            log.warning("%s: %d (%s)", what, items.total(), listed(items))

    def recording(self, *names: str) -> str | None:
        """The recording that the first matching name means, if the audio is at hand."""
        found = (self.index.candidates(name) for name in names if self.index)
        return next((matches[0] for matches in found if matches), None)

    def duration(self, *names: str) -> float | None:
        """The length of the recording that the first name to match only one of them means."""
        found = (self.index.candidates(name) for name in names if self.index and name)
        return next((self.durations.get(m[0]) for m in found if len(m) == 1), None)
