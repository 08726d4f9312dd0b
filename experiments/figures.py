"""The thesis's figures, and learning curves."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from experiments.runs import Run, history
from sed_tf import Detector, audio
from sed_tf.datasets.stats import corpus_stats
from sed_tf.events import to_roll
from sed_tf.models.windows import predict_many

mpl.rcParams.update(
    {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}
)
_MARKERS = "osD^vPX"
_OUTCOMES = {"neither": "#f4f4f4", "false alarm": "#d55e00", "miss": "#0072b2", "hit": "#222222"}


def _panels(rows: int, height: float, width: float = 8) -> tuple[Figure, np.ndarray]:
    figure = Figure((width, height), 110, layout="constrained")
    return figure, figure.subplots(rows, sharex=True, squeeze=False)[:, 0]


def mixmax(run: Run) -> Figure | None:
    """Figure 4.5, from the first and last recordings, if their audio is still there."""
    front_end, log_mel = run.model.front_end, Detector(run.model).log_mel
    paths = [Path(run.features.audio_folder, run.features.recordings[i].name) for i in (0, -1)]
    if not all(path.exists() for path in paths):
        return None
    a, b = (audio.load(path, front_end.sample_rate, 0, 8) for path in paths)
    a, b = a[: len(b)], b[: len(a)]
    frames = max((len(a) - front_end.frame_samples) // front_end.hop_samples, 1)
    padded = (np.pad(wave, (0, front_end.frame_samples)) for wave in (a, b, a + b))
    first, second, summed = (log_mel.transform(wave, frames) for wave in padded)
    mixed = np.maximum(first, second)
    images = {
        "Recording 1": first,
        "Recording 2": second,
        "From the summed waveforms": summed,
        f"Mixmax: mean absolute difference {np.abs(mixed - summed).mean():.2f}": mixed,
    }
    figure, axes = _panels(4, 6.5)
    extent = 0, frames * front_end.hop_seconds, 0, front_end.mel_bands
    for axis, (title, image) in zip(axes, images.items(), strict=True):
        scale = {"vmin": np.quantile(np.minimum(first, second), 0.05), "vmax": summed.max()}
        axis.imshow(image.T, aspect="auto", origin="lower", extent=extent, **scale)
        axis.set(title=title, ylabel="Mel band")
    axes[-1].set_xlabel("Seconds")
    return figure


def polyphony(run: Run) -> Figure:
    """Figure 5.1."""
    frames = np.array(corpus_stats(run.features.folder)["all"]["polyphony_frames"])
    figure, (axis,) = _panels(1, 3.2, 6)
    axis.bar(range(len(frames)), 100 * frames / frames.sum())
    axis.set(xlabel="Polyphony", ylabel="Frames (%)", xticks=range(len(frames)))
    return figure


def f1_by_polyphony(runs: Sequence[Run]) -> Figure:
    """Figures 5.5 and 5.6."""
    figure, (axis,) = _panels(1, 3.8)
    for index, run in enumerate(runs):
        levels = run.by_polyphony()
        axis.plot([*levels], [*levels.values()], marker=_MARKERS[index % 7], label=run.name)
    axis.set(xlabel="Polyphony", ylabel="Mean frame-wise F1", xticks=[*levels], ylim=0)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def outputs(run: Run) -> Figure:
    """Figure 5.7, on up to a minute of the test split."""
    detector, segment = (
        Detector(run.model),
        max(run.features.segments("test"), key=lambda s: s.frames),
    )
    hop, classes = detector.hop_seconds, detector.classes
    frames = min(segment.frames, round(60 / hop))
    log_mel = np.concatenate(
        [*run.features.blocks(segment.recording, segment.start, segment.start + frames)]
    )
    (raw,) = predict_many(detector.predict, run.model.recipe.windows, [log_mel])
    found = to_roll(detector.decode(raw), classes, frames, hop)
    wanted = segment.recording.roll(classes, segment.start, frames, hop)
    colours = {"cmap": ListedColormap([*_OUTCOMES.values()]), "vmin": 0, "vmax": 3}
    panels: list[tuple[str, np.ndarray, dict[str, Any]]] = [
        (f"Outputs of {run.name}", raw, {"vmin": 0, "vmax": 1}),
        ("Targets", wanted, {"vmin": 0, "vmax": 1}),
        ("Outcomes", found + 2 * wanted, colours),
        ("Log-mel energies", log_mel, {}),
    ]
    figure, axes = _panels(4, 7.5, 9)
    for axis, (title, image, style) in zip(axes, panels, strict=True):
        extent = 0, frames * hop, 0, image.shape[1]
        axis.imshow(
            image.T, aspect="auto", origin="lower", extent=extent, interpolation="nearest", **style
        )
        axis.set(title=title, ylabel="Mel band" if image is log_mel else "Class")
    axes[-1].set_xlabel("Seconds")
    patches = [Patch(color=colour, label=name) for name, colour in _OUTCOMES.items()][1:]
    axes[2].legend(handles=patches, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return figure


def learning_curves(runs: Sequence[Run], against: str) -> Figure:
    figure, (axis,) = _panels(1, 3.8)
    for index, run in enumerate(runs):
        x, f1 = history(run.model, against, "val_f1")
        scale = 1e6 if against == "frames" else 1
        axis.plot(np.array(x) / scale, f1, marker=_MARKERS[index % 7], markersize=3, label=run.name)
    label = "Million frames" if against == "frames" else "Minutes"
    axis.set(xlabel=f"{label} of training", ylabel="Validation micro F1", xlim=0, ylim=0)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
