"""Per-recording work on Apache Beam, in place of `workers.each`."""

import json
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import threadpoolctl

from sed_tf.errors import SedError

_LOCAL_RUNNERS = ("direct", "directrunner", "prism", "prismrunner")


def _attempt(name: str, work: Callable[[str], Any]) -> str:
    try:
        return json.dumps([name, work(name), None])
    except SedError as error:
        return json.dumps([name, None, str(error)])


class _Limited:
    """Beam runs a worker on each core, so each keeps BLAS to one thread."""

    def __init__(self, work: Callable[[str], Any]) -> None:
        self._work, self._limited = work, False

    def __call__(self, name: str) -> Any:
        if not self._limited:
            threadpoolctl.threadpool_limits(1, "blas")
            self._limited = True
        return self._work(name)


def each(
    work: Callable[[str], Any],
    names: Sequence[str],
    failures: dict[str, str],
    beam_args: Sequence[str],
) -> Iterator[tuple[str, Any]]:
    """Yield each name with its result, which must suit JSON, once the pipeline has finished."""
    try:
        import apache_beam as beam
        from apache_beam.io.filesystems import FileSystems
        from apache_beam.options.pipeline_options import PipelineOptions
    except ImportError:
        raise SedError("--runner needs Apache Beam; install sed-tf[beam]") from None
    options = PipelineOptions(list(beam_args))
    given = options.get_all_options(drop_default=True, retain_unknown_options=True)
    if given["runner"].lower() in _LOCAL_RUNNERS:
        if unknown := given.keys() - options.get_all_options().keys():
            raise SedError(f"--{min(unknown)} is not a flag of this command or of Beam; see --help")
    elif not given.get("temp_location"):
        raise SedError("give --temp_location, a folder that this machine and the workers can reach")
    if not names:
        return
    with tempfile.TemporaryDirectory() as local:
        folder = FileSystems.join(given.get("temp_location", local), f"sed-tf-{uuid.uuid4().hex}")
        try:
            pipeline = beam.Pipeline(options=options)
        except ValueError as error:
            raise SedError(f"Beam refuses these options: {' '.join(str(error).split())}") from None
        with pipeline:
            results = (
                pipeline
                | beam.Create(names)
                | beam.Reshuffle()
                | beam.Map(_attempt, _Limited(work))
            )
            results | beam.io.WriteToText(FileSystems.join(folder, "results"))
        (match,) = FileSystems.match([FileSystems.join(folder, "results*")])
        paths = [entry.path for entry in match.metadata_list]
        for path in paths:
            with FileSystems.open(path) as file:
                for name, result, failure in map(json.loads, iter(file.readline, b"")):
                    if failure:
                        failures[name] = failure
                    else:
                        yield name, result
        FileSystems.delete(paths)
