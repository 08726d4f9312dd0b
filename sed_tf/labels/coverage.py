"""How labels lie in their recording: past its end, on top of each other, or crowded together."""

import math
import operator
from collections import Counter
from collections.abc import Iterable, Sequence

from sed_tf.errors import LabelError
from sed_tf.events import Event, join_overlaps
from sed_tf.labels.annotation import Stretch
from sed_tf.labels.packed import PackedEvents
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Entry

LONG_SECONDS = 600
MANY_EVENTS = 10
CROWD_SHARE = 0.2  # Of the recording.
_ORDER = operator.itemgetter(0, 1, 2)


def check_end(entry: Entry, name: str, seconds: float, overshoot: float) -> None:
    """Refuse a label that ends more than `overshoot` seconds after its recording."""
    if entry.end <= seconds + overshoot:
        return
    if entry.end < 2 * seconds + overshoot:
        remedy = "if they do, clip such labels with a larger --max_overshoot"
    else:
        remedy = (
            "if they do, the times are not seconds from its start: for milliseconds give "
            "--time_unit=ms, and for sample counts --time_unit=samples; correct times that count "
            "from the start of a longer recording"
        )
    raise LabelError(
        f"{entry.where}: a label ends at {entry.end:g} s but {name} lasts {seconds:g} s; "
        f"check that the two belong together; {remedy}"
    )


def fit_stretches(stretches: Iterable[Stretch], seconds: float) -> list[Stretch]:
    """Stretches cut off at the end of their recording, in order."""
    begun = (s for s in stretches if s.onset < seconds)
    kept = {s if s.offset <= seconds else s._replace(offset=seconds) for s in begun}
    return sorted(kept, key=lambda s: (s.onset, s.offset, s.label or ""))


def fit_events(events: PackedEvents, name: str, seconds: float, reading: Reading) -> PackedEvents:
    """Events cut off at the end of their recording, in order. Only labels' overlaps are joined."""
    fitted = PackedEvents()
    for batch in events.batches():
        kept = _clipped(batch, name, seconds, reading)
        for event in sorted(kept, key=_ORDER) if reading.detections else _joined(kept, reading):
            fitted.append(event)
    return fitted


def _clipped(batch: list[Event], name: str, seconds: float, reading: Reading) -> list[Event]:
    events = []
    for event in batch:
        if event.offset <= seconds:
            events.append(event)
        elif event.onset < seconds:
            events.append(event._replace(offset=seconds))
            reading.count("Events clipped to their recording's end", f"{event.label} in {name}")
        else:
            what = "Events dropped, as they start after their recording's end"
            reading.count(what, f"{event.label} in {name}")
    return events


def _joined(events: list[Event], reading: Reading) -> list[Event]:
    """Certain events of one class are joined. Soft ones stay apart, each with its probability."""
    soft = [event for event in events if event.confidence is not None]
    certain = [event for event in events if event.confidence is None] if soft else events
    joined = join_overlaps(certain)
    if len(joined) < len(certain):
        lost = Counter(e.label for e in certain) - Counter(e.label for e in joined)
        for label, number in lost.items():
            reading.count(
                "Events joined to another of their class that they overlap", label, number
            )
    return sorted(joined + soft, key=_ORDER) if soft else joined


def check_crowding(entries: Sequence[Entry], name: str, seconds: float) -> None:
    """Refuse a long recording that seems to have been labelled only in part."""
    if not LONG_SECONDS <= seconds < math.inf:
        return
    ordered = sorted({event[:2] for entry in entries for event in entry.events})
    if len(ordered) < MANY_EVENTS:
        return
    strays = len(ordered) // 20  # At each end: a few notes elsewhere do not make a labelled night.
    crowd = ordered[strays : len(ordered) - strays]
    start, end = crowd[0][0], max(offset for _, offset in crowd)
    if end - start <= CROWD_SHARE * seconds:
        raise LabelError(
            f"{entries[0].where}: {len(crowd)} of the {len(ordered)} labels of {name} lie between "
            f"{start:.0f} and {end:.0f} s of its {seconds:.0f} s; list what was labelled with "
            "--spans=FILE (filename, onset, offset), or give --fully_labelled if the rest holds "
            "no events"
        )
