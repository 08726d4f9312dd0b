"""Usage: python -m experiments.review_loop --audio=DIR --truth=FILE --labels=FILE --splits=FILE
           --model=MODEL --out=DIR [--train_flags="..."]

Measures what reviewing is worth. It starts sed-tf review on a model that was trained on a few
--labels, answers its questions from the --truth over HTTP, and retrains after each round. It does
so for the "most useful" queue and for detections picked at random, and prints each round's micro
frame F1 on the test split. Only recordings that --splits calls train are asked about.
"""

import contextlib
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

    def next_question(self, picks: str, chance: random.Random) -> Item | None:
        if picks != "random":
            return next(iter(self.call("queue", name=picks, limit=1)["items"]), None)
        waiting = self.call("queue", name="confident", limit=1)["waiting"]
        skip = chance.randrange(max(waiting, 1))
        return next(iter(self.call("queue", name="confident", skip=skip, limit=1)["items"]), None)

    def answer(self, item: Item, truth: Sequence[Event]) -> str:
        """Give one verdict, as a listener would: accept it with its true ends and class, or not."""
        detection = {key: item[key] for key in ("onset", "offset", "label")}

        def overlap(event: Event) -> float:
            return float(min(event.offset, item["offset"]) - max(event.onset, item["onset"]))

        heard = [event for event in truth if overlap(event) > 0]
        same = [event for event in heard if event.label == item["label"]]
        body = {"recording": item["recording"], "detection": detection}
        if not heard:
            self.call("verdicts", body | detection | {"verdict": "rejected"})
            return "rejected"
        # A detection may span several calls of a song. Each gets its true ends.
        for event in same or [max(heard, key=overlap)]:
            stretch = {"onset": event.onset, "offset": event.offset, "label": event.label}
            self.call("verdicts", body | stretch | {"verdict": "accepted"})
        return "accepted" if same else "relabelled"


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
                for _ in range(_ANSWERS.value):
                    if item := reviewer.next_question(picks, chance):
                        assert splits[item["recording"]].split == "train"
                        answers.append(reviewer.answer(item, truth[item["recording"]]))
                reviewer.call("retrain", {})
                report(picks, number, answers, reviewer.wait())


if __name__ == "__main__":
    sys.exit(cli.run(sys.modules[__name__], sys.argv[1:]))
