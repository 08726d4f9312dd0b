"""Usage: python -m experiments.review_loop --audio=DIR --truth=FILE --labels=FILE --splits=FILE
           --model=MODEL --out=DIR [--train_flags="..."]

Measures what reviewing is worth. It starts sed-tf review on a model that was trained on a few
--labels, answers its questions from the --truth over HTTP, and retrains after each round. It does
so for the "most useful" queue and for detections picked at random, and prints each round's micro
frame F1 on the test split. Only recordings that --splits calls train are asked about.
"""

import contextlib
import itertools
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import httpx

import sed_tf
from sed_tf import cli
from sed_tf.audio import find_audio
from sed_tf.cli import options
from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels import read_labels
from sed_tf.labels.splits import read_splits

FLAGS = options.Flags()
_AUDIO = FLAGS.string("audio", None, "The folder of recordings.")
_TRUTH = FLAGS.string("truth", None, "The full labels, to answer from.")
_LABELS = FLAGS.string("labels", None, "The few labels that the model had, and the test split's.")
_SPLITS = FLAGS.string("splits", None, "The splits. Recordings that it lacks are not used.")
_MODEL = FLAGS.string("model", None, "The model to start from.")
_OUT = FLAGS.string("out", None, "A new folder for the projects.")
_PICKS = FLAGS.repeated("picks", "useful, random or confident, if not the first two.", commas=True)
_ROUNDS = FLAGS.integer("rounds", 3, "Times to retrain.", 1)
_ANSWERS = FLAGS.integer("answers", 100, "Questions to answer in each round.", 1)
_SEED = FLAGS.integer("seed", 0, "Seeds the random picks.", 0)
_TRAIN_FLAGS = FLAGS.string("train_flags", "", "Passed to sed-tf review.")
_FINE_TUNE = FLAGS.boolean("fine_tune", True, "Passed to sed-tf review.")
Item = dict[str, Any]


class Reviewer:
    """Uses the app's HTTP interface, as its page does."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def call(self, path: str, body: Item | None = None, **query: Any) -> Any:
        method = "GET" if body is None else "POST"
        response = self._client.request(method, f"api/{path}", params=query, json=body)
        if response.is_error:
            raise SedError(f"{path}: {response.text}")
        return response.json()

    def wait(self) -> Path:
        """The folder of the model in use, once the job has ended."""
        while (state := self.call("state"))["job"]["state"] == "running":
            time.sleep(1)
        if state["job"]["state"] != "done":
            raise SedError(state["job"]["detail"])
        return Path(next(m["folder"] for m in state["models"] if m["name"] == state["current"]))

    def questions(self, picks: str, chance: random.Random) -> Iterator[Item]:
        """The head of a queue again and again, or the model's detections in a random order."""
        if picks != "random":
            while items := self.call("queue", name=picks, limit=1)["items"]:
                yield items[0]
            return
        thresholds = {row["name"]: row["threshold"] for row in self.call("state")["classes"]}
        while detections := [
            item
            for item in self.call("queue", name="confident", limit=10_000)["items"]
            if item["confidence"] >= thresholds[item["label"]]
        ]:
            yield chance.choice(detections)

    def answer(self, item: Item, truth: Sequence[Event]) -> str:
        """Answer as a listener would: reject it, or accept it with its true class and ends."""
        detection = {key: item[key] for key in ("onset", "offset", "label")}
        body = {"recording": item["recording"], "detection": detection, "nothing_else": True}

        def overlap(event: Event) -> float:
            return float(min(event.offset, item["offset"]) - max(event.onset, item["onset"]))

        heard = sorted((event for event in truth if overlap(event) > 0), key=overlap)
        if not heard:
            self.call("verdicts", body | detection | {"verdict": "rejected"})
            return "rejected"
        right = any(event.label == item["label"] for event in heard)
        label = item["label"] if right else heard[-1].label
        # A detection may span several calls. It is trimmed to one, and the others are drawn.
        *drawn, main = calls = [event for event in heard if event.label == label]
        for event in drawn:
            self._accept(event, {"recording": item["recording"]})
        start, end = min(item["onset"], main.onset), max(item["offset"], main.offset)
        alone = all(e in calls for e in truth if e.onset < end and e.offset > start)
        self._accept(main, body | {"nothing_else": alone})
        return "accepted" if right else "relabelled"

    def _accept(self, event: Event, body: Item) -> None:
        stretch = {"onset": event.onset, "offset": event.offset, "label": event.label}
        self.call("verdicts", body | stretch | {"verdict": "accepted"})


@contextlib.contextmanager
def _reviewing(audio: Path, project: Path) -> Iterator[Reviewer]:
    passed = (_LABELS, _SPLITS, _MODEL, _TRAIN_FLAGS, _FINE_TUNE)
    command = [sys.executable, "-m", "sed_tf", "review", f"--audio={audio}", f"--out={project}"]
    command += [f"--{flag.name}={flag.value}" for flag in passed]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout is not None
            if not (address := process.stdout.readline().strip()):
                raise SedError("sed-tf review did not start, for the reason above")
            with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
                yield Reviewer(client)
        finally:
            process.terminate()


def _copy(paths: dict[str, Path], names: Sequence[str], folder: Path) -> Path:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(paths[name], folder / name)
    return folder


def main(arguments: list[str]) -> None:
    options.no_arguments(arguments)
    for flag in (_LABELS, _MODEL):
        FLAGS.required(flag)
    paths, out = find_audio(Path(FLAGS.required(_AUDIO))), Path(FLAGS.required(_OUT))
    splits = read_splits(Path(FLAGS.required(_SPLITS)), paths)
    truth = read_labels(FLAGS.required(_TRUTH)).events
    out.mkdir(parents=True)
    audio = _copy(paths, list(splits), out / "audio")
    test_names = [name for name in splits if splits[name].split == "test"]
    test_audio = _copy(paths, test_names, out / "test")
    test_labels = {name: truth[name] for name in test_names}

    def report(picks: str, number: int, answers: list[str], model: Path) -> None:
        f1 = sed_tf.evaluate(model, audio=test_audio, labels=test_labels)["f1_micro"]
        counts = (answers.count(kind) for kind in ("accepted", "relabelled", "rejected"))
        print(picks, number, *counts, f"{f1:.4f}", sep="\t", flush=True)

    print("picks", "round", "accepted", "relabelled", "rejected", "test_f1", sep="\t")
    report("none", 0, [], Path(_MODEL.value))
    for picks in _PICKS.value or ("useful", "random"):
        chance, answers = random.Random(_SEED.value), []
        with _reviewing(audio, out / picks) as reviewer:
            reviewer.wait()
            for number in range(1, _ROUNDS.value + 1):
                for item in itertools.islice(reviewer.questions(picks, chance), _ANSWERS.value):
                    assert splits[item["recording"]].split == "train"
                    answers.append(reviewer.answer(item, truth[item["recording"]]))
                reviewer.call("retrain", {})
                report(picks, number, answers, reviewer.wait())


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
