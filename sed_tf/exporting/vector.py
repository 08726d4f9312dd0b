"""What lies beside an exported network: its settings, a test vector and an example program."""

import dataclasses
import importlib.resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sed_tf import storage
from sed_tf.audio.frontend import Floats
from sed_tf.inference.detector import Detector
from sed_tf.models.decoding import LEVELS

_WINDOWS, _DECODING_FRAMES = 2.3, 300


class Vector(NamedTuple):
    """A waveform [samples] at the model's rate, and the probabilities that `detect` gives it."""

    waveform: Floats
    probabilities: Floats


def make(detector: Detector) -> Vector:
    """Bursts of noise and a sweep, which fill some windows and part of one more."""
    front_end, frames = detector.model.front_end, detector.model.recipe.windows.window_frames
    time = np.linspace(0, 1, round(_WINDOWS * frames * front_end.hop_samples))
    hertz = front_end.min_hz + (front_end.max_hz - front_end.min_hz) * time**2
    sweep = np.sin(2 * np.pi * np.cumsum(hertz) / front_end.sample_rate) * np.cos(11 * time) ** 8
    noise = np.random.default_rng(0).normal(size=len(time)) * (np.sin(20 * time) ** 8 + 0.05)
    waveform = (0.1 * sweep + 0.05 * noise).astype(np.float32)
    return Vector(waveform, detector.probabilities(waveform, front_end.sample_rate))


def settings(detector: Detector) -> dict[str, Any]:
    """All that a program needs besides the network, ready for JSON."""
    return {
        "class_names": detector.classes,
        "hop_seconds": detector.hop_seconds,
        "front_end": vars(detector.model.front_end),
        "windows": vars(detector.model.recipe.windows),
        "rules": [dataclasses.asdict(rule) for rule in detector.rules],
    }


def _case(detector: Detector, probabilities: Floats, duration: float) -> dict[str, Any]:
    events = detector.decode(probabilities, duration)
    return {
        "duration": duration,
        "probabilities": probabilities.tolist(),
        "events": [event._asdict() for event in events],
    }


def write_companions(detector: Detector, vector: Vector, example: str, out: Path) -> None:
    """Write the settings, the test vector and one of the package's examples into a folder."""
    # The waveform may hold no events, so made-up probabilities also test a port of the decoding.
    steps = np.random.default_rng(0).normal(0, 0.3, (_DECODING_FRAMES, len(detector.classes)))
    made_up = (np.floor(np.sin(steps.cumsum(axis=0)) ** 2 * LEVELS) / LEVELS).astype(np.float32)
    seconds = len(vector.waveform) / detector.model.front_end.sample_rate
    cases = {
        "waveform": _case(detector, vector.probabilities, seconds),
        "decoding": _case(detector, made_up, len(made_up) * detector.hop_seconds),
    }
    storage.write_json(out / "settings.json", settings(detector))
    storage.write_json(out / "test_vector.json", cases, indent=None)
    program = importlib.resources.files(__package__).joinpath("examples", example).read_bytes()
    write_files(out, {"test_vector.f32": vector.waveform.astype("<f4").tobytes(), example: program})


def write_files(out: Path, contents: dict[str, bytes]) -> None:
    """Write each file whole or not at all."""
    for name, content in contents.items():
        with storage.replacing(out / name, "wb") as file:
            file.write(content)
