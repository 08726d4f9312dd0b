"""sed_scores_eval's tables: one a recording, with `onset`, `offset` and a column for each class."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from sed_tf import spans
from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.metrics.tables import Array

_TIMES = ["onset", "offset"]
_NOT_CLASSES = {"event_label", "label", "class", "filename", "confidence"}
_TOLERANCE_SECONDS = 1e-3


class SedScores(NamedTuple):
    """One recording's table."""

    classes: list[str]
    edges: Array  # [frames + 1], in seconds
    values: Array  # [frames, classes]

    def events(self, threshold: float) -> list[Event]:
        """The stretches in which each class is at or above a threshold."""
        rows = np.stack([self.edges[:-1], self.edges[1:]], axis=1)
        return sorted(
            Event(onset, offset, name)
            for name, active in zip(self.classes, (self.values >= threshold).T, strict=True)
            for onset, offset in spans.union(rows[active].tolist())
        )

    def between(self, start: float, end: float) -> "SedScores":
        """The part between two times, counted from the first. Past the last row, all is 0."""
        first = int(np.searchsorted(self.edges, start, "right")) - 1
        stop = min(int(np.searchsorted(self.edges, end)), len(self.values))
        if first >= stop:
            return self._replace(edges=np.zeros(2), values=np.zeros((1, len(self.classes))))
        edges = np.clip(self.edges[first : stop + 1], start, end) - start
        return self._replace(edges=edges, values=self.values[first:stop])


class SedScoresWriter:
    """Writes a recording's probabilities as a table that sed_scores_eval reads."""

    def __init__(self, file: IO[str], classes: Sequence[str], hop_seconds: float) -> None:
        self._file, self._hop_seconds, self._frames = file, hop_seconds, 0
        # Nine digits bring every float32 back unchanged, so no ties are made.
        self._formats = ["%.6f"] * 2 + ["%.9g"] * len(classes)
        csv.writer(file, delimiter="\t", lineterminator="\n").writerow([*_TIMES, *classes])

    def write(self, block: Array) -> None:
        """Add the next probabilities [frames, classes]."""
        edges = np.arange(self._frames, self._frames + len(block) + 1) * self._hop_seconds
        np.savetxt(self._file, np.column_stack([edges[:-1], edges[1:], block]), self._formats, "\t")
        self._frames += len(block)


def writing_sed_scores(
    file: IO[str], blocks: Iterable[Array], classes: Sequence[str], hop_seconds: float
) -> Iterator[Array]:
    """Yield a recording's blocks of probabilities [frames, classes], writing each to `file`."""
    writer = SedScoresWriter(file, classes, hop_seconds)
    for block in blocks:
        writer.write(block)
        yield block


def common_hop(tables: Iterable[SedScores]) -> float | None:
    """The length of the longest table's rows, if they are all alike but for the last."""
    edges = max((table.edges[:-1] for table in tables), key=len, default=np.zeros(0))
    if len(edges) < 2 or np.ptp(np.diff(edges)) > 1e-5 or not 1e-4 <= edges[1] <= 1:
        return None
    return float(edges[-1] / (len(edges) - 1))


def find_tables(folder: Path) -> dict[str, Path]:
    """The tables under a folder, by the name of their recording. Hidden files are passed over."""
    paths = {path.relative_to(folder): path for path in sorted(folder.rglob("*.[tT][sS][vV]"))}
    return {
        relative.with_suffix("").as_posix(): path
        for relative, path in paths.items()
        if not any(part.startswith(".") for part in relative.parts)
    }


def holds_tables(folder: Path) -> bool:
    """Whether a folder holds these tables, and not tables of events."""
    first = next(iter(find_tables(folder).values()), None) if folder.is_dir() else None
    if first is None:
        return False
    try:
        return not _NOT_CLASSES & {name.lower() for name in read_table(first).classes}
    except LabelError:
        return False


def read_table(path: Path) -> SedScores:
    """Read one table. Its rows may differ in length, but must follow each other from 0."""
    try:
        header, *lines = path.read_text("utf-8-sig").splitlines() or [""]
        names = [name.strip() for name in next(csv.reader([header], delimiter="\t"), [])]
        if [name.lower() for name in names[:2]] != _TIMES or len(set(names)) < max(len(names), 3):
            raise ValueError("the first line is not onset, offset and the classes, between tabs")
        lines = [line for line in lines if line.strip()]
        rows = np.empty((0, len(names)))
        if lines:
            rows = np.loadtxt(lines, delimiter="\t", comments=None, quotechar='"', ndmin=2)
        if rows.shape[1] != len(names) or not np.isfinite(rows).all():
            raise ValueError("not every row has a finite number under each heading")
    except ValueError as error:
        raise LabelError(f"{path}: {error}; give a UTF-8 table as sed_scores_eval writes") from None
    edges = np.r_[0, rows[:, 1]]
    astray = (np.abs(rows[:, 0] - edges[:-1]) > _TOLERANCE_SECONDS) | (np.diff(edges) < 0)
    if astray.any():
        row = int(astray.argmax())
        raise LabelError(
            f"{path}: row {row + 1} runs from {rows[row, 0]:g} to {rows[row, 1]:g} s, and does not "
            f"go on from {edges[row]:g} s; give rows that follow each other from 0"
        )
    return SedScores(names[2:], edges, rows[:, 2:].astype(np.float32))
