"""The rows for commands and calls that have no peer."""

import functools
import json
import subprocess
import sys
import time
import timeit
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from data_prep import extract_features
from experiments.bench.inputs import RATE
from experiments.bench.timing import Bench, Row
from sed_tf import Detector, audio, export
from sed_tf.errors import SedError


def on_audio(bench: Bench) -> Iterator[Row]:
    """Commands on two hours of labelled audio."""
    minutes, model = bench.scaled(120, 5), bench.inputs.source_model
    corpus, out = bench.inputs.corpus(minutes, 60), f"--out={bench.scratch}/out"
    labelled = f"--audio={corpus}/audio", f"--labels={corpus}/labels.tsv"
    clips = f"--clips={bench.inputs.clips}"
    for command in (
        ("evaluate", f"--model={model}", *labelled),
        ("compare", model, model, *labelled),
        ("report", f"--model={model}", *labelled, out),
        ("mix", clips, f"--minutes={minutes}", f"--sample_rate={RATE}", out),
    ):
        yield bench.timed("sed_tf", *command).row(f"`{command[0]}`, {minutes} min")
    features = bench.inputs.root / f"{corpus.name}-features"
    extract_features(corpus / "audio", features, corpus / "labels.tsv", like=model)
    yield bench.timed("sed_tf", "info", model).row("`info`, a model")
    yield bench.timed("sed_tf", "info", features).row(f"`info`, {minutes} min of features")


def on_tables(bench: Bench) -> Iterator[Row]:
    """Commands on tables of events, small and large."""
    folder = bench.inputs.corpus(bench.scaled(144), 600) / "audio"
    for count in (bench.scaled(100_000), bench.scaled(1_000_000)):
        table = bench.inputs.detections(folder, count)
        for command in (
            ("labels", table),
            ("summarize", "--by=recording", f"--audio={folder}", table),
            ("clips", table, f"--audio={folder}", f"--out={bench.scratch}/clips"),
        ):
            yield bench.timed("sed_tf", *command).row(f"`{command[0]}`, {count:,} events")
        seconds = _review_opening(bench, folder, table)
        yield f"`review`, to the first queue of {count:,} events", f"{seconds:.2f} s", "", ""


def _review_opening(bench: Bench, folder: Path, table: Path) -> float:
    """Seconds from the command's start until its app has answered with a queue."""
    bench.clear()
    given = f"--audio={folder}", f"--detections={table}", f"--out={bench.scratch}/review"
    command, started = [sys.executable, "-m", "sed_tf", "review", *given], time.perf_counter()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            if not (address := app.stdout and app.stdout.readline().strip()):
                raise SedError(f"{' '.join(command)} failed")
            with direct.open(f"{address}api/queue?name=confident") as answer:
                if not json.load(answer)["items"]:
                    raise SedError(f"{table}: review found nothing in it")
            return time.perf_counter() - started
        finally:
            app.terminate()


def calls(bench: Bench) -> Iterator[Row]:
    """Detection on samples in memory. The first long call also waits for new memory."""
    bench.clear()
    version = export(bench.inputs.model, bench.scratch / "export")
    import tensorflow as tf

    served, detector = tf.saved_model.load(str(version)), Detector.load(bench.inputs.model)
    interfaces: dict[str, Callable[[Any], Any]] = {
        "`Detector.detect`": lambda x: detector.detect(x, RATE),
        "SavedModel": lambda x: served.signatures["serving_default"](waveform=x, sample_rate=RATE),
    }
    for seconds in (10, bench.scaled(3600, 20)):
        wave = audio.load(bench.inputs.corpus(1, seconds) / "audio/000000.wav", RATE)
        for name, call in interfaces.items():
            call(wave[:RATE])
            first, again = timeit.repeat(functools.partial(call, wave), repeat=2, number=1)
            yield f"{name}, {seconds} s in memory", f"{first:.3f} s, then {again:.3f} s", "", ""
