"""A folder of recordings together with their labels."""

import dataclasses
from pathlib import Path

from sed_tf import audio, storage
from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions, Labels, labels_for
from sed_tf.labels.annotation import Annotation
from sed_tf.parallel import workers
from sed_tf.spans import Span

MAX_CLASSES = 2000


@dataclasses.dataclass(frozen=True)
class Corpus:
    """`infos` holds the recordings that are readable and labelled; `failures` the unreadable."""

    paths: dict[str, Path]
    infos: dict[str, audio.AudioInfo]
    labels: Labels
    failures: dict[str, str]

    @classmethod
    def unlabelled(cls, folder: Path) -> "Corpus":
        paths, failures = audio.find_audio(folder), dict[str, str]()
        count = storage.readers(folder)
        infos = dict(
            workers.each(lambda n: audio.probe(paths[n]), paths, failures, count, "headers")
        )
        return cls(paths, infos, Labels({name: Annotation() for name in infos}), failures)

    @classmethod
    def find(
        cls, folder: Path, labels: Path | None, options: LabelOptions, keep_unlabelled: bool = False
    ) -> "Corpus":
        found = cls.unlabelled(folder)
        paths, infos, failures = found.paths, found.infos, found.failures
        if not infos:
            workers.raise_failures(failures, len(paths))
        durations = {name: info.seconds for name, info in infos.items()}
        with storage.fetched(labels or folder, leave=audio.SUFFIXES) as local:
            root = local if storage.is_remote(folder) else folder
            read = labels_for(durations, root, local if labels else None, options, failures)
        if len(read.classes) > MAX_CLASSES:
            raise SedError(
                f"{labels or folder}: {len(read.classes)} classes, over the limit of "
                f"{MAX_CLASSES}; "
                "check --label_column, or merge classes with --label_map"
            )
        infos = {
            name: info for name, info in infos.items() if keep_unlabelled or name in read.events
        }
        for name, info in infos.items():
            audio.note_truncated(paths[name], info)
        return cls(paths, infos, read, failures)

    def spans(self, name: str, duration: float) -> list[Span]:
        """The stretches of a recording that were labelled."""
        spans = self.labels.spans.get(name, [(0.0, duration)])
        return [(start, min(end, duration)) for start, end in spans if start < duration]
