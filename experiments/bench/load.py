"""The server under load: every answer checked, its memory, and its pace beside `detect`'s."""

import collections
import csv
import http.client
import itertools
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from experiments.bench.timing import Bench, Row
from sed_tf.errors import SedError

CLIENTS, CLIP_SECONDS = 32, 20
Events = list[tuple[float, float, str, float]]


class Load(NamedTuple):
    """`outcomes` counts the right, wrong and lost answers. `megabytes` is read each second."""

    outcomes: collections.Counter[str]
    seconds: float
    cpu_seconds: float
    megabytes: list[float]


def _events(rows: list[dict[str, str]]) -> Events:
    return sorted(
        (float(row["onset"]), float(row["offset"]), row["event_label"], float(row["confidence"]))
        for row in rows
        if row["event_label"]
    )


def _detected(table: Path, folder: Path) -> dict[Path, Events]:
    """Each file's events, from the table that `detect` wrote."""
    rows = collections.defaultdict(list)
    with table.open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            rows[row["filename"]].append(row)
    return {path: _events(rows[path.name]) for path in sorted(folder.iterdir())}


def _client(address: str, clips: list[tuple[Path, Events]], until: float) -> list[str]:
    """Post some clips in turn on one connection, and return each request's outcome."""
    connection, outcomes = http.client.HTTPConnection(address, timeout=60), list[str]()
    for path, expected in itertools.cycle(clips):
        if time.perf_counter() > until:
            break
        try:
            connection.request("POST", "/detect", path.read_bytes())
            answer = json.load(connection.getresponse())
            outcomes.append("right" if _events(answer["events"]) == expected else "wrong")
        except (OSError, http.client.HTTPException, KeyError, ValueError):
            outcomes.append("lost")
            connection.close()
    connection.close()
    return outcomes


def _process(address: str) -> tuple[float, float]:
    """The server's CPU seconds and resident megabytes, as it reports them to Prometheus."""
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.request("GET", "/metrics")
    families = text_string_to_metric_families(connection.getresponse().read().decode())
    connection.close()
    values = {sample.name: sample.value for family in families for sample in family.samples}
    return values["process_cpu_seconds_total"], values["process_resident_memory_bytes"] / 2**20


def _load(address: str, expected: dict[Path, Events], seconds: float) -> Load:
    clips, started, samples = list(expected.items()), time.perf_counter(), [_process(address)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            pool.submit(_client, address, clips[index::CLIENTS], started + seconds)
            for index in range(CLIENTS)
        ]
        while (left := started + seconds - time.perf_counter()) > 0:
            time.sleep(min(left, 1))
            samples.append(_process(address))
    elapsed, cpu_seconds = time.perf_counter() - started, _process(address)[0] - samples[0][0]
    outcomes = collections.Counter(outcome for client in clients for outcome in client.result())
    return Load(outcomes, elapsed, cpu_seconds, [megabytes for _, megabytes in samples[1:]])


def serve(bench: Bench) -> Iterator[Row]:
    """The clients share the server's machine. `detect` gets the same clips, as files."""
    files = bench.scaled(2160, CLIENTS)
    corpus = bench.inputs.corpus(files, CLIP_SECONDS)
    detect = bench.job("detect", corpus, repeat=2)
    expected = _detected(bench.scratch / "e.tsv", corpus / "audio")
    command = [sys.executable, "-m", "sed_tf", "serve", f"--model={bench.inputs.model}", "--port=0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (url := server.stdout and server.stdout.readline().strip()):
                raise SedError(f"{' '.join(command)} failed")
            load = _load(urlsplit(url).netloc, expected, bench.load_seconds)
        finally:
            server.terminate()
    right, wrong, lost = (load.outcomes[outcome] for outcome in ("right", "wrong", "lost"))
    title = f"`serve`, {CLIENTS} clients for {bench.load_seconds:g} s"
    yield f"{title}: answers", f"{right:,} right, {wrong:,} wrong, {lost:,} lost", "", ""
    count = len(load.megabytes)
    fifths = (load.megabytes[i * count // 5 : (i + 1) * count // 5] for i in range(5))
    peaks = ", ".join(f"{max(fifth):.0f}" for fifth in fifths if fifth)
    yield f"{title}: peak memory in each fifth of the time", f"{peaks} MB", "", ""
    for unit, ours, theirs in (
        ("second", load.seconds, detect.seconds),
        ("CPU second", load.cpu_seconds, detect.cpu_seconds),
    ):
        own, peer = right / ours, files / theirs
        work = f"{title}: clips of {CLIP_SECONDS} s a {unit}, beside `detect`"
        yield work, f"{own:.1f}", f"{peer:.1f}", f"{own / peer:.2f}×"
