"""Timing a command in a process of its own, and the rows of the table."""

import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from experiments.bench.inputs import RATE, Inputs
from sed_tf.errors import SedError

# The work, our figure, the peer's figure, and their ratio.
Row = tuple[str, str, str, str]


class Timing(NamedTuple):
    """`cpu_seconds` counts all of a command's processes, and `megabytes` is the largest's peak."""

    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str

    def row(self, work: str) -> Row:
        """A row for work that has no peer."""
        cost = f"{self.seconds:.2f} s, {self.cpu_seconds:.1f} CPU s, {self.megabytes:,.0f} MB"
        return work, cost, "", ""


@dataclasses.dataclass(frozen=True)
class Bench:
    """What every row is given.

    Attributes:
        scale: The size of the inputs, as a share of the usual size.
        corpus: The user's own corpus, if any.
        minutes: How long the thesis system may train.
        load_seconds: How long the server is kept under load.
    """

    inputs: Inputs
    scale: float
    corpus: Path | None
    minutes: float
    load_seconds: float

    @property
    def scratch(self) -> Path:
        """A folder for output, which is emptied before each timed run."""
        return self.inputs.root / "scratch"

    def scaled(self, count: int, least: int = 1) -> int:
        """A number of files, seconds or events at this run's scale."""
        return max(round(count * self.scale), least)

    def clear(self) -> None:
        """Empty the scratch folder."""
        shutil.rmtree(self.scratch, ignore_errors=True)
        self.scratch.mkdir()

    def timed(self, module: str, *arguments: object, repeat: int = 1, status: int = 0) -> Timing:
        """The quickest of some runs of `python -m module`, which must exit with `status`."""
        command, timings = [sys.executable, "-m", module, *map(str, arguments)], []
        for _ in range(repeat):
            self.clear()
            measured = [sys.executable, "-m", "experiments.bench.measure", *command]
            done = subprocess.run(measured, capture_output=True, text=True, check=True)
            output, result, *figures = done.stdout.rsplit(" ", 4)
            if int(result) != status:
                raise SedError(f"{' '.join(command)} failed: {done.stderr[-900:]}")
            seconds, cpu_seconds, megabytes = map(float, figures)
            timings.append(Timing(seconds, cpu_seconds, megabytes, output))
        return min(timings)

    def job(self, job: str, corpus: Path, repeat: int = 1) -> Timing:
        """Time `features` or `detect` on a corpus, over the whole band as the peers use it."""
        audio, out = corpus / "audio", self.scratch
        if job == "detect":
            given = [f"--model={self.inputs.model}", f"--out={out}/e.tsv", str(audio)]
        else:
            given = [f"--audio={audio}", f"--labels={corpus}/labels.tsv", f"--out={out}/f"]
            given += [f"--sample_rate={RATE}", "--min_hz=0", f"--max_hz={RATE / 2}"]
        return self.timed("sed_tf", job, *given, repeat=repeat)
