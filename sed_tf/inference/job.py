"""The work that `detect` does on one recording."""

import contextlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import PurePath

from sed_tf import audio, storage
from sed_tf.audio.frontend import Floats
from sed_tf.audio.metadata import read_metadata
from sed_tf.errors import SettingError
from sed_tf.inference import outputs
from sed_tf.inference.detector import Detector
from sed_tf.inference.inputs import Input
from sed_tf.inference.ledger import Result
from sed_tf.inference.probabilities import OnBlock
from sed_tf.models.model import DESCRIPTION


class _Sound(audio.SampleHash):
    """Also keeps the hash at each of some lengths, to tell a file that grew from a new one."""

    def __init__(self, lengths: Collection[int]) -> None:
        super().__init__()
        self._lengths, self.beginnings = sorted(lengths), list[str]()
        self.flat = True  # No block has held two different samples.

    def add(self, block: Floats) -> None:
        self.flat = self.flat and not (block != block[:1]).any()
        while self._lengths and (count := self._lengths[0] - self.samples) <= len(block):
            super().add(block[:count])
            self.beginnings.append(self.hex)
            self._lengths, block = self._lengths[1:], block[count:]
        super().add(block)


def file_stamp(item: Input) -> str:
    """The `storage.stamp` of a recording's file, or nothing if it cannot be had."""
    with contextlib.suppress(OSError):  # The work itself will say what is wrong.
        return storage.stamp(item.path)
    return ""


def _columns(classes: Sequence[str], wanted: Sequence[str]) -> list[int]:
    """The places of the wanted classes among a model's. With none wanted, all of them."""
    if unknown := [name for name in wanted if name not in classes]:
        raise SettingError(
            f"classes={unknown[0]}: the model has no such class; choose from {', '.join(classes)}"
        )
    return [column for column, name in enumerate(classes) if name in wanted or not wanted]


class Job:
    """What a worker does to each recording, which it is given by its source.

    The last four arguments are as in `DetectOptions`.
    """

    def __init__(
        self,
        detector: Detector,
        inputs: Sequence[Input],
        classes: Sequence[str],
        probabilities: str | None,
        allow_low_rate: bool,
        channel: str | int | None,
    ) -> None:
        self.detector, self.inputs = detector, {item.source: item for item in inputs}
        self.folder = storage.as_path(probabilities) if probabilities else None
        self.earlier_lengths: Mapping[str, Collection[int]] = {}
        self.columns = _columns(detector.classes, classes)
        self.classes = [detector.classes[column] for column in self.columns]
        self.settings = storage.digest(
            storage.file_digest(detector.model.folder / DESCRIPTION),
            self.classes,
            [vars(rule) for rule in detector.rules],
            allow_low_rate,
            audio.ChannelOptions().replace(channel=channel),
        )

    def key(self, stamp: str) -> str:
        """What a result is known by: it changes with the file and with the settings."""
        return storage.digest(self.settings, stamp)

    def _probability_writer(self, stack: contextlib.ExitStack, item: Input) -> OnBlock:
        if not self.folder:
            return None
        from sed_tf.metrics import SedScoresWriter

        file = stack.enter_context(storage.replacing(outputs.staged_table(self.folder, item)))
        writer = SedScoresWriter(file, self.classes, self.detector.hop_seconds)
        return lambda block: writer.write(block[:, self.columns])

    def __call__(self, source: str) -> Result:
        item, detector = self.inputs[source], self.detector
        stamp, sound = file_stamp(item), _Sound(self.earlier_lengths.get(source, ()))
        with contextlib.ExitStack() as stack:
            write = self._probability_writer(stack, item)
            found = detector.analyze(
                item.path, channel=item.channel, on_samples=sound.add, on_probabilities=write
            )
            metadata = read_metadata(item.path)
        kept = set(self.classes)
        return Result(
            key=self.key(stamp),
            events=[event for event in found.events if event.label in kept],
            settings=self.settings,
            source=item.source,
            sound=sound.hex,
            samples=sound.samples,
            sample_rate=found.sample_rate,
            beginnings=sound.beginnings,
            flat=sound.flat,
            channel=item.channel,
            folder=PurePath(item.source).parent.name,
            stamp=stamp,
            noted_start=metadata.start,
            time_expansion=metadata.time_expansion,
            pauses=metadata.pauses,
        )
