"""Writing the page: one HTML file with its style, code and scores, beside the excerpts."""

import json
import logging
import string
from importlib import resources
from pathlib import Path
from typing import Any

from sed_tf.datasets.features import Features
from sed_tf.errors import SettingError
from sed_tf.evaluation.seen import check_seen
from sed_tf.inference.detector import Detector
from sed_tf.labels import LabelOptions
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.metrics import ScoreOptions
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.report import explorer, figures, sources
from sed_tf.report.excerpts import ReportOptions
from sed_tf.storage import folders

log = logging.getLogger(__name__)
_SCRIPTS = ("common.js", "figures.js", "player.js", "drawing.js", "viewer.js", "explorer.js")


def write_report(
    model: Model | str | Path,
    out: str | Path,
    features: str | Path | Features | None = None,
    split: str = "test",
    *,
    audio: str | Path | None = None,
    labels: str | Path | None = None,
    ignore_labels: bool = False,
    seen: str = "refuse",
    options: ReportOptions = ReportOptions(),
    overrides: Overrides = Overrides(),
    score_options: ScoreOptions = ScoreOptions(),
    label_options: LabelOptions = LabelOptions(),
) -> Path:
    """Write a report into the folder `out`, and return the path of its page.

    It is about a split of `features`, whose recordings have moved to `audio` if that is given, or
    about the recordings in `audio`, with or without labels.
    """
    about_labels = bool(labels) or label_options != LabelOptions()
    if not (features or audio):
        raise SettingError("give --features, or --audio with or without labels")
    if features and (about_labels or ignore_labels):
        raise SettingError("--features brings its own labels; drop the label flags, or --features")
    if about_labels and ignore_labels:
        raise SettingError("--ignore_labels contradicts the other label flags; drop one")
    check_seen(seen)
    model = model if isinstance(model, Model) else Model.load(model)
    detector, out = Detector(model, overrides, threads=1), Path(out)
    with folders.claim(out, "report"):
        folder = Path(audio or "")
        if features:
            stored = features if isinstance(features, Features) else Features.load(features)
            source = sources.from_features(detector, stored, split, folder if audio else None, seen)
        elif about_labels or not ignore_labels and sources.has_label_files(folder, label_options):
            corpus = Corpus.find(folder, Path(labels) if labels else None, label_options)
            source = sources.from_audio(detector, folder, corpus, seen)
        else:
            log.info("%s: no labels, so the page shows detections and no scores.", folder)
            source = sources.from_audio(detector, folder, None, seen)
        predictions = source.predictions
        data = {
            "model": detector.model.folder.resolve().name,
            "source": source.title,
            "front_end": detector.model.front_end.describe(),
            "band_hz": detector.model.front_end.band_edges_hz()[1:-1].round(1).tolist(),
            "hop": detector.hop_seconds,
            "retuned": overrides != Overrides(),
            "all_recordings": len({item.scored.name for item in predictions}),
            "seen_recordings": len({item.scored.name for item in predictions if item.seen}),
            "seconds": sum(item.scored.duration or 0 for item in predictions),
            "scores": figures.scores(detector, predictions, score_options)
            if source.labelled
            else None,
            "history": figures.history(detector.model),
            "best_step": detector.model.summary.get("best_step"),
        }
        shown = explorer.write_excerpts(detector, source, options, out)
        with folders.replacing(out / "index.html") as file:
            file.write(_html(data | shown | {"notes": source.notes}))
        explorer.remove_stale(out, shown["excerpts"])
    return out / "index.html"


def _html(data: dict[str, Any]) -> str:
    def asset(name: str) -> str:
        return resources.files(__package__).joinpath("assets", name).read_text("utf-8")

    # Without "<", no name can end the script element. The scripts only ever set names as text.
    text = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")
    return string.Template(asset("page.html")).substitute(
        style=asset("page.css"), data=text, script="\n".join(map(asset, _SCRIPTS))
    )
