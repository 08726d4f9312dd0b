"""Prints the events in raw float32 mono samples at the model's rate.

pip install ai-edge-litert && python detect_litert.py test_vector.f32
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

LEVELS = 16384


def probabilities(run: Any, samples: Any, settings: Any) -> Any:
    """[frames, classes], from the model's signature `run` on one window after another."""
    front_end, windows = settings["front_end"], settings["windows"]
    hop, size = front_end["hop_samples"], windows["window_frames"]
    overlap, span = windows["overlap_frames"], run.get_input_details()["waveform"]["shape"][0]
    if front_end["peak_normalize"]:
        samples = samples / (np.abs(samples).max(initial=0) or 1)
    frames = math.ceil(len(samples) / hop)
    padded = np.pad(samples, ((front_end["frame_samples"] - hop) // 2, span)).astype(np.float32)
    fade = np.clip((np.arange(overlap) - 1.5) / (overlap - 4), 0, 1)[:, None]
    result = np.zeros((frames + size, len(settings["class_names"])), np.float32)
    for first in range(0, max(frames - overlap, 1), size - overlap):
        filled = np.array([min(frames - first, size)], np.int32)
        output = run(waveform=padded[first * hop :][:span], frames=filled)["probabilities"]
        if first:
            earlier = result[first : first + overlap]
            output[:overlap] = earlier + fade * (output[:overlap] - earlier)
        result[first : first + size] = output
    return result[:frames]


def decode(probabilities: Any, duration: float, settings: Any) -> list[tuple[Any, ...]]:
    """Each event as (onset, offset, label, confidence), in order of onset."""
    events, hop = [], settings["hop_seconds"]
    for column, rule in enumerate(settings["rules"] if len(probabilities) else []):
        levels = np.floor(probabilities[:, column] * LEVELS).astype(np.int64)
        level, width = math.ceil(rule["threshold"] * LEVELS), rule["smooth_frames"]
        votes, needed = (2 * (levels >= level), 1) if rule["median"] else (levels, level)
        padded = np.pad(votes, (width // 2, (width - 1) // 2), "edge")
        on = np.flatnonzero(
            np.convolve(padded, np.ones(width, np.int64), "valid") >= needed * width
        )
        for group in np.split(on, np.flatnonzero(np.diff(on) > rule["min_gap_frames"]) + 1):
            if len(group) and group[-1] + 1 - group[0] >= rule["min_event_frames"]:
                times = group[0] * hop, min((group[-1] + 1) * hop, duration)
                events.append((*times, column, levels[group].mean() / LEVELS))
    return [(on, off, settings["class_names"][c], mean) for on, off, c, mean in sorted(events)]


if __name__ == "__main__":
    here = Path(__file__).parent
    settings = json.loads((here / "settings.json").read_bytes())
    run = Interpreter(model_path=str(here / "model.tflite")).get_signature_runner()
    samples = np.fromfile(sys.argv[1], "<f4")
    seconds = len(samples) / settings["front_end"]["sample_rate"]
    for event in decode(probabilities(run, samples, settings), seconds, settings):
        print("{:.6f}\t{:.6f}\t{}\t{:.3f}".format(*event))
