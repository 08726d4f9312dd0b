"""Detection over many files: resumable, with failures set aside, and never over earlier work."""

import collections
import contextlib
import dataclasses
import itertools
import logging
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sed_tf import audio, storage
from sed_tf.audio.frontend import Floats
from sed_tf.errors import SettingError
from sed_tf.inference import outputs
from sed_tf.inference.detector import ENGINES, Detector, gpu_present
from sed_tf.inference.inputs import Input, distinct_names, find_inputs
from sed_tf.inference.ledger import Result
from sed_tf.labels.formats import writers
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import DESCRIPTION, Model
from sed_tf.parallel import workers
from sed_tf.settings import Settings, setting

log = logging.getLogger(__name__)
Place = str | os.PathLike[str]
_GPU_WORTH_BYTES = 2 << 30  # Less audio is done on the CPU before TensorFlow has started.


@dataclasses.dataclass(frozen=True)
class DetectOptions(Settings):
    """How `detect_files` reads, runs and writes."""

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
    channel: str | int | None = setting(
        None, dataclasses.fields(audio.ChannelOptions)[0].metadata["help"]
    )


class _Sound(audio.SampleHash):
    """Also keeps the hash at each of some lengths, to tell a file that grew from a new one."""

    def __init__(self, lengths: Collection[int]) -> None:
        super().__init__()
        self._lengths, self.beginnings = sorted(lengths), list[str]()

    def add(self, block: Floats) -> None:
        while self._lengths and (count := self._lengths[0] - self.samples) <= len(block):
            super().add(block[:count])
            self.beginnings.append(self.hex)
            self._lengths, block = self._lengths[1:], block[count:]
        super().add(block)


class _Job:
    """What a worker does to each recording, which it is given by its source."""

    def __init__(self, detector: Detector, inputs: Sequence[Input], options: DetectOptions) -> None:
        self.detector, self.inputs = detector, {item.source: item for item in inputs}
        self.folder = storage.as_path(options.probabilities) if options.probabilities else None
        self.earlier_lengths: Mapping[str, Collection[int]] = {}
        self.settings = storage.digest(
            storage.file_digest(detector.model.folder / DESCRIPTION),
            detector.classes,
            [vars(rule) for rule in detector.rules],
            options.allow_low_rate,
            audio.ChannelOptions(options.channel),
        )

    def key(self, item: Input) -> str:
        with contextlib.suppress(OSError):  # The work itself will say what is wrong.
            return storage.digest(self.settings, storage.stamp(item.path))
        return ""

    def __call__(self, source: str) -> Result:
        item, detector = self.inputs[source], self.detector
        key, sound = self.key(item), _Sound(self.earlier_lengths.get(source, ()))
        with contextlib.ExitStack() as stack:
            write = None
            if self.folder:
                from sed_tf.metrics import SedScoresWriter

                staged = storage.replacing(outputs.staged_table(self.folder, item))
                file = stack.enter_context(staged)
                write = SedScoresWriter(file, detector.classes, detector.hop_seconds).write
            found = detector.analyze(
                item.path, channel=item.channel, on_samples=sound.add, on_probabilities=write
            )
        return Result(
            key=key,
            events=found.events,
            settings=self.settings,
            source=item.source,
            sound=sound.hex,
            samples=sound.samples,
            sample_rate=found.sample_rate,
            beginnings=sound.beginnings,
        )


def _detector(
    model: Model, overrides: Overrides, options: DetectOptions, inputs: Sequence[Input], beam: bool
) -> Detector:
    engine = options.engine
    if engine == "auto":
        sizes = itertools.accumulate(i.path.stat().st_size for i in inputs if i.path.exists())
        on_gpu = not beam and any(size > _GPU_WORTH_BYTES for size in sizes) and gpu_present()
        engine = "keras" if on_gpu else "onnx"
    at_once = workers.cores() if beam else min(options.workers or workers.cores(), len(inputs))
    threads = max(workers.cores() // at_once, 1)
    return Detector(model, overrides, engine, options.allow_low_rate, threads)


def _check(options: DetectOptions, out: Path | None, beam: bool) -> None:
    if out is None and (options.format in outputs.PER_RECORDING or beam):
        raise SettingError("this --format or --runner cannot write to standard output; give --out")
    if beam and options.workers:
        raise SettingError(
            f"workers={options.workers} can have no effect with --runner; "
            "give the runner's own option, such as --direct_num_workers"
        )
    if out and options.probabilities:
        folder = storage.as_path(options.probabilities).absolute()
        if folder in (out.absolute(), *out.absolute().parents):
            raise SettingError("--out is inside --probabilities, which must hold nothing else")


def _open_events(
    stack: contextlib.ExitStack, out: Path, form: str | None, job: _Job
) -> outputs.Output:
    form, inputs = form or writers.format_for(out), list(job.inputs.values())
    if form in outputs.PER_RECORDING:
        return outputs.RecordingFiles(stack, out, form, inputs, job.detector.model)
    table = outputs.Table(stack, out, form, inputs)
    table.check_settings(job.settings)
    return table


def detect_files(
    model: Model | str | Path,
    inputs: Place | Iterable[Place],
    out: Place | None = None,
    options: DetectOptions = DetectOptions(),
    overrides: Overrides = Overrides(),
    beam_args: Sequence[str] = (),
) -> None:
    """Write the events in files and folders to `out`, or to standard output.

    Recordings that `out` already holds are not done again, and its other recordings are kept.
    Files that fail raise an error once the rest are written. `beam_args`, such as
    `["--runner=DirectRunner"]`, move the work to Apache Beam.
    """
    target = None if out is None or str(out) in ("-", "/dev/stdout") else storage.as_path(out)
    _check(options, target, bool(beam_args))
    model = Model.load(model)
    given = inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    found = find_inputs(given, options.channel)
    job = _Job(_detector(model, overrides, options, found, bool(beam_args)), found, options)
    failures: dict[str, str] = {}
    with contextlib.ExitStack() as stack:
        opened = [_open_events(stack, target, options.format, job)] if target else []
        opened += [outputs.ProbabilityTables(stack, job.folder, found)] if job.folder else []
        pending = _pending(job, opened) if target else found
        job.earlier_lengths = {
            item.source: {output.earlier_samples(item) for output in opened} - {0}
            for item in pending
        }
        names = [item.source for item in pending]
        results = workers.each(
            job, names, failures, options.workers, "detecting", beam_args, may_fork=True
        )
        kept = _kept(job, stack.enter_context(contextlib.closing(results)), opened)
        if target:
            collections.deque(kept, 0)
        else:
            shown = distinct_names(found)
            rows = ((shown[result.source], result.events) for result in kept)
            writers.write_table(sys.stdout, rows, options.format or "tsv")
        for output in opened:
            output.finish()
    workers.raise_failures(failures, len(found))


def _pending(job: _Job, opened: Sequence[outputs.Output]) -> list[Input]:
    """The recordings whose results some output lacks."""
    keys = ((item, job.key(item)) for item in job.inputs.values())
    pending = [item for item, key in keys if not all(output.has(item, key) for output in opened)]
    if len(pending) < len(job.inputs):
        log.info("%d recordings are already done.", len(job.inputs) - len(pending))
    return pending


def _kept(
    job: _Job, results: Iterator[tuple[str, Result]], opened: Sequence[outputs.Output]
) -> Iterator[Result]:
    """Each result, once every output has it."""
    for source, fields in results:
        result = Result(*fields)  # A cluster returns a plain list.
        for output in opened:
            output.add(job.inputs[source], result)
        yield result
