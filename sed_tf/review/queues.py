"""The queues over one set of detections, and which of them still lack a verdict."""

import collections
from collections.abc import Callable, Iterable, Mapping

import numpy as np

from sed_tf import spans
from sed_tf.events import Timeline
from sed_tf.labels.annotation import Annotation
from sed_tf.review import orders
from sed_tf.review.detections import Detections
from sed_tf.review.orders import Rows
from sed_tf.review.verdicts import Verdict, VerdictTable, is_settled

CONFIDENT, USEFUL, SAMPLE, SIMILAR = "confident", "useful", "sample", "similar"


class Queues:
    """A detection leaves every queue once the verdicts or the user's earlier labels settle it.

    `earlier` holds those labels, by recording.
    """

    def __init__(
        self, detections: Detections, table: VerdictTable, earlier: Mapping[str, Annotation]
    ) -> None:
        self.detections, self._table = detections, table
        self.labelled = np.zeros(len(detections), bool)
        for name, annotation in earlier.items():
            self._mark_labelled(name, annotation)
        self.answered = self.labelled.copy()
        self.update(table.all())
        self._orders: dict[tuple[str, str | None], Rows] = {}

    def _mark_labelled(self, name: str, annotation: Annotation) -> None:
        known: dict[str, Callable[[float, float], Iterable[spans.Span]]] = {}
        for row in self.detections.between(name, 0, np.inf).tolist():
            onset, offset, label, _ = self.detections.event(row)
            if label not in known:
                known[label] = Timeline(annotation.known(label))
            inside = spans.intersection([(onset, offset)], known[label](onset, offset))
            self.labelled[row] = 2 * spans.seconds(inside) >= offset - onset

    def update(self, changed: Iterable[Verdict]) -> None:
        """Look again at the detections that added or removed verdicts touch."""
        touched = collections.defaultdict(set)
        for verdict in changed:
            touched[verdict.filename].update(self.detections.between(*verdict[:3]).tolist())
        for name, rows in touched.items():
            for row in rows:
                settled = is_settled(self._table.of(name), self.detections.event(row))
                self.answered[row] = settled or self.labelled[row]

    def order(self, queue: str, label: str | None) -> Rows:
        """All the rows of a queue, for one class or for all. The order stays as verdicts come."""
        if (queue, label) not in self._orders:
            rows = self.detections.of_class(label)
            if queue == USEFUL:
                rows = orders.most_useful(self.detections, rows, self.answered)
            elif queue == SAMPLE:
                rows = orders.across_confidences(self.detections, rows[~self.labelled[rows]])
            else:
                rows = orders.most_confident(self.detections, rows)
            self._orders[queue, label] = rows
        return self._orders[queue, label]

    def waiting(self, queue: str, label: str | None) -> Rows:
        """The rows of a queue that have no verdict."""
        rows = self.order(queue, label)
        return rows[~self.answered[rows]]

    def waiting_by_class(self) -> dict[str, int]:
        classes = self.detections.classes
        counts = np.bincount(self.detections.label[~self.answered], minlength=len(classes))
        return dict(zip(classes, counts.tolist(), strict=True))
