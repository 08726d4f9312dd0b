"""Detection over many files: resumable, with failures set aside, and never over earlier work."""

import contextlib
import dataclasses
import itertools
import logging
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from sed_tf import audio, storage
from sed_tf.clock.starts import ClockOptions
from sed_tf.errors import SettingError
from sed_tf.events import Event
from sed_tf.inference import outputs
from sed_tf.inference.clock_times import ClockTimes
from sed_tf.inference.detector import ENGINES, Detector, gpu_present
from sed_tf.inference.inputs import Input, distinct_names, find_inputs
from sed_tf.inference.job import Job, file_stamp
from sed_tf.inference.ledger import Result
from sed_tf.labels.formats import writers
from sed_tf.models.decoding import Overrides
from sed_tf.models.model import Model
from sed_tf.parallel import workers
from sed_tf.settings import Settings, as_text, setting

log = logging.getLogger(__name__)
Place = str | os.PathLike[str]
_GPU_WORTH_BYTES = 2 << 30  # Less audio is done on the CPU before TensorFlow has started.


@dataclasses.dataclass(frozen=True)
class DetectOptions(Settings):
    """How `detect_files` reads, runs and writes."""

    format: str | None = setting(
        None,
        "By default, as --out ends. With audacity and raven, --out is a folder. With raven it may "
        "instead end in .txt, for one table.",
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
    classes: tuple[str, ...] = setting((), "Keep only these classes.")
    clock_times: bool = setting(False, "Add each event's date and time of day.")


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


def _check_effects(options: DetectOptions, overrides: Overrides, clock: ClockOptions) -> None:
    for name, value in vars(clock).items():
        if value and not options.clock_times:
            raise SettingError(f"{name}={value} has no effect without clock_times=true; add that")
    if options.clock_times and options.format == "audacity":
        raise SettingError("Audacity tracks have no place for clock_times=true; leave it out")
    for name in ("class_thresholds", "class_gaps"):
        given = getattr(overrides, name)
        if options.classes and (dropped := given.keys() - set(options.classes)):
            raise SettingError(
                f"{name}={as_text(given)} has no effect on {min(dropped)}, which is not among "
                f"classes={as_text(options.classes)}; leave it out"
            )


def _open_events(
    stack: contextlib.ExitStack, out: Path, form: str | None, job: Job
) -> outputs.Output:
    form, inputs = form or writers.format_for(out), list(job.inputs.values())
    one_raven_table = form == "raven" and out.suffix.lower() == ".txt" and not out.is_dir()
    if form in outputs.PER_RECORDING and not one_raven_table:
        return outputs.RecordingFiles(stack, out, form, inputs)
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
    clock: ClockOptions = ClockOptions(),
) -> None:
    """Write the events in files and folders to `out`, or to standard output.

    Recordings that `out` already holds are not done again, and its other recordings are kept.
    Files that fail raise an error once the rest are written. `beam_args`, such as
    `["--runner=DirectRunner"]`, move the work to Apache Beam. `clock` says how start times are
    found, for `options.clock_times`.
    """
    target = None if out is None or str(out) in ("-", "/dev/stdout") else storage.as_path(out)
    _check(options, target, bool(beam_args))
    _check_effects(options, overrides, clock)
    model = Model.load(model)
    given = inputs if isinstance(inputs, Iterable) and not isinstance(inputs, str) else [inputs]
    found = find_inputs(given, options.channel)
    detector = _detector(model, overrides, options, found, bool(beam_args))
    job = Job(
        detector,
        found,
        options.classes,
        options.probabilities,
        options.allow_low_rate,
        options.channel,
    )
    failures: dict[str, str] = {}
    with contextlib.ExitStack() as stack:
        opened = [_open_events(stack, target, options.format, job)] if target else []
        opened += [outputs.ProbabilityTables(stack, job.folder, found)] if job.folder else []
        times = ClockTimes(clock, _sources(found, opened)) if options.clock_times else None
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
        if not target:
            _print(kept, distinct_names(found), options.format or "tsv", times)
        for result in kept:
            if times:  # A missing time zone stops the run now, and not at its end.
                times.start(result.source, result)
        for output in opened:
            output.finish(outputs.Run(job.settings, job.classes, model, times))
    if times and len(failures) < len(found):
        log.warning("%s", "\n".join(times.clock.notes()))
    workers.raise_failures(failures, len(found))


def _sources(found: Sequence[Input], opened: Sequence[outputs.Output]) -> list[str]:
    """The sources of this run, and of the results that the outputs keep from earlier ones."""
    earlier = (r.source for output in opened for r in output.ledger.results().values() if r.source)
    return list(dict.fromkeys([*(item.source for item in found), *earlier]))


def _print(
    results: Iterable[Result], names: Mapping[str, str], form: str, times: ClockTimes | None
) -> None:
    clocks: dict[str, writers.ClockText] = {}

    def recordings() -> Iterator[tuple[str, Sequence[Event]]]:
        for result in results:
            if times:
                clocks[names[result.source]] = times.text(result.source, result)
            yield names[result.source], result.events

    writers.write_table(sys.stdout, recordings(), form, clocks=clocks.pop if times else None)


def _pending(job: Job, opened: Sequence[outputs.Output]) -> list[Input]:
    """The recordings whose results some output lacks."""
    keys = ((item, job.key(file_stamp(item))) for item in job.inputs.values())
    pending = [item for item, key in keys if not all(output.has(item, key) for output in opened)]
    if len(pending) < len(job.inputs):
        log.info("%d recordings are already done.", len(job.inputs) - len(pending))
    return pending


def _kept(
    job: Job, results: Iterator[tuple[str, Result]], opened: Sequence[outputs.Output]
) -> Iterator[Result]:
    """Each result, once every output has it."""
    for source, fields in results:
        result = Result(*fields)  # A cluster returns a plain list.
        for output in opened:
            output.add(job.inputs[source], result)
        yield result
