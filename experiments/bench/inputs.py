"""Generated corpora for the benchmarks. Each is made once, and kept."""

import dataclasses
import functools
from pathlib import Path

import numpy as np
import soundfile

from data_prep import Request, extract_features
from data_prep.demo_sounds import DemoSettings, write_demo_sounds
from data_prep.mixtures import MixSettings, mix
from sed_tf import Event, audio, train
from sed_tf.events import within
from sed_tf.labels import read_labels
from sed_tf.labels.formats.writers import write_table

RATE, SOURCE_SECONDS = 44100, 60
# The whole band at the usual hop, so that the work is that of a general corpus.
FRONT_END = Request(min_hz=0, max_hz=RATE / 2)


@dataclasses.dataclass(frozen=True)
class Inputs:
    root: Path

    @functools.cached_property
    def source(self) -> Path:
        """Twenty minutes of overlapping sounds."""
        if not (self.root / "source/splits.tsv").exists():
            write_demo_sounds(self.root / "clips", DemoSettings())
            settings = MixSettings(minutes=20, noise_db=-42, min_gap_seconds=0.2, sample_rate=RATE)
            mix(self.root / "clips", self.root / "source", settings)
        return self.root / "source"

    @functools.cached_property
    def model(self) -> Path:
        """The default network, trained just long enough to find most of the events."""
        source, features = self.source, self.root / "source-features"
        extract_features(source / "audio", features, source / "labels.tsv", front_end=FRONT_END)
        return train(features, self.root / "model", max_frames=600_000).folder

    def corpus(
        self, files: int, seconds: float, suffix: str = "wav", rate: int = RATE, channels: int = 1
    ) -> Path:
        """A folder with `audio` and `labels.tsv`: minutes of the source, in random order."""
        folder = self.root / f"{files}x{seconds:g}s-{rate}-{channels}-{suffix}"
        if (folder / "labels.tsv").exists():
            return folder
        (folder / "audio").mkdir(parents=True, exist_ok=True)
        labels = read_labels(self.source / "labels.tsv").events
        minutes = [(audio.load(self.source / "audio" / n, rate), e) for n, e in labels.items()]
        # Big files need RF64, and stereo stands for a studio's 24-bit files.
        form = "RF64" if seconds * rate > 2e9 else None
        subtype = "PCM_24" if channels > 1 else None
        random, table = np.random.default_rng(0), dict[str, list[Event]]()
        for name in (f"{index:06d}.{suffix}" for index in range(files)):
            events = table[name] = []
            path = folder / "audio" / name
            with soundfile.SoundFile(path, "w", rate, channels, subtype, format=form) as file:
                for start in np.arange(0, seconds, SOURCE_SECONDS).tolist():
                    wave, own = minutes[random.integers(len(minutes))]
                    length = min(seconds - start, SOURCE_SECONDS)
                    part = wave[: round(length * rate)] * random.uniform(0.5, 1)
                    file.write(np.repeat(part[:, None], channels, axis=1))
                    events += [
                        Event(a + start, b + start, c) for a, b, c, _ in within(own, 0, length)
                    ]
        with (folder / "labels.tsv").open("w") as stream:
            write_table(stream, table.items(), "tsv", confidence=False)
        return folder
