"""A folder of recordings together with their labels."""

import dataclasses
import logging
from pathlib import Path

from sed_tf import audio, workers
from sed_tf.errors import SedError
from sed_tf.events import Span
from sed_tf.labels import LabelOptions, Labels, labels_for

log = logging.getLogger(__name__)
MAX_CLASSES = 2000


def note_truncated(path: Path, info: audio.AudioInfo) -> None:
    if info.truncated:
        log.warning("warning: %s was cut short; using the %.1f s that it holds", path, info.seconds)


@dataclasses.dataclass(frozen=True)
class Corpus:
    """`infos` holds the recordings that are readable and labelled; `failures` the unreadable."""

    paths: dict[str, Path]
    infos: dict[str, audio.AudioInfo]
    labels: Labels
    failures: dict[str, str]

    @classmethod
    def find(cls, folder: Path, labels: Path | None, options: LabelOptions) -> "Corpus":
        paths, failures = audio.find_audio(folder), dict[str, str]()
        infos = dict(
            workers.each(lambda n: audio.probe(paths[n]), paths, failures, None, "headers")
        )
        return cls.of(folder, paths, infos, failures, labels, options)

    @classmethod
    def of(
        cls,
        folder: Path,
        paths: dict[str, Path],
        infos: dict[str, audio.AudioInfo],
        failures: dict[str, str],
        labels: Path | None,
        options: LabelOptions,
    ) -> "Corpus":
        if not infos:
            workers.raise_failures(failures, len(paths))
        durations = {name: info.seconds for name, info in infos.items()}
        read = labels_for(durations, folder, labels, options, failures)
        if len(read.classes) > MAX_CLASSES:
            raise SedError(
                f"{labels or folder}: {len(read.classes)} classes, past the limit of {MAX_CLASSES}; "
                "check --label_column, or merge classes with --label_map"
            )
        infos = {name: info for name, info in infos.items() if name in read.events}
        for name, info in infos.items():
            note_truncated(paths[name], info)
        return cls(paths, infos, read, failures)

    def spans(self, name: str, duration: float) -> list[Span]:
        """The stretches of a recording that were labelled."""
        spans = self.labels.spans.get(name, [(0.0, duration)])
        return [(start, min(end, duration)) for start, end in spans if start < duration]
