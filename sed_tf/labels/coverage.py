"""How labels lie in their recording: past its end, in given spans, or crowded together."""

from collections.abc import Mapping
from pathlib import Path

from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels.formats.columns import OFFSETS, ONSETS
from sed_tf.labels.names import NameIndex
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.tables import FILE_HEADINGS, read_table
from sed_tf.labels.times import check_decimal_marks, parse_seconds
from sed_tf.spans import Span

LONG_SECONDS = 600
MANY_EVENTS = 10
CROWD_SHARE = 0.2  # Of the recording.


def check_end(end: float, where: str, name: str, seconds: float, options: LabelOptions) -> None:
    """Refuse a time well past the end of its recording."""
    if end > seconds + options.max_overshoot:
        in_ms = end > 10 * seconds and end / 1000 <= seconds + options.max_overshoot
        remedy = "if times are in milliseconds, give --time_unit=ms; otherwise " * in_ms
        raise SedError(
            f"{where}: a label ends at {end:g} s but {name} lasts {seconds:g} s; {remedy}"
            "check that the two belong together, or clip labels with a larger --max_overshoot"
        )


def clip(events: list[Event], seconds: float) -> list[Event]:
    """Events cut off at the end of the recording. A point at the very end stays."""
    return [
        e if e.offset <= seconds else e._replace(offset=seconds)
        for e in events
        if e.onset < seconds or e.offset == seconds
    ]


def check_crowding(events: list[Event], where: str, name: str, seconds: float) -> None:
    """Refuse a long recording that seems to have been labelled only in part."""
    if seconds < LONG_SECONDS or len(events) < MANY_EVENTS:
        return
    ordered = sorted({event[:2] for event in events})
    strays = len(ordered) // 20  # At each end: a few notes elsewhere do not make a labelled night.
    crowd = ordered[strays : len(ordered) - strays]
    start, end = crowd[0][0], max(offset for _, offset in crowd)
    if len(ordered) >= MANY_EVENTS and end - start <= CROWD_SHARE * seconds:
        raise SedError(
            f"{where}: {len(crowd)} of the {len(ordered)} labels of {name} lie between {start:.0f} "
            f"and {end:.0f} s of its {seconds:.0f} s; list what was labelled with --spans=FILE "
            "(filename, onset, offset), or give --fully_labelled if the rest holds no events"
        )


def read_spans(
    options: LabelOptions, index: NameIndex, durations: Mapping[str, float]
) -> dict[str, list[Span]]:
    """Labelled spans by recording, sorted and merged, and clipped where the duration is known.

    With no durations there is no audio to check names by, so a name that is new is kept.
    """
    if not options.spans:
        return {}
    path = Path(options.spans)
    rows = read_table(path, {"filename": FILE_HEADINGS, "onset": ONSETS, "offset": OFFSETS})
    check_decimal_marks(path, ((n, row[key]) for n, row in rows for key in ("onset", "offset")))
    written = {row["filename"]: f"{path}, line {n}" for n, row in rows}
    names = index.find_all(written)
    if names and not durations:
        names = {name: names.get(name, name) for name in written}
    index.report(path, [name for name in written if name not in names], bool(names))
    found = []
    for line, row in rows:
        where = f"{path}, line {line}"
        start, end = (parse_seconds(row[key], where) for key in ("onset", "offset"))
        if end <= start:
            raise SedError(f"{where}: the span does not end after it starts; correct it")
        if name := names.get(row["filename"]):
            seconds = durations.get(name, end)
            if start >= seconds or end > max(2 * seconds, seconds + options.max_overshoot):
                raise SedError(
                    f"{where}: the span ends at {end:g} s but {name} lasts {seconds:g} s; "
                    "give spans in seconds from the start of the recording"
                )
            found.append((name, start, min(end, seconds)))
    spans: dict[str, list[Span]] = {}
    for name, start, end in sorted(found):
        merged = spans.setdefault(name, [])
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return spans
