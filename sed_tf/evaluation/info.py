"""What `sed-tf info` says of a model or a folder of features."""

import datetime
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sed_tf import storage
from sed_tf.datasets.features import MANIFEST, Features
from sed_tf.datasets.recordings import SPLITS, segments_of
from sed_tf.encoders.stored import encoders_of
from sed_tf.errors import StorageError
from sed_tf.evaluation.summary import count_examples
from sed_tf.models.model import DESCRIPTION, Model
from sed_tf.spans import seconds, union

Info = dict[str, Any]


def info(source: str | Path | Model | Features) -> Info:
    """Facts about a model or features, ready for JSON. One that was not recorded is None.

    `kind` is "model" or "features", and `classes` has a row of figures for each class.
    """
    if isinstance(source, str | Path):
        folder = storage.as_path(source)
        if (folder / DESCRIPTION).is_file():
            source = Model.load(folder)
        elif (folder / MANIFEST).is_file():
            source = Features.load(folder)
        else:
            raise StorageError(
                f"{folder}: holds no finished model or features; "
                "give a folder that sed-tf train or sed-tf features wrote"
            )
    return _model_info(source) if isinstance(source, Model) else _features_info(source)


def _format_version(path: Path) -> int:
    return int(json.loads(path.read_bytes())["format_version"])


def _model_info(model: Model) -> Info:
    summary, hop, classes = model.summary, model.front_end.hop_seconds, {}
    for name, rule in zip(model.classes, model.rules, strict=True):
        examples = summary.get("examples", {}).get(name, {})
        scores = summary.get("val_classes", {}).get(name, {})
        classes[name] = {
            **{f"train_{key}": examples.get(key) for key in ("events", "tags")},
            **{f"val_{key}": scores.get(key) for key in ("events", "precision", "recall", "f1")},
            "threshold": rule.threshold,
            "smooth_seconds": rule.smooth_frames * hop,
            "min_gap_seconds": rule.min_gap_frames * hop,
            "min_event_seconds": rule.min_event_frames * hop,
        }
    heard = [union(spans) for spans in model.heard.spans.values()]
    return {
        "kind": "model",
        "format_version": _format_version(model.folder / DESCRIPTION),
        "version": summary.get("version"),
        "date": summary.get("date"),
        "preset": model.recipe.name,
        "custom": model.recipe.custom,
        "parent": summary.get("parent"),
        "features": summary.get("features"),
        "heard_recordings": len(heard),
        "heard_minutes": sum(map(seconds, heard)) / 60,
        "front_end": model.front_end.describe(),
        "encoders": [encoder.describe() for encoder in model.encoders],
        "trained_frames": summary["frames"],
        "training_minutes": summary["minutes"],
        "val_f1": summary["val_f1"],
        "notes": summary.get("val_notes", []),
        "classes": classes,
    }


def _features_info(features: Features) -> Info:
    hop, path = features.front_end.hop_seconds, features.folder / MANIFEST
    written = datetime.datetime.fromtimestamp(path.stat().st_mtime, datetime.UTC)
    facts: Info = {
        "kind": "features",
        "format_version": _format_version(path),
        "date": written.isoformat(timespec="seconds"),
        "audio": features.audio_folder,
        "preset": features.front_end.preset,
        "front_end": features.front_end.describe(),
        "encoders": [encoder.describe() for encoder in encoders_of(features)],
        "recordings": len(features.recordings),
        "minutes": sum(recording.duration for recording in features.recordings) / 60,
    }
    classes: dict[str, Info] = {name: {} for name in features.classes}
    for split in SPLITS:
        segments = segments_of(features.recordings, split, hop)
        facts[f"{split}_minutes"] = sum(segment.frames for segment in segments) * hop / 60
        for name, counts in count_examples(features, split).items() if segments else ():
            classes[name] |= {f"{split}_{key}": counts[key] for key in ("events", "tags")}
    facts["unlabelled_minutes"] = sum(s.frames for s in features.unlabelled()) * hop / 60
    return facts | {"classes": classes}


def _text(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list):
        return " ".join(map(_text, value))
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)


def format_info(facts: Info) -> str:
    """The facts a line each, and then a table of the classes without its empty columns."""
    lines = [
        f"{key.replace('_', ' '):20}{_text(value)}"
        for key, value in facts.items()
        if key != "classes" and _text(value)
    ]
    rows = facts["classes"]
    keys = [key for key in next(iter(rows.values())) if any(row[key] for row in rows.values())]
    table = [["class", *keys], *([name, *(_text(r[k]) for k in keys)] for name, r in rows.items())]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines.append("")
    for name, *cells in table:
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return "\n".join(lines)
