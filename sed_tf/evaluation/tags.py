"""Guessed times for tags, so that decoding rules can be chosen on tagged clips.

The threshold that best tells clips apart is set by each clip's one highest frame. It is too high
for times, and clips favour any smoothing that blurs them. So a tagged class is instead taken to be
active where it is near its own peak in the clip. Clips without the tag give true absences.
"""

import dataclasses
from collections.abc import Sequence

from sed_tf import spans
from sed_tf.events import Event
from sed_tf.metrics import Scored

_SHARE_OF_PEAK = 0.4


def with_guessed_events(item: Scored, classes: Sequence[str], hop_seconds: float) -> Scored:
    """The item with events in place of its tags. `classes` names its probabilities' columns."""
    if not item.tags or item.probabilities is None:
        return item
    reference, unknown = list(item.reference), dict(item.unknown)
    for name in sorted(item.tags.intersection(classes) - {e.label for e in item.reference}):
        track = item.probabilities[:, classes.index(name)]
        times = spans.runs(track >= _SHARE_OF_PEAK * track.max()) * hop_seconds
        guessed = spans.intersection(times.tolist(), item.unknown_time(name))
        reference += [Event(onset, offset, name) for onset, offset in guessed]
        unknown[name] = []
    return dataclasses.replace(
        item, reference=reference, unknown=unknown, untimed=None, tags=frozenset()
    )
