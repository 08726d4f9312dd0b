"""Writing the report: one HTML file with its style, code and scores, beside the excerpts."""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

from sed_tf import storage
from sed_tf.datasets.features import Features
from sed_tf.errors import SettingError
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions, LabelSources
from sed_tf.metrics import ScoreOptions
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.pages import template
from sed_tf.report import excerpt_files, sources
from sed_tf.report.excerpts import ReportOptions, Selection
from sed_tf.report.explorer import explorer_data
from sed_tf.report.history import learning_curves
from sed_tf.report.lists import Lists
from sed_tf.report.marks import find_marks
from sed_tf.report.scores import score_data
from sed_tf.report.sources import Source
from sed_tf.settings import as_text, refuse_unused


def write_report(
    model: Model | str | Path,
    out: str | Path,
    features: Features | str | Path | None = None,
    split: str = "test",
    *,
    audio: str | Path | None = None,
    labels: LabelSources | None = None,
    ignore_labels: bool = False,
    channel: str | int | None = None,
    seen: str = "refuse",
    options: ReportOptions = ReportOptions(),
    overrides: Overrides = Overrides(),
    score_options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> Path:
    """Write a report into the folder `out`, and return the path of its page.

    Args:
        model: A model, or its folder.
        out: A new or empty folder, or an earlier report.
        features: Stored features, whose `split` the report is about.
        audio: A folder of recordings to report on. With `features`, where theirs are now.
        labels: The labels of `audio`, if they do not lie beside it.
        ignore_labels: Take `audio` as unlabelled, whatever lies beside it.
        channel: The one channel of `audio` to read, counted from 1, or "each".
        seen: What to do with labelled or test audio that the model was trained or tuned on:
            `refuse`, `skip` or `include`.
        options: How many excerpts to include, and how long.
        overrides: Changes to the model's decoding rules.
        score_options: Collars and segment length.
        label_options: How to read the labels.
    """
    if options.excerpts == 0 and options.excerpt_frames != ReportOptions().excerpt_frames:
        raise SettingError(f"excerpt_frames={options.excerpt_frames} has no effect with excerpts=0")
    request = sources.Request(
        features, split, audio, labels, ignore_labels, seen, label_options, channel
    )
    labelled = request.labelled()
    if not labelled:
        refuse_unused(score_options, "has no effect, as there are no labels to score by")
    detector, target = Detector(model, overrides, threads=1), storage.as_path(out)
    with storage.claim_local(target, "report") as folder:
        source = sources.predict(detector, request, labelled)
        scores = score_data(detector, source.predictions, score_options) if labelled else None
        hop, collar = detector.hop_seconds, score_options.collar_seconds
        marks = [
            find_marks(stretch, prediction, detector.classes, hop, collar)
            for stretch, prediction in enumerate(source.predictions)
        ]
        lists = Lists(itertools.chain.from_iterable(marks))
        selection = Selection([item.segment.frames for item in source.predictions], lists, options)
        files = excerpt_files.write_excerpts(detector, source, selection, marks, folder)
        data = _about(detector, source, overrides) | {"scores": scores}
        data |= explorer_data(source.predictions, lists, selection, files, hop)
        with storage.replacing(folder / "index.html") as file:
            file.write(template.render(__package__, "sed-tf report", data))
        excerpt_files.remove_stale(folder, files.values())
    return target / "index.html"


def _about(detector: Detector, source: Source, overrides: Overrides) -> dict[str, Any]:
    """What the page says of the model and the audio."""
    model, predictions = detector.model, source.predictions
    name = model.folder.resolve().name
    # Reports are passed around, so they hold no absolute path.
    folder = name if model.folder.is_absolute() else str(model.folder)
    widths = {k: v for k, v in dataclasses.asdict(overrides).items() if k.endswith("_seconds")}
    widths["class_gaps"] = as_text(overrides.class_gaps) or None
    changed = ["Thresholds or smoothing were set by flags, and are not the model's own."]
    return {
        "model": name,
        "source": source.title,
        "notes": (changed if overrides != Overrides() else []) + source.notes,
        "front_end": model.front_end.describe(),
        "hop": detector.hop_seconds,
        "detect_flags": [
            f"--model={folder}",
            *(f"--{key}={value}" for key, value in widths.items() if value is not None),
        ],
        "all_recordings": len({item.scored.name for item in predictions}),
        "seen_recordings": len({item.scored.name for item in predictions if item.seen}),
        "seconds": sum(item.scored.duration or 0 for item in predictions),
        "partly_labelled": source.labelled
        and any(item.scored.unknown_time(c) for item in predictions for c in detector.classes),
        "history": learning_curves(model),
        "best_step": model.summary.get("best_step"),
    }
