"""What one label file says, whatever its format."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from sed_tf.errors import SedError
from sed_tf.events import Event, EventTable
from sed_tf.labels.options import LabelOptions

OWN = ""  # Stands for the recording that the label file is named after.


def class_name(text: str) -> str:
    """A label as typed, less the differences that cannot be seen."""
    if not (text.isascii() and text.isprintable()):
        text = re.sub(r"[^\S ]+", " ", unicodedata.normalize("NFC", text).replace("\u200b", ""))
    return text.strip()


@dataclass
class Sheet:
    """Events and contexts by the recording's name as written."""

    path: Path
    options: LabelOptions
    events: EventTable = field(default_factory=dict)
    contexts: dict[str, str] = field(default_factory=dict)
    # A longer path that the file also gives for a name, which is better for finding the audio.
    paths: dict[str, str] = field(default_factory=dict)
    # Each recording's latest offset and where it stands, for messages.
    ends: dict[str, tuple[float, str]] = field(default_factory=dict)

    def mention(self, name: str, where: str, context: str = "") -> None:
        """Note that a recording was labelled, even if no event follows."""
        if name not in self.events:
            self.events[name] = []
            self.ends[name] = 0.0, where
        if context and self.contexts.setdefault(name, context) != context:
            raise SedError(
                f"{where}: the recording is in both the scenes {self.contexts[name]!r} and "
                f"{context!r}; give it one, or choose another column with --context_column"
            )

    def add(self, name: str, where: str, event: Event) -> None:
        """Check an event and keep it."""
        onset, offset, label, confidence = event
        if offset < onset:
            raise SedError(f"{where}: ends at {offset:g}, before its start {onset:g}; correct it")
        label = class_name(label) or self.options.default_label
        if not label:
            raise SedError(
                f"{where}: the event at {onset:g} s has no label; "
                "give it one, or name all such events with --default_label=NAME"
            )
        self.mention(name, where)
        self.events[name].append(Event(onset, offset, label, confidence))
        if offset > self.ends[name][0]:
            self.ends[name] = offset, where
