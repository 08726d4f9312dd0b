"""Detection over many files: resumable, with failures set aside, and never over a user's work."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from sed_tf import audio, storage
from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.inference.detector import ENGINES, Detector, gpu_present
from sed_tf.labels.formats import writers
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.parallel import workers
from sed_tf.settings import Settings, setting
from sed_tf.storage import folders

log = logging.getLogger(__name__)
_PER_RECORDING = ("audacity", "raven")
_GPU_WORTH_BYTES = 2 << 30  # Less audio is done on the CPU before TensorFlow has started.


@dataclasses.dataclass(frozen=True)
class DetectOptions(Settings):
    format: str | None = setting(
        None,
        "By default, as --out ends. With audacity and raven, --out is a folder.",
        choices=writers.FORMATS,
    )
    probabilities: str | None = setting(
        None, "A folder for frame probabilities, as tables that sed_scores_eval reads."
    )
    engine: str = setting(
        "auto", "auto is Keras for hours of audio beside a GPU.", choices=("auto", *ENGINES)
    )
    allow_low_rate: bool = setting(False, "Accept audio that lacks a band the model relies on.")
    workers: int | None = setting(None, "Recordings at a time, if not one a core.", low=1)


def find_inputs(inputs: Sequence[str | Path]) -> dict[str, Path]:
    """Recordings by their path from the folder given, or from here if those names would clash."""
    found: dict[Path, str] = {}
    for given in map(storage.as_path, inputs):
        if not given.exists():
            raise SedError(f"{given}: no such file or folder; check the path")
        named = audio.find_audio(given) if given.is_dir() else {given.name: given}
        found |= {path: name for name, path in named.items() if path not in found}
    if not found:
        raise SedError("no audio was given; name files or folders after the flags")
    clash = len(set(found.values())) < len(found)
    return {str(path) if clash else name: path for path, name in found.items()}


def _inside(folder: Path, name: str) -> Path:
    """A place under the folder, even for a name with a root, a drive, a scheme or `..`."""
    parts = re.sub(r"^\w+:[/\\]+", "", name).replace(os.sep, "/").split("/")
    return folder.joinpath(*("__" if part == ".." else part for part in parts if part))


class _Outputs:
    """Replaces only files that an earlier run wrote and that nobody has changed since."""

    def __init__(self, journal: folders.Journal, root: Path) -> None:
        self._journal, self._root = journal, root

    def _key(self, path: Path) -> str:
        return f"output {path.relative_to(self._root)}"

    def check(self, path: Path) -> list[str]:
        if not path.exists() or path.is_file() and not path.stat().st_size:
            return []
        ours = self._journal.get(self._key(path)) or []
        if path.is_dir() or (present := folders.file_digest(path)) not in ours:
            raise SedError(
                f"{path}: exists, and is not as this command left it; move it, or change --out"
            )
        return [present]

    def writing(self, path: Path) -> contextlib.AbstractContextManager[IO[Any]]:
        def approve(partial: Path) -> None:
            self._journal[self._key(path)] = [*self.check(path), folders.file_digest(partial)]

        path.parent.mkdir(parents=True, exist_ok=True)
        return folders.replacing(path, approve=approve)


class _Job:
    """What is done to each recording."""

    def __init__(self, detector: Detector, paths: dict[str, Path], scores: str | None) -> None:
        self.detector, self.paths = detector, paths
        self.folder = storage.as_path(scores) if scores else None
        # sed_scores_eval names a table by its recording's stem.
        self._stems = collections.Counter(name.rpartition(".")[0] for name in paths if scores)
        model = detector.model
        self._settings = folders.digest(model.checksums, [vars(r) for r in detector.rules], scores)

    def _table(self, folder: Path, name: str) -> Path:
        stem = name.rpartition(".")[0]
        return _inside(folder, f"{stem if stem and self._stems[stem] == 1 else name}.tsv")

    def key(self, name: str) -> str:
        with contextlib.suppress(OSError):  # The work itself will say what is wrong.
            return folders.digest(self._settings, folders.stamp(self.paths[name]))
        return ""

    def is_done(self, name: str, journal: folders.Journal) -> bool:
        entry = journal.get(name)
        written = not self.folder or self._table(self.folder, name).exists()
        return bool(entry) and entry[0] == self.key(name) and written

    def __call__(self, name: str) -> tuple[str, list[Event]]:
        key, detector = self.key(name), self.detector
        if not self.folder:
            return key, detector.detect(self.paths[name])
        from sed_tf.metrics import SedScoresWriter

        table = self._table(self.folder, name)
        table.parent.mkdir(parents=True, exist_ok=True)
        with folders.replacing(table) as file:
            writer = SedScoresWriter(file, detector.classes, detector.hop_seconds)
            return key, detector.analyze(self.paths[name], on_probabilities=writer.write).events


def _detector(
    model: Model, overrides: Overrides, options: DetectOptions, paths: dict[str, Path]
) -> Detector:
    engine = options.engine
    if engine == "auto":
        sizes = itertools.accumulate(p.stat().st_size for p in paths.values() if p.exists())
        engine = (
            "keras" if any(size > _GPU_WORTH_BYTES for size in sizes) and gpu_present() else "onnx"
        )
    threads = max(workers.cores() // min(options.workers or workers.cores(), len(paths)), 1)
    return Detector(model, overrides, engine, options.allow_low_rate, threads)


def detect_files(
    model: str | Path,
    inputs: str | Path | Sequence[str | Path],
    out: str | Path | None = None,
    options: DetectOptions = DetectOptions(),
    overrides: Overrides = Overrides(),
    beam_args: Sequence[str] = (),
) -> None:
    """Write the events in files and folders to `out`, or to standard output.

    Files that fail raise an error once the rest are written. `beam_args`, such as
    `["--runner=DirectRunner"]`, move the work to Apache Beam.
    """
    loaded, paths = (
        Model.load(model),
        find_inputs([inputs] if isinstance(inputs, str | Path) else inputs),
    )
    if beam_args:
        options = options.replace(
            workers=workers.cores(), engine=options.engine.replace("auto", "onnx")
        )
    job = _Job(_detector(loaded, overrides, options, paths), paths, options.probabilities)
    failures: dict[str, str] = {}
    with folders.claim(job.folder, "probabilities") if job.folder else contextlib.nullcontext():
        if out is not None and str(out) not in ("-", "/dev/stdout"):
            _to_files(job, storage.as_path(out), options, failures, beam_args)
        elif options.format in _PER_RECORDING or beam_args:
            raise SedError("this --format or --runner cannot write to standard output; give --out")
        else:
            results = workers.each(
                job, paths, failures, options.workers, "detecting", may_fork=True
            )
            writers.write_table(
                sys.stdout, ((n, r[1]) for n, r in results), options.format or "tsv"
            )
    workers.raise_failures(failures, len(paths))


def _to_files(
    job: _Job, out: Path, options: DetectOptions, failures: dict[str, str], beam_args: Sequence[str]
) -> None:
    form, max_hz = options.format or writers.format_for(out), job.detector.model.front_end.max_hz
    if form in _PER_RECORDING:
        if out.is_file():
            raise SedError(f"{out}: is a file; --format={form} needs --out to be a folder")
        root, state = out, f".sed-tf-{form}"
    else:
        root, state = out.parent, f".{out.name}.sed-tf"
    root.mkdir(parents=True, exist_ok=True)
    with (
        folders.locked(root / f"{state}.lock", out),
        folders.journal(root / f"{state}.journal") as journal,
    ):
        outputs = _Outputs(journal, root)
        if form not in _PER_RECORDING:
            outputs.check(out)
        stale = [name for name in job.paths if not job.is_done(name, journal)]
        if len(stale) < len(job.paths):
            log.info("%d recordings are already done.", len(job.paths) - len(stale))
        results = workers.each(
            job, stale, failures, options.workers, "detecting", beam_args, may_fork=True
        )
        with contextlib.closing(results):
            for name, result in results:
                journal[name] = result
        done = [name for name in job.paths if name not in failures]
        table = ((name, [Event(*row) for row in journal[name][1]]) for name in done)
        if form in _PER_RECORDING:
            for name, events in table:
                target = _inside(out, writers.detection_name(name, form))
                try:
                    with outputs.writing(target) as file:
                        writers.write_recording(file, events, form, max_hz)
                except SedError:
                    log.warning("warning: kept %s, which someone has changed", target)
        elif done:
            with outputs.writing(out) as file:
                writers.write_table(file, table, form)
