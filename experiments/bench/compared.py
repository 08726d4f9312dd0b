"""The rows that time a job beside its peer."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path

from data_prep import extract_features
from experiments.bench.timing import Bench, Row
from experiments.runs import history
from sed_tf import Model, cli, storage


def _beside_peer(bench: Bench, job: str, title: str, corpus: Path, repeat: int = 1) -> Row:
    paths = list((corpus / "audio").iterdir())
    for path in paths:
        storage.file_digest(path)  # Neither side then waits for the disk.
    place = corpus / "audio" if paths[1:] else paths[0]
    own = bench.job(job, corpus, repeat).seconds
    peer = bench.timed("experiments.bench.peers", job, bench.scratch, place, repeat=repeat).seconds
    return f"`{job}`, {title}", f"{own:.2f} s", f"{peer:.2f} s", f"{peer / own:.2f}×"


def _rates(title: str, own: float, peer: float) -> Row:
    return title, f"{own:,.0f} frames/s", f"{peer:,.0f} frames/s", f"{own / peer:.2f}×"


def _day(bench: Bench, job: str) -> Iterator[Row]:
    hours, corpus = 24 * bench.scale, bench.inputs.corpus(bench.scaled(144), 600)
    yield _beside_peer(bench, job, f"{hours:g} h of 44.1 kHz WAV", corpus)
    if job == "features":
        yield _beside_peer(bench, job, "the same, densely labelled", bench.inputs.dense(corpus))
    if bench.corpus:
        repeated = bench.inputs.repeated(bench.corpus, hours)
        yield _beside_peer(bench, job, f"{bench.corpus.name} repeated to {hours:g} h", repeated)


def features(bench: Bench) -> Iterator[Row]:
    """A day of audio, with sparse labels and with dense ones."""
    return _day(bench, "features")


def detect(bench: Bench) -> Iterator[Row]:
    """A day of audio."""
    return _day(bench, "detect")


def forms(bench: Bench) -> Iterator[Row]:
    """Audio that is compressed, must be resampled, or comes in very short or long files."""
    corpus, hour, short = bench.inputs.corpus, bench.scaled(12), bench.scaled(10_000, 20)
    hours = hour / 12
    corpora = {
        f"{2 * hours:.2g} h of FLAC": corpus(2 * hour, 300, "flac"),
        f"{hours:.2g} h of MP3": corpus(hour, 300, "mp3"),
        f"{2 * hours:.2g} h of 48 kHz 24-bit stereo": corpus(2 * hour, 300, rate=48000, channels=2),
        f"{short:,} files of 1 s": bench.inputs.short(short, 1),
        f"one file of {2 * hours:.2g} h": corpus(1, 600 * hour),
    }
    for title, folder in corpora.items():
        yield from (_beside_peer(bench, job, title, folder) for job in ("features", "detect"))


def start(bench: Bench) -> Iterator[Row]:
    """Commands that have little to do but start."""
    yield _beside_peer(bench, "detect", "one 10 s file", bench.inputs.corpus(1, 10), repeat=2)
    helps = (bench.timed("sed_tf", name, "--help", repeat=2) for name in cli.COMMANDS)
    yield max(helps).row("`--help`, the slowest command")
    labels = bench.inputs.source / "labels.tsv"
    yield bench.timed("sed_tf", "labels", labels, repeat=2).row("`labels`, a small table")
    yield bench.timed("sed_tf", "train", "--sed=1", status=1).row("A mistyped flag")


def pipeline(bench: Bench) -> Iterator[Row]:
    """The input pipeline, with all of the thesis's augmentation."""
    corpus = bench.inputs.corpus(bench.scaled(120, 5), 60)
    out = bench.inputs.root / f"{corpus.name}-thesis-features"
    extract_features(corpus / "audio", out, corpus / "labels.tsv", preset="thesis")
    timing = bench.timed("experiments.bench.batches", out, bench.scaled(30_000_000))
    yield _rates("`tf.data`, all augmentation", *map(float, timing.output.split()))


def train(bench: Bench) -> Iterator[Row]:
    """The training step of the thesis's network."""
    for count in (1, 5) if shutil.which("nvidia-smi") else (1,):
        own, gap = map(float, bench.timed("experiments.bench.step", count).output.split())
        peer = float(bench.timed("experiments.bench.peers", "train", count).output)
        title = f"Training {count} thesis BLSTM; outputs within {gap:.0e} of the CPU's"
        yield _rates(title, own, peer)


def learning(bench: Bench) -> Iterator[Row]:
    """Time to a given score. The models are kept, so that `experiments.figures` can plot them."""
    corpus = bench.corpus or bench.inputs.source
    root, curves = bench.inputs.root / f"learning-{corpus.resolve().name}", []
    limits = {"thesis_blstm_bm": [f"--max_minutes={bench.minutes}"], "default": []}
    for preset, limit in limits.items():
        stored, model = root / f"{preset}-features", root / preset
        extract_features(
            corpus / "audio", stored, corpus / "labels.tsv", corpus / "splits.tsv", preset
        )
        shutil.rmtree(model, ignore_errors=True)
        given = f"--features={stored}", f"--preset={preset}", f"--out={model}"
        bench.timed("sed_tf", "train", *given, *limit)
        curves.append([*zip(*history(Model.load(model), "minutes", "val_f1"), strict=True)])
    best = max(f1 for _, f1 in curves[0])
    peer, own = (next((m for m, f1 in curve if f1 >= best), math.inf) for curve in curves)
    title = f"Reaching the thesis system's best validation F1, {best:.3f}"
    yield title, f"{own:.2f} min", f"{peer:.2f} min", f"{peer / own:.1f}×"
