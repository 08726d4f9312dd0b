"""Finding which column of a table holds what, by its heading or by a flag."""

from collections.abc import Sequence
from typing import NamedTuple

from sed_tf.errors import LabelError
from sed_tf.labels import headings
from sed_tf.labels.cells import Table, cell
from sed_tf.labels.formats.writers import COLUMNS
from sed_tf.labels.headings import heading, keys
from sed_tf.labels.names import listed
from sed_tf.labels.options import LabelOptions
from sed_tf.labels.reading import Reading
from sed_tf.labels.text import NotLabels
from sed_tf.labels.times import number

# Columns that hold the class only when no likelier one is there.
_WEAKER_LABELS = (*headings.CLASS_LISTS, "sound", "type", "name", "text")
_CORRECTIONS = tuple(
    f"{kind} {what}"
    for kind in ("corrected", "correct", "true", "manual", "verified", "validated", "actual", "new")
    for what in ("label", "event label", "class", "species", "id")
)
_BIRDNET_NAMES = ("common name", "scientific name", "species code")


class Layout(NamedTuple):
    """Which column holds what. A table of tags has no `onset` or `second`.

    Attributes:
        second: The offset or, with `is_duration`, the duration.
        correction: The class that a reviewer gave in place of `label`.
        secondary: Further classes that the row holds.
        file_offset: The onset within the file, where `onset` runs on through several files.
        by_detector: The headings are those of a detector's output.
    """

    onset: int | None
    second: int | None
    label: int | None
    file: int | None = None
    folder: int | None = None
    context: int | None = None
    confidence: int | None = None
    correction: int | None = None
    secondary: int | None = None
    file_offset: int | None = None
    low_frequency: int | None = None
    high_frequency: int | None = None
    is_duration: bool = False
    by_detector: bool = False


def known_headings(options: LabelOptions) -> tuple[str, ...]:
    """Every heading that marks a row as the header of a label table."""
    named = (options.label_column, options.file_column, options.onset_column, options.offset_column)
    times = (*headings.ONSETS, *headings.OFFSETS, *headings.DURATIONS)
    usual = (*headings.FILES, *times, *headings.LABELS, *headings.CLASS_LISTS)
    return (*usual, *(name for name in named if not name.isdecimal()))


def chosen(table: Table, reading: Reading, flag: str) -> int | None:
    """The column that a flag names. A heading does not apply to a table that has none."""
    name = getattr(reading.options, flag)
    column: int | None
    if not name or not (table.header or name.isdecimal()):
        return None
    if name in table.header:
        column = table.header.index(name)
    elif name.isdecimal():
        column = int(name) - 1
        if table.top and not 0 <= column < (width := len(table.values)):
            raise LabelError(
                f"{table.source}: has no column {name}; give --{flag} from 1 to {width}"
            )
    else:
        column = table.column([name])
    if column is None and table.top:
        error = NotLabels if flag == "onset_column" else LabelError
        if flag not in ("verdict_column", "folder_column"):  # Only some of the tables may have it.
            raise error(f"{table.source}: has no column {name!r} for --{flag}; {table.describe()}")
    else:
        reading.use(flag)
    return column


def ignored(table: Table, reading: Reading) -> set[int]:
    """The columns that `ignore_columns` names."""
    names = reading.options.ignore_columns
    return {*table.columns(names), *(int(name) - 1 for name in names if name.isdecimal())}


def unused(table: Table, at: Layout, reading: Reading) -> list[int]:
    """The columns that the layout gives no meaning, and that the user has not set aside."""
    taken = {i for i in at if type(i) is int} | ignored(table, reading)
    width = max([len(table.header), *(len(row) for _, row in table.top)])
    return [i for i in range(width if table.header else len(table.values)) if i not in taken]


def _find(table: Table, reading: Reading, spellings: Sequence[str], flag: str = "") -> int | None:
    if flag and (column := chosen(table, reading, flag)) is not None:
        return column
    table.column(spellings)  # Refuses two columns with one heading.
    found = [i for i in table.columns(spellings) if i not in ignored(table, reading)]
    # Where a time is given twice, seconds are surer than samples.
    return min(
        found, key=lambda i: heading(table.header[i]).unit in ("samples", "frames"), default=None
    )


def _is_birdnet(table: Table) -> bool:
    return bool(table.columns(["confidence"])) and len(table.columns(_BIRDNET_NAMES)) > 1


def _label_column(table: Table, reading: Reading) -> int | None:
    """The column of classes. Several that could be it need a flag."""
    first = (headings.LABELS[0], *(_BIRDNET_NAMES if _is_birdnet(table) else ()))
    if (column := _find(table, reading, first, "label_column")) is not None:
        return column
    left_out = ignored(table, reading)
    found = [i for i in table.columns(headings.LABELS) if i not in left_out]
    found = found or [i for i in table.columns(_WEAKER_LABELS) if i not in left_out]
    if len(found) < 2:
        return next(iter(found), None)
    # Columns that are empty, or say the same, leave no doubt.
    filled = [i for i in found if any(table.values[i])]
    if any(table.differ(filled[0], other) for other in filled[1:]):
        raise LabelError(
            f"{table.source}: the classes may be in {listed(table.header[i] for i in filled)}; "
            "choose one with --label_column=NAME"
        )
    return (filled or found)[0]


def _times(table: Table, reading: Reading) -> tuple[int | None, int | None, bool]:
    """The columns of the two times, and whether the second is a duration."""
    onset = _find(table, reading, headings.ONSETS, "onset_column")
    second = _find(table, reading, headings.OFFSETS, "offset_column")
    duration = _find(table, reading, headings.DURATIONS)
    options = reading.options
    clock = onset is None or (heading(table.name(onset)).key == "time" and not options.onset_column)
    if clock and duration is not None and second in table.columns(["offset"]):
        onset = second  # An offset into the file, as Kaleidoscope writes it.
    elif clock and table.columns(["date"]):
        onset = None  # A time of day.
    if second is None or second == onset:
        second = duration
    if onset is None or second is None:
        return onset, second, False
    if second == duration or heading(table.name(second)).words & {"duration", "dur", "length"}:
        if options.second_time == "duration":
            reading.use("second_time")
        return onset, second, True
    return onset, second, reading.use("second_time") == "duration"


def layout(table: Table, reading: Reading) -> Layout:
    """Find the columns by their headings."""
    onset, second, is_duration = _times(table, reading)
    label = _label_column(table, reading)
    correction = _find(table, reading, _CORRECTIONS)
    own_columns = keys(COLUMNS) <= keys(table.header)
    at = Layout(
        onset,
        second,
        label,
        file=_find(table, reading, headings.FILES, "file_column"),
        folder=_find(table, reading, headings.FOLDERS, "folder_column"),
        context=_find(table, reading, headings.CONTEXTS, "context_column"),
        correction=None if correction == label else correction,
        secondary=_find(table, reading, ["secondary labels"]),
        low_frequency=_find(table, reading, headings.LOW_FREQUENCIES),
        high_frequency=_find(table, reading, headings.HIGH_FREQUENCIES),
        is_duration=is_duration,
        by_detector=own_columns or _is_birdnet(table) or bool(table.columns(["det prob"])),
    )
    at = at._replace(
        folder=None if at.folder == label else at.folder,
        context=None if at.context == label else at.context,
    )
    return at if onset is not None and second is not None else _without_times(table, at, reading)


def _without_times(table: Table, at: Layout, reading: Reading) -> Layout:
    """The layout of a table of tags. One that may have times under other headings is refused."""
    bare = at._replace(onset=None, second=None)
    # A clip's time of day or length is not an event's.
    found = [i for i in (at.onset, at.second) if i is not None]
    partial = any(heading(table.name(i)).key not in ("time", "duration", "length") for i in found)
    numeric = [
        i
        for i in unused(table, bare, reading)
        if not heading(table.name(i)).words & (headings.DESCRIPTIVE - {"time", "duration"})
        and cell(table.header, i)
        and any(number(text) not in (0, 1) for text in table.filled(i))
        and all(number(text) is not None for text in table.filled(i))
        and not heading(table.name(i)).words & {"confidence", "score", "probability"}
    ]
    repeats = at.file is not None and max(table.values[at.file].values(), default=0) > 1
    if at.file is None or partial or len(numeric) > 1 or (numeric and repeats):
        names = ",".join(table.name(i) for i in numeric or found)
        tags = "--file_column=NAME" if at.file is None else f"--ignore_columns={names!r}"
        raise NotLabels(
            f"{table.source}: has no column of {'start' if at.onset is None else 'end'} times; "
            f"{table.describe()}; name them with --onset_column and --offset_column; "
            f"if it tags whole clips, give {tags}"
        )
    return bare
