"""A session's state, in the form that the page takes."""

import collections
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from sed_tf.events import Event
from sed_tf.labels.annotation import Annotation
from sed_tf.review.queues import CONFIDENT, SIMILAR
from sed_tf.review.session import Session
from sed_tf.review.verdicts import CHECKED, Verdict, count_verdicts

_MOST_RECORDINGS = 200
_MOST_CHECKS = 3  # Of one stretch, that each get their own lane.


def state(session: Session) -> dict[str, Any]:
    """The classes with their waiting detections, the models, and the job's progress."""
    with session.lock:
        project, job = session.project, session.job
        waiting = session.queues(CONFIDENT).waiting_by_class()
        similar = session.queues(SIMILAR).waiting_by_class()
        thresholds = session.thresholds()
        return {
            "audio": session.archive.folder.resolve().name,
            "recordings": len(session.archive.names),
            "verdicts": count_verdicts(session.table.all()),
            "rows": len(session.table),
            "verdicts_file": str(project.verdicts),
            "earlier_labels": len(session.inputs.labelled),
            "classes": [
                {
                    "name": name,
                    "waiting": waiting.get(name, 0),
                    "similar": similar.get(name, 0),
                    "threshold": thresholds.get(name),
                }
                for name in session.classes()
            ],
            "models": [
                dataclasses.asdict(version) | {"folder": str(project.model_folder(version))}
                for version in project.versions.values()
            ],
            "current": project.current,
            "held_out": session.held_out,
            "scanned": session.scanned,
            "revision": session.revision,
            "job": job and dataclasses.asdict(job.progress),
            "notes": session.inputs.notes + (job.warnings if job else []),
        }


def queue(session: Session, name: str, label: str | None, part: slice) -> dict[str, Any]:
    """Some `items` of a queue, and how many are `waiting` in all."""
    with session.lock:
        queues = session.queues(name)
        rows, detections = queues.waiting(name, label), queues.detections
        items = [
            {"recording": detections.name(row), **detections.event(row)._asdict()}
            for row in rows[part].tolist()
        ]
        return {"waiting": len(rows), "items": items, "revision": session.revision}


def recordings(session: Session, containing: str) -> dict[str, Any]:
    """The first `names` that hold some text, and their `total`."""
    names = [name for name in session.archive.names if containing.casefold() in name.casefold()]
    return {"total": len(names), "names": names[:_MOST_RECORDINGS]}


def _by_lane(verdicts: Sequence[Verdict]) -> Iterator[tuple[str, Verdict]]:
    """Each verdict with the name of its lane. Checks of one stretch for many classes are one."""
    groups = collections.defaultdict(list)
    for row in verdicts:
        groups[row._replace(event_label="") if row.verdict == CHECKED else row].append(row)
    for joint, rows in groups.items():
        if len(rows) > _MOST_CHECKS:
            yield f"{len(rows)} classes", joint
        else:
            yield from ((row.event_label, row) for row in rows)


def marks(session: Session, recording: str, start: float, end: float) -> list[dict[str, Any]]:
    """What is known of a stretch: waiting detections, earlier labels, and then verdicts."""

    def mark(kind: str, event: Event) -> dict[str, Any]:
        return {"kind": kind, **event._asdict()}

    with session.lock:
        queues = session.queues(CONFIDENT)
        rows = queues.detections.between(recording, start, end)
        earlier = session.inputs.earlier.get(recording, Annotation()).likely_events
        found = [
            *(mark("detection", queues.detections.event(r)) for r in rows[~queues.answered[rows]]),
            *(mark("labelled", event) for event in earlier),
            *(
                mark(row.verdict, Event(row.onset, row.offset, label)) | {"row": row}
                for label, row in _by_lane(session.table.of(recording))
            ),
        ]
    return [item for item in found if item["onset"] < end and item["offset"] > start]
