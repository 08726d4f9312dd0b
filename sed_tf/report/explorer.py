"""What the page must know of the lists, the recordings and the excerpts before it loads any."""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

from sed_tf import spans
from sed_tf.evaluation.predictions import Prediction
from sed_tf.report.excerpt_files import ExcerptFile
from sed_tf.report.excerpts import Excerpt, Selection
from sed_tf.report.lanes import mark_data, seconds
from sed_tf.report.lists import LISTED, LISTS, Lists, list_of, total_frames
from sed_tf.report.marks import Mark

_OVERVIEW_BINS = 200


def explorer_data(
    predictions: Sequence[Prediction],
    lists: Lists,
    selection: Selection,
    files: Mapping[Excerpt, ExcerptFile],
    hop: float,
) -> dict[str, Any]:
    """The explorer's part of the page's data. Recordings and excerpts are given by index."""
    rows = {name: lists.rows(name) for name in LISTS}
    stretches = {excerpt.stretch for excerpt in files}
    stretches |= {mark.stretch for marks in rows.values() for mark in marks}
    recordings = {
        predictions[stretch].scored.name: predictions[stretch].segment.recording
        for stretch in sorted(stretches)
    }
    recording_index = {name: index for index, name in enumerate(recordings)}
    excerpt_index = {excerpt: index for index, excerpt in enumerate(files)}
    included = {predictions[excerpt.stretch].scored.name for excerpt in files}
    densities = _densities(predictions, lists, included)

    def row(mark: Mark) -> dict[str, Any]:
        excerpt, prediction = selection.holding(mark), predictions[mark.stretch]
        drawn = excerpt is not None and mark.label in files[excerpt].labels
        return mark_data(prediction, mark, hop) | {
            "recording": recording_index[prediction.scored.name],
            "excerpt": excerpt_index[excerpt] if excerpt and drawn else None,
        }

    def total(marks: Sequence[Mark]) -> dict[str, float]:
        return {"count": len(marks), "seconds": round(total_frames(marks) * hop, 6)}

    return {
        "listed": LISTED,
        "lists": {
            name: {
                "rows": [row(mark) for mark in rows[name]],
                "totals": [{"label": k} | total(v) for k, v in lists.by_class[name].items()],
            }
            for name in LISTS
        },
        "confusions": [
            {"labelled": pair.labelled, "detected": pair.detected} | total(pair.marks)
            for pair in lists.confusions
        ],
        "all_confusions": lists.confusion_count,
        "excerpts": [
            {
                "key": file.key,
                "recording": recording_index[prediction.scored.name],
                "start": seconds(prediction, excerpt.start, hop),
                "end": seconds(prediction, excerpt.stop, hop),
                "seen": prediction.seen,
            }
            for excerpt, file in files.items()
            for prediction in [predictions[excerpt.stretch]]
        ],
        "shown_share": _shown_frames(files) / sum(item.segment.frames for item in predictions),
        "overview_bins": _OVERVIEW_BINS,
        "recordings": [
            {
                "name": name,
                "context": recording.context,
                "seconds": recording.duration,
                "density": [[*key, count] for key, count in densities[name].items()],
            }
            for name, recording in recordings.items()
        ],
    }


def _shown_frames(files: Mapping[Excerpt, ExcerptFile]) -> float:
    by_stretch = collections.defaultdict(list)
    for excerpt in files:
        by_stretch[excerpt.stretch].append((excerpt.start, excerpt.stop))
    return sum(spans.seconds(spans.union(ranges)) for ranges in by_stretch.values())


def _densities(
    predictions: Sequence[Prediction], lists: Lists, names: set[str]
) -> dict[str, collections.Counter[tuple[str, str, int]]]:
    """For the named recordings, the number of marks by list, class and bin of the whole length."""
    counts: dict[str, collections.Counter[tuple[str, str, int]]]
    counts = collections.defaultdict(collections.Counter)
    for mark in (mark for marks in lists.ranked.values() for mark in marks):
        segment = predictions[mark.stretch].segment
        if segment.recording.name in names:
            middle = segment.start + (mark.start + mark.stop) // 2
            place = middle * _OVERVIEW_BINS // segment.recording.frames
            counts[segment.recording.name][list_of(mark), mark.label, place] += 1
    return counts
