"""Per-recording work on Apache Beam, in place of `workers.each`."""

import contextlib
import json
import logging
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from sed_tf import storage
from sed_tf.errors import SettingError, WorkerError

_LOCAL_RUNNERS = ("direct", "prism")
_RUNNER_CLASSES = {
    # Beam's own DirectRunner first tries to download Prism, and then ignores the direct_ options.
    "direct": "apache_beam.runners.portability.fn_api_runner.FnApiRunner",
    # Beam does not know this one by its short name.
    "dask": "apache_beam.runners.dask.dask_runner.DaskRunner",
}
_DASK_PARTITIONS = 256


def _options(beam_args: Sequence[str], count: int) -> tuple[Any, str | None]:
    """Beam's options for `count` recordings, and the temporary folder that they name."""
    try:
        from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
    except ImportError:
        raise SettingError(
            """--runner needs Apache Beam; run `pip install ".[beam]"` in sed-tf's source folder"""
        ) from None
    # Not yet `get_all_options`, which would warn that it discards the runner's own options.
    runner = PipelineOptions(list(beam_args)).view_as(StandardOptions).runner or "direct"
    runner = runner.lower().rpartition(".")[2].removesuffix("runner")
    if runner in _RUNNER_CLASSES:
        beam_args = [*beam_args, f"--runner={_RUNNER_CLASSES[runner]}"]
    if runner == "dask":
        try:
            import apache_beam.runners.dask.dask_runner  # noqa: F401 - This declares its options.
        except ImportError:
            raise SettingError("--runner=DaskRunner needs apache-beam[dask]; install it") from None
        # By default, Dask would give 128 recordings at a time to one worker.
        if not any("partition" in argument.partition("=")[0] for argument in beam_args):
            beam_args = [*beam_args, f"--dask_npartitions={min(max(count, 1), _DASK_PARTITIONS)}"]
    options = PipelineOptions(list(beam_args))
    given = options.get_all_options(drop_default=True, retain_unknown_options=True)
    unknown = given.keys() - options.get_all_options().keys()
    if unknown and runner in (*_LOCAL_RUNNERS, "dask"):  # Other runners declare more options later.
        raise SettingError(f"--{min(unknown)} is not a flag of this command or of Beam; see --help")
    if runner not in _LOCAL_RUNNERS and not given.get("temp_location"):
        raise SettingError(
            "give --temp_location, a folder that this machine and the workers can reach"
        )
    return options, given.get("temp_location")


@contextlib.contextmanager
def _results_folder(temp_location: str | None) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as local:
        folder = storage.as_path(temp_location or local).absolute() / f"sed-tf-{uuid.uuid4().hex}"
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield folder
        finally:
            with contextlib.suppress(OSError):
                for path in storage.files_under(folder).values():
                    path.unlink()
                folder.rmdir()


def each(
    work: Callable[[str], Any],
    names: Sequence[str],
    failures: dict[str, str],
    beam_args: Sequence[str],
) -> Iterator[tuple[str, Any]]:
    """Yield each name with its result, which must suit JSON, once the pipeline has finished.

    The messages of the names that fail go into `failures`, and what workers log is logged here.
    """
    options, temp_location = _options(beam_args, len(names))
    if not names:
        return
    from sed_tf.parallel import pipeline

    with _results_folder(temp_location) as folder:
        problem, waiting, logged = pipeline.run(work, names, folder, options), set(names), set()
        for path in storage.files_under(folder).values():
            for line in path.read_bytes().splitlines():
                outcome = pipeline.Outcome(*json.loads(line))
                if outcome.name not in waiting:  # A lost worker's share may be done twice.
                    continue
                waiting.remove(outcome.name)
                for logger, level, message in outcome.messages:
                    if message not in logged:
                        logged.add(message)
                        logging.getLogger(logger).log(level, "%s", message)
                if outcome.failure:
                    failures[outcome.name] = outcome.failure
                else:
                    yield outcome.name, outcome.result
    if waiting:
        cause = problem or f"no result reached {folder.parent}, which all workers must share"
        raise WorkerError(
            f"the cluster did not finish {len(waiting)} of {len(names)} recordings ({cause}); "
            "fix that and run the command again, which goes on from here"
        )
