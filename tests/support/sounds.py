"""Generated corpora, and a stand-in for a trained model."""

import dataclasses
from pathlib import Path

import numpy as np
import soundfile

from sed_tf.events import Event
from sed_tf.labels.formats.writers import write_table

TONES = {"low": 400, "mid": 1100, "high": 2500}
# A network that learns these corpora in seconds.
SMALL = {"conv_channels": (8, 16), "units": 24, "time_pooling": 2, "learning_rate": 0.006}


def flags(settings):
    text = {k: ",".join(map(str, v)) if isinstance(v, tuple) else v for k, v in settings.items()}
    return [f"--{name}={value}" for name, value in text.items()]


def render(events, seconds, rate, tones=TONES, seed=0, noise=0.002):
    wave = np.random.default_rng(seed).normal(0, noise, round(seconds * rate))
    for onset, offset, label, *_ in events:
        time = np.arange(round(onset * rate), min(round(offset * rate), len(wave)))
        edge = np.minimum(
            np.minimum(time - time[0], time[-1] - time) / (rate / tones[label] * 2), 1
        )
        wave[time] += 0.1 * edge * np.sin(2 * np.pi * tones[label] * time / rate)
    return wave.astype(np.float32)


def random_events(seed, seconds, tones=TONES, length=(0.4, 1.2), gap=(0.5, 3)):
    random, events = np.random.default_rng(seed), []
    for label in tones:
        time = random.uniform(*gap)
        while (end := time + random.uniform(*length)) < seconds:
            events.append(Event(round(time, 5), round(end, 5), label))
            time = end + random.uniform(*gap)
    return sorted(events)


@dataclasses.dataclass
class Corpus:
    root: Path
    table: dict

    def __post_init__(self):
        self.audio, self.labels = self.root / "audio", self.root / "labels.tsv"
        self.features, self.model = self.root / "features", self.root / "model"

    def save_labels(self):
        with self.labels.open("w", encoding="utf-8") as file:
            write_table(file, self.table.items(), "tsv", confidence=False)

    def add(self, name, events, wave, rate):
        (self.audio / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(self.audio / name, wave, rate)
        self.table[name] = events
        self.save_labels()

    def extract(self, **options):
        from data_prep import extract_features

        return extract_features(
            self.audio, options.pop("out", self.features), self.labels, **options
        )


def make_corpus(root, count=10, seconds=8, rate=8000, tones=TONES, seed=0, events=random_events):
    corpus = Corpus(Path(root), {})
    for index in range(seed, seed + count):
        own = events(index, seconds, tones)
        corpus.add(f"r{index:02d}.wav", own, render(own, seconds, rate, tones, index), rate)
    return corpus


def event_f1(reference, estimate, collar):
    from sed_tf.metrics import Scored, ScoreOptions, score

    options = ScoreOptions(collar_seconds=collar, offset_ratio=0, bootstrap=0)
    return score([Scored("r", None, reference, estimate)], [], 0.01, options)["event_f1_micro"]
