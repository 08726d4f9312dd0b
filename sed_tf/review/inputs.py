"""Reading what a review starts from: the user's splits, earlier labels and table of detections."""

import dataclasses
import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from sed_tf import storage
from sed_tf.errors import DataError
from sed_tf.events import EventTable
from sed_tf.labels import LabelOptions, read_detections, read_labels
from sed_tf.labels.annotation import Annotation
from sed_tf.labels.names import NameIndex
from sed_tf.labels.splits import Assignment, read_splits
from sed_tf.review.archive import Archive
from sed_tf.review.options import ReviewOptions
from sed_tf.settings import refuse_unused

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Inputs:
    """The mappings are by recording. `notes` tell the user what was left out."""

    archive: Archive
    splits: dict[str, Assignment]
    earlier: dict[str, Annotation]
    detections: EventTable | None
    notes: list[str]

    @functools.cached_property
    def labelled(self) -> dict[str, Annotation]:
        """The earlier labels of the recordings under review."""
        earlier = self.earlier.items()
        return {name: known for name, known in earlier if known.labelled and name in self.archive}


def read_inputs(audio: Path, options: ReviewOptions, label_options: LabelOptions) -> Inputs:
    """Find the recordings, and match the user's tables to them. No audio is opened."""
    if not (options.labels or options.detections or options.splits):
        refuse_unused(label_options, "has no effect without labels=FILE or detections=FILE")
    archive, notes = Archive(audio, options.channel), []
    index = NameIndex(archive.names)

    def matched(source: object, table: Mapping[str, T]) -> list[tuple[str, T]]:
        found = index.match(source, dict.fromkeys(table, str(source))) if table else {}
        if missing := sorted(table.keys() - found.keys()):
            notes.append(f"{source}: {len(missing)} names have no audio, such as {missing[0]}.")
        return [(found[written], table[written]) for written in found]

    splits: dict[str, Assignment] = {}
    if options.splits:
        splits = read_splits(storage.as_path(options.splits), archive.names, label_options)
    earlier: dict[str, Annotation] = {}
    if options.labels:
        labels = read_labels(list(options.labels), label_options)
        earlier = dict(matched(", ".join(options.labels), labels.annotations))
    detections: EventTable | None = None
    if options.detections:
        how = LabelOptions() if options.labels else label_options
        table, detections = read_detections(options.detections, how), {}
        for name, events in matched(options.detections, table):
            detections.setdefault(name, []).extend(events)

    held_out = {name for name, row in splits.items() if row.split in ("val", "test")}
    # One verdict would take such a group into training.
    groups = {splits[name].group for name in held_out} - {""}
    held_out |= {name for name, row in splits.items() if row.group in groups and not row.split}
    left_out = {
        "they are validation or test audio": held_out,
        # The table of verdicts could not name them.
        "their names are not UTF-8": {name for name in archive.names if not _is_utf8(name)},
    }
    for reason, names in left_out.items():
        if names:
            notes.append(f"{len(names)} recordings are not shown, as {reason}.")
            log.info("%s", notes[-1])
            archive.leave_out(names)
    if not archive.names:
        raise DataError(f"{audio}: there is nothing to review. {notes[-1]}")
    if detections:
        detections = {name: detections[name] for name in archive.names if name in detections}
    return Inputs(archive, splits, earlier, detections, notes)


def _is_utf8(name: str) -> bool:
    return name.encode(errors="replace").decode() == name
