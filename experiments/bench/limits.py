"""The rows that show how time and memory grow with the job."""

from collections.abc import Iterator

from data_prep import Request, extract_features
from experiments.bench.timing import Bench, Row


def memory(bench: Bench) -> Iterator[Row]:
    """Long recordings, and a high sample rate."""
    for usual_seconds, rate in ((5400, 48000), (54000, 48000), (3600, 192000)):
        seconds = bench.scaled(usual_seconds, 60)
        corpus = bench.inputs.corpus(1, seconds, rate=rate)
        for job in ("features", "detect"):
            work = f"`{job}`, one file of {seconds / 3600:.2g} h at {rate // 1000} kHz"
            yield bench.job(job, corpus).row(work)


def scale(bench: Bench) -> Iterator[Row]:
    """Many recordings."""
    for files in (bench.scaled(10_000, 20), bench.scaled(100_000, 200)):
        corpus, out = bench.inputs.short(files, 0.1, 16000), bench.scratch / "f"
        given = f"--audio={corpus}/audio", f"--labels={corpus}/labels.tsv", f"--out={out}"
        yield bench.timed("sed_tf", "features", *given).row(f"`features`, {files:,} files of 0.1 s")


def train_memory(bench: Bench) -> Iterator[Row]:
    """Training on more features than it holds in memory."""
    # A low rate keeps the audio small, while the features are as large as any.
    hours = bench.scaled(200)
    corpus = bench.inputs.corpus(hours, 3600, rate=1400)
    out = bench.inputs.root / f"{corpus.name}-features"
    extract_features(corpus / "audio", out, corpus / "labels.tsv", front_end=Request(hop_ms=23))
    for frames in (bench.scaled(3_000_000), bench.scaled(9_000_000)):
        small = "--conv_channels=4,4", "--units=8", "--batch_size=64", f"--max_frames={frames}"
        given = f"--features={out}", f"--out={bench.scratch}/m", *small
        work = f"`train` a small network on {hours} h, {frames:,} frames"
        yield bench.timed("sed_tf", "train", *given).row(work)
