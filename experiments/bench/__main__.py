"""Usage: make bench [FLAGS="--rows=features,detect --hours=24"]

Times each job beside its peer, one after the other, and prints a Markdown table. The inputs are
generated into --work and kept there: 9 GB for the main rows, and 25 GB more for the others.
"""

import math
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from data_prep import Request, extract_features
from experiments.bench.inputs import RATE, Inputs
from experiments.runs import history
from sed_tf import Detector, Model, audio, cli, export
from sed_tf.cli import options
from sed_tf.errors import SedError
from sed_tf.storage import folders

FLAGS = options.Flags()
_WORK = FLAGS.string("work", "out/bench", "The folder for inputs and scratch files.")
_HOURS = FLAGS.number("hours", 24, "Hours of audio for the main rows.", 1)
_ROWS = FLAGS.string(
    "rows", "features,detect,start,pipeline,train", "Also: learning, forms, memory, scale, calls."
)
_CORPUS = FLAGS.string(
    "corpus", None, "learning: a folder as sed-tf mix writes it, in place of the generated one."
)
_MINUTES = FLAGS.number("minutes", 25, "learning: how long the thesis system may train.", 1)
Row = tuple[str, str, str, str]


class Timing(NamedTuple):
    seconds: float
    cost: str
    output: str


def timed(module: str, *arguments: object, repeat: int = 1, status: int = 0) -> Timing:
    """The quickest of some runs of `python -m module`, each with an empty scratch folder."""
    timings = []
    for _ in range(repeat):
        shutil.rmtree(scratch(), ignore_errors=True)
        scratch().mkdir()
        command = [sys.executable, "-m", module, *map(str, arguments)]
        measured = [sys.executable, "-m", "experiments.bench.measure", *command]
        done = subprocess.run(measured, capture_output=True, text=True, check=True)
        output, result, seconds, cpu, peak = done.stdout.rsplit(" ", 4)
        if int(result) != status:
            raise SedError(f"{' '.join(command)} failed: {done.stderr[-900:]}")
        cost = f"{float(cpu):.1f} CPU s, {float(peak):.0f} MB"
        timings.append(Timing(float(seconds), cost, output))
    return min(timings)


def scratch() -> Path:
    return Path(_WORK.value, "scratch")


def ours(inputs: Inputs, job: str, corpus: Path, repeat: int = 1) -> Timing:
    if job == "detect":
        arguments = [f"--model={inputs.model}", f"--out={scratch()}/e.tsv", corpus / "audio"]
    else:
        arguments = [
            f"--audio={corpus}/audio",
            f"--labels={corpus}/labels.tsv",
            f"--out={scratch()}/f",
        ]
        arguments += [f"--sample_rate={RATE}", "--min_hz=0", f"--max_hz={RATE / 2}"]
    return timed("sed_tf", job, *arguments, repeat=repeat)


def beside_peer(inputs: Inputs, job: str, title: str, corpus: Path, repeat: int = 1) -> Row:
    for path in (corpus / "audio").iterdir():
        folders.file_digest(path)  # Neither side then waits for the disk.
    own, paths = ours(inputs, job, corpus, repeat).seconds, list((corpus / "audio").iterdir())
    place = corpus / "audio" if paths[1:] else paths[0]
    peer = timed("experiments.bench.peers", job, scratch(), place, repeat=repeat).seconds
    return f"`{job}`, {title}", f"{own:.2f} s", f"{peer:.2f} s", f"{peer / own:.2f}×"


def rates(title: str, own: float, peer: float) -> Row:
    return title, f"{own:,.0f} frames/s", f"{peer:,.0f} frames/s", f"{own / peer:.2f}×"


def day(inputs: Inputs, job: str) -> Iterator[Row]:
    corpus = inputs.corpus(144, _HOURS.value * 25)
    yield beside_peer(
        inputs, job, f"{_HOURS.value:g} h of 44.1 kHz WAV", corpus, 2 if job == "features" else 1
    )


def start(inputs: Inputs) -> Iterator[Row]:
    yield beside_peer(inputs, "detect", "one 10 s file", inputs.corpus(1, 10), repeat=3)
    slowest = max(timed("sed_tf", name, "--help", repeat=2).seconds for name in cli.COMMANDS)
    yield "`--help`, the slowest command", f"{slowest:.2f} s", "", ""
    labels = timed("sed_tf", "labels", inputs.source / "labels.tsv", repeat=2)
    yield "`labels`", f"{labels.seconds:.2f} s", "", ""
    yield (
        "A mistyped flag",
        f"{timed('sed_tf', 'train', '--sed=1', status=1).seconds:.2f} s",
        "",
        "",
    )


def pipeline(inputs: Inputs) -> Iterator[Row]:
    corpus, out = inputs.corpus(120, 60), inputs.root / "thesis-features"
    extract_features(corpus / "audio", out, corpus / "labels.tsv", preset="thesis")
    yield rates(
        "`tf.data`, all augmentation",
        *map(float, timed("experiments.bench.batches", out).output.split()),
    )


def train(inputs: Inputs) -> Iterator[Row]:
    for count in (1, 5) if shutil.which("nvidia-smi") else (1,):
        own, gap = map(float, timed("experiments.bench.step", count).output.split())
        peer = float(timed("experiments.bench.peers", "train", count).output)
        yield rates(
            f"Training {count} thesis BLSTM; outputs within {gap:.0e} of the CPU's", own, peer
        )


def learning(inputs: Inputs) -> Iterator[Row]:
    """The models are kept, so that `experiments.figures` can plot them."""
    corpus = Path(_CORPUS.value or inputs.source)
    root, curves = inputs.root / f"learning-{corpus.resolve().name}", []
    for preset, limit in (
        ("thesis_blstm_bm", [f"--max_minutes={_MINUTES.value}"]),
        ("default", []),
    ):
        features, model = root / f"{preset}-features", root / preset
        extract_features(
            corpus / "audio", features, corpus / "labels.tsv", corpus / "splits.tsv", preset
        )
        shutil.rmtree(model, ignore_errors=True)
        given = f"--features={features}", f"--preset={preset}", f"--out={model}"
        timed("sed_tf", "train", *given, *limit)
        curves.append([*zip(*history(Model.load(model), "minutes", "val_f1"), strict=True)])
    best = max(f1 for _, f1 in curves[0])
    peer, own = (next((m for m, f1 in curve if f1 >= best), math.inf) for curve in curves)
    title = f"Reaching the thesis system's best validation F1, {best:.3f}"
    yield title, f"{own:.2f} min", f"{peer:.2f} min", f"{peer / own:.1f}×"


def forms(inputs: Inputs) -> Iterator[Row]:
    corpora = {
        "2 h of FLAC": inputs.corpus(24, 300, "flac"),
        "1 h of MP3": inputs.corpus(12, 300, "mp3"),
        "2 h of 48 kHz 24-bit stereo": inputs.corpus(24, 300, rate=48000, channels=2),
        "10,000 files of 1 s": inputs.corpus(10_000, 1),
        "one file of 2 h": inputs.corpus(1, 7200),
    }
    for title, corpus in corpora.items():
        yield from (beside_peer(inputs, job, title, corpus) for job in ("features", "detect"))


def memory(inputs: Inputs) -> Iterator[Row]:
    for hours, rate in ((1.5, 48000), (15, 48000), (1, 192000)):
        for job in ("features", "detect"):
            found = ours(inputs, job, inputs.corpus(1, hours * 3600, rate=rate))
            title = f"`{job}`, one file of {hours} h at {rate // 1000} kHz"
            yield title, found.cost, "", ""


def scale(inputs: Inputs) -> Iterator[Row]:
    for files in (10_000, 100_000):
        corpus = inputs.corpus(files, 0.1, rate=16000)
        given = f"--audio={corpus}/audio", f"--labels={corpus}/labels.tsv", f"--out={scratch()}/f"
        yield (
            f"`features`, {files:,} files of 0.1 s",
            timed("sed_tf", "features", *given).cost,
            "",
            "",
        )
    # A low rate keeps the audio small, while the features are as large as any.
    corpus, out = inputs.corpus(200, 3600, rate=1400), inputs.root / "long-features"
    extract_features(corpus / "audio", out, corpus / "labels.tsv", front_end=Request(hop_ms=23))
    for frames in (3_000_000, 9_000_000):
        small = "--conv_channels=4,4", "--units=8", "--batch_size=64", f"--max_frames={frames}"
        found = timed("sed_tf", "train", f"--features={out}", f"--out={scratch()}/m", *small)
        yield f"`train` a small network on 200 h, {frames:,} frames", found.cost, "", ""


def calls(inputs: Inputs) -> Iterator[Row]:
    corpus = inputs.corpus(120, 60)
    given = f"--model={inputs.model}", f"--audio={corpus}/audio", f"--labels={corpus}/labels.tsv"
    mix = "mix", f"--clips={inputs.root}/clips", "--minutes=120", f"--sample_rate={RATE}"
    out = f"--out={scratch()}/out"
    for command in (("evaluate", *given), ("report", *given, out), (*mix, out)):
        yield f"`{command[0]}`, 2 h", f"{timed('sed_tf', *command).seconds:.1f} s", "", ""
    version = export(inputs.model, scratch() / "export")
    import tensorflow as tf

    served, detector = tf.saved_model.load(str(version)), Detector.load(inputs.model)
    interfaces: dict[str, Callable] = {
        "`Detector.detect`": lambda x: detector.detect(x, RATE),
        "SavedModel": lambda x: served.signatures["serving_default"](waveform=x, sample_rate=RATE),
    }
    for seconds in (10, 3600):
        wave = audio.load(inputs.corpus(1, seconds) / "audio/000000.wav", RATE)
        for name, call in interfaces.items():
            call(wave[:RATE])
            started = time.perf_counter()
            call(wave)
            yield f"{name}, {seconds} s in memory", f"{time.perf_counter() - started:.3f} s", "", ""


def main(arguments: list[str]) -> None:
    inputs = Inputs(Path(_WORK.value))
    rows: dict[str, Callable] = {
        f.__name__: f for f in (start, pipeline, train, learning, forms, memory, scale, calls)
    }
    rows |= {"features": lambda i: day(i, "features"), "detect": lambda i: day(i, "detect")}
    if unknown := {*_ROWS.value.split(","), *arguments} - rows.keys():
        raise SedError(f"no row is named {min(unknown)}; choose from {', '.join(rows)}")
    with folders.claim(inputs.root, "bench"):
        print("| Work | sed-tf | Peer | Ratio |\n|---|---|---|---|")
        for name in _ROWS.value.split(","):
            for row in rows[name](inputs):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
