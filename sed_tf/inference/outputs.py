"""Where `detect` writes: one table, a file for each recording, or a folder of probabilities.

Each has a hidden journal, and replaces only files that it wrote and that nobody has changed since.
"""

import collections
import contextlib
import logging
import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from sed_tf import audio, storage
from sed_tf.errors import StorageError
from sed_tf.inference.clock_times import ClockTimes
from sed_tf.inference.contents import Contents, Searched
from sed_tf.inference.inputs import Input
from sed_tf.inference.ledger import OUTPUT, Ledger, Result
from sed_tf.labels.formats import writers
from sed_tf.models.model import Model
from sed_tf.storage.files import PARTIAL

log = logging.getLogger(__name__)
PER_RECORDING = ("audacity", "raven")


class Run(NamedTuple):
    """What an output needs to know of the run that writes it.

    Attributes:
        settings: As in `Result`.
        classes: Those that were sought.
    """

    settings: str
    classes: list[str]
    model: Model
    clock_times: ClockTimes | None

    def top_hz(self, result: Result) -> float:
        """The top of a recording's boxes. Raven refuses any above its Nyquist frequency."""
        return min(self.model.front_end.max_hz, result.sample_rate / 2)

    def clock(self, name: str, result: Result) -> writers.ClockText | None:
        return self.clock_times.text(name, result) if self.clock_times else None

    def contents(self, results: Mapping[str, Result], file_column: str = "") -> Contents:
        """The list of those results that come from this run's settings."""
        searched = {}
        for name, result in results.items():
            if result.settings != self.settings:
                continue
            start = self.clock_times.start(name, result) if self.clock_times else None
            searched[name] = Searched(
                file=result.file,
                folder=result.folder,
                channel=result.channel,
                stamp=result.stamp,
                seconds=result.seconds,
                has_events=bool(result.events),
                noted_start=result.noted_start,
                time_expansion=result.time_expansion,
                clock_start=start.isoformat() if start else "",
                pauses=result.pauses,
                site=result.site,
            )
        return Contents(self.classes, searched, file_column)


def _parts(name: str) -> list[str]:
    """A name's folders and file, without any root, drive, scheme or `..`."""
    parts = re.sub(r"^\w+:[/\\]+", "", name).replace(os.sep, "/").split("/")
    return ["__" if part == ".." else part for part in parts if part]


def _rename(old: Path, new: Path) -> None:
    new.parent.mkdir(parents=True, exist_ok=True)
    (old.rename if storage.is_remote(old) else old.replace)(new)


@contextlib.contextmanager
def _journal(root: Path, stem: str, out: Path) -> Iterator[storage.Journal]:
    root.mkdir(parents=True, exist_ok=True)
    with (
        storage.locked(root / f"{stem}.lock", out),
        storage.journal(root / f"{stem}.journal") as journal,
    ):
        yield journal


class _OwnFiles:
    """Knows the files that were written under `root` by their hashes."""

    def __init__(self, journal: storage.Journal, root: Path) -> None:
        self._journal, self._root = journal, root

    def _key(self, path: Path) -> str:
        return f"{OUTPUT}{path.relative_to(self._root)}"

    def check(self, path: Path) -> list[str]:
        """Raise StorageError if the file is someone's work. Returns its hash, if it has one."""
        if not path.exists() or path.is_file() and not path.stat().st_size:
            return []
        ours = self._journal.get(self._key(path)) or []
        if path.is_dir() or (present := storage.file_digest(path)) not in ours:
            raise StorageError(
                f"{path}: exists, and is not as this command left it; move it, or change --out"
            )
        return [present]

    def move(self, old: Path, new: Path) -> None:
        """Rename a file, whoever last changed it, unless another has the new name."""
        if not new.exists():
            self._journal[self._key(new)] = self._journal.get(self._key(old)) or []
            _rename(old, new)

    def writing(self, path: Path) -> contextlib.AbstractContextManager[IO[Any]]:
        def approve(partial: Path) -> None:
            self._journal[self._key(path)] = [*self.check(path), storage.file_digest(partial)]

        path.parent.mkdir(parents=True, exist_ok=True)
        return storage.replacing(path, approve=approve)


class Output:
    """An output that is open for one run."""

    ledger: Ledger

    def has(self, item: Input, key: str) -> bool:
        """Whether the recording's result with this key is already here."""
        result = self.ledger.result(self.ledger.names[item.source])
        return result is not None and result.key == key

    def earlier_samples(self, item: Input) -> int:
        """The length of the recording that has this one's name, or 0."""
        result = self.ledger.result(self.ledger.names[item.source])
        return result.samples if result else 0

    def add(self, item: Input, result: Result) -> None:
        """Keep a recording's result, so that it outlives a kill."""
        self.ledger.add(item, result)

    def finish(self, run: Run) -> None:
        """Write what has not been written yet."""


class Table(Output):
    """One table, with the rows of this run and of earlier ones."""

    def __init__(
        self, stack: contextlib.ExitStack, out: Path, form: str, inputs: Sequence[Input]
    ) -> None:
        journal = stack.enter_context(_journal(out.parent, f".{out.name}.sed-tf", out))
        self._out, self._form, self._files = out, form, _OwnFiles(journal, out.parent)
        written = bool(self._files.check(out))
        self.ledger = Ledger(journal, inputs, lambda name: written, lambda old, new: None)

    def check_settings(self, settings: str) -> None:
        """Refuse to set these results beside those of another model or other settings."""
        results, others = self.ledger.results(), self.ledger.others()
        # Once a run has stopped part way, only some differ. Those set aside cannot be done again.
        if any(result.settings == settings for result in results.values()):
            others = [n for n in others if results[n].source and results[n].settings != settings]
        if others:
            raise StorageError(
                f"{self._out}: holds {len(others)} other recordings, such as {others[0]}, from "
                "another model or other settings; give those too, or change --out"
            )

    def finish(self, run: Run) -> None:
        if not (results := self.ledger.results()):
            return
        with self._files.writing(self._out) as file:
            self._write(file, results, run)
        file_column = writers.RAVEN_NAME_COLUMN if self._form == "raven" else ""
        run.contents(results, file_column).write(self._out)
        if others := self.ledger.others():
            log.info("%s also keeps %d recordings from earlier runs.", self._out, len(others))

    def _write(self, file: IO[str], results: Mapping[str, Result], run: Run) -> None:
        events, times = self.ledger.events, run.clock_times
        if self._form != "raven":
            clocks = (lambda name: times.text(name, results[name])) if times else None
            writers.write_table(file, ((n, events(n)) for n in results), self._form, clocks=clocks)
            return
        if len(rates := {result.sample_rate for result in results.values()}) > 1:
            log.warning(
                "warning: the recordings have %d sample rates, and Raven opens files together only "
                "if they share one; give --out a folder for a table apiece",
                len(rates),
            )
        sounds = (
            writers.Sound(
                name=name,
                path=result.file or name,
                channel=result.channel or 1,
                seconds=result.seconds,
                max_hz=run.top_hz(result),
                events=events(name),
                clock=run.clock(name, result),
            )
            for name, result in results.items()
        )
        writers.write_raven_table(file, sounds, run.model.class_hz, bool(times))


class RecordingFiles(Output):
    """A folder with an Audacity or Raven file for each recording."""

    def __init__(
        self, stack: contextlib.ExitStack, out: Path, form: str, inputs: Sequence[Input]
    ) -> None:
        if out.is_file() and not out.is_dir():
            or_table = ", or to end in .txt" if form == "raven" else ""
            raise StorageError(
                f"{out}: is a file; --format={form} needs --out to be a folder{or_table}"
            )
        journal = stack.enter_context(_journal(out, f".sed-tf-{form}", out))
        self._out, self._form = out, form
        self._files = _OwnFiles(journal, out)
        self.ledger = Ledger(
            journal,
            inputs,
            lambda name: self._path(name).exists(),
            lambda old, new: self._files.move(self._path(old), self._path(new)),
        )

    def _path(self, name: str) -> Path:
        return self._out.joinpath(*_parts(writers.detection_name(name, self._form)))

    def finish(self, run: Run) -> None:
        for source, name in self.ledger.names.items():
            if not (result := self.ledger.result(name)) or result.source != source:
                continue
            events, clock = self.ledger.events(name), run.clock(name, result)
            bands, channel = run.model.class_hz, result.channel or 1
            try:
                with self._files.writing(self._path(name)) as file:
                    writers.write_recording(
                        file, events, self._form, run.top_hz(result), bands, channel, clock
                    )
            except StorageError:
                log.warning("warning: kept %s, which someone has changed", self._path(name))
        run.contents(self.ledger.results()).write(self._out)


def staged_table(folder: Path, item: Input) -> Path:
    """Where a worker writes a recording's probabilities, before the ledger has named them."""
    return folder / f".{storage.digest(item.source)}{PARTIAL}"


def _table_name(name: str, with_extension: bool) -> str:
    file = audio.file_name(name)
    stem = file if with_extension else posixpath.splitext(file)[0]
    return "__".join(_parts(stem)) + name.removeprefix(file) + ".tsv"


class ProbabilityTables(Output):
    """A folder for sed_scores_eval, which refuses all but tables. The journal lies beside it."""

    def __init__(self, stack: contextlib.ExitStack, folder: Path, inputs: Sequence[Input]) -> None:
        self._folder, whole = folder, folder if storage.is_remote(folder) else folder.resolve()
        if folder.is_file() and not folder.is_dir():
            raise StorageError(f"{folder}: is a file; give --probabilities a new or empty folder")
        journal = stack.enter_context(_journal(whole.parent, f".{whole.name}.sed-tf", folder))
        folder.mkdir(parents=True, exist_ok=True)
        stack.callback(self._clear_staged)
        foreign = [n for n in storage.names_in(folder) if n[0] != "." and n not in journal]
        if foreign:
            raise StorageError(
                f"{folder}: holds other files, such as {max(foreign)}; "
                "give --probabilities a new or empty folder"
            )
        self._inputs = self._renamed(inputs)
        self.ledger = Ledger(
            journal,
            list(self._inputs.values()),
            lambda name: self._path(name).exists(),
            lambda old, new: _rename(self._path(old), self._path(new)),
        )

    @staticmethod
    def _renamed(inputs: Sequence[Input]) -> dict[str, Input]:
        """sed_scores_eval takes a table's name for its recording's, without the extension."""
        stems = collections.Counter(_table_name(item.source, False) for item in inputs)
        renamed = {}
        for item in inputs:
            extension = stems[_table_name(item.source, False)] > 1
            names = (posixpath.basename(item.names[0]), *item.names)
            renamed[item.source] = item._replace(
                names=tuple(_table_name(name, extension) for name in names)
            )
        return renamed

    def _path(self, name: str) -> Path:
        return self._folder / name

    def _clear_staged(self) -> None:
        for name in storage.names_in(self._folder):
            if name.endswith(PARTIAL):
                (self._folder / name).unlink()

    def has(self, item: Input, key: str) -> bool:
        return super().has(item, key) and self._path(self.ledger.names[item.source]).exists()

    def add(self, item: Input, result: Result) -> None:
        name = self.ledger.add(self._inputs[item.source], result._replace(events=result.events[:1]))
        _rename(staged_table(self._folder, item), self._path(name))
