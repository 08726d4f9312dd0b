"""Holding verdicts out, retraining on the rest, and going back."""

import json
import shutil

from helpers import contents
from reports import MODEL
from reviews import opened
from sounds import make_corpus

from sed_tf import Model
from sed_tf.review import holdout
from sed_tf.review.project import GIVEN, RETRAINED, Project
from sed_tf.review.retraining import starting_model
from sed_tf.review.verdicts import Verdict, read_verdicts


def test_a_fifth_of_the_new_blocks_is_held_out_until_the_next_round():
    first = [Verdict(f"r{i}", t, t + 1, "owl", "accepted") for i in range(20) for t in (1, 5)]
    second = [Verdict("long", 60 * i + 1, 60 * i + 2, "owl", "rejected") for i in range(10)]
    trained, held_out = holdout.split(first, [])
    assert len(held_out) == 8 and not holdout.blocks(trained) & holdout.blocks(held_out)
    trained, held_out = holdout.split(first + second, first)
    assert len(held_out) == 2 and set(first) <= set(trained)


def test_scarce_examples_and_events_in_a_longer_checked_stretch_are_not_held_out():
    rare = [Verdict(f"r{i}", 1, 2, "rare", "accepted") for i in range(5)]
    checked = [Verdict("long", 60 * i + 1, 60 * i + 2, "owl", "accepted") for i in range(20)]
    checked.append(Verdict("long", 0, 1200, "", "checked"))
    assert holdout.split(rare + checked, [])[1] == []
    assert len(holdout.split(rare, [], ["rare"] * 5)[1]) == 1


def test_only_a_model_begun_in_the_app_starts_afresh_for_a_new_class(tmp_path):
    project = Project(tmp_path, tmp_path)
    own = project.add(RETRAINED, Model.load(shutil.copytree(MODEL, tmp_path / "model")), None)
    given = project.add(GIVEN, Model.load(MODEL), None)
    old, new = ([Verdict("r", 1, 2, label, "accepted")] for label in ("low", "owl"))
    assert starting_model(project, own.name, old) and starting_model(project, given.name, new)
    assert starting_model(project, own.name, new) is None


def test_the_loop(tmp_path):
    corpus = make_corpus(tmp_path, count=16, seed=300)
    truth = dict(corpus.table)
    names = sorted(truth)
    corpus.table = {name: truth[name] for name in names[:5]}
    corpus.save_labels()
    splits = dict(zip(names, ["train", "train", "val", "val", "test"], strict=False))
    (tmp_path / "splits.csv").write_text(
        "filename,split\n" + "".join(f"{name},{split}\n" for name, split in splits.items())
    )
    options = {"model": MODEL, "labels": [corpus.labels], "splits": tmp_path / "splits.csv"}
    before, out = contents(corpus.root), tmp_path / "project"
    with opened(corpus.audio, out, train_flags="--max_frames=30000", **options) as app:
        assert "nothing to learn" in app.post("retrain", 400)["detail"]
        app.post("classes", name="whistle")
        first_queue = app.queue("useful")
        assert {item["recording"] for item in first_queue} == set(names[5:])
        for item in first_queue[:40]:
            label = "whistle" if item["label"] == "high" else item["label"]
            app.answer(item, "accepted", label=label)

        app.post("retrain")
        assert "still running" in app.post("retrain", 400)["detail"]
        app.post("stop")
        assert app.wait("stopped")["current"] == "given-1"
        app.post("retrain")
        app.answer(first_queue[40], "rejected")  # Reviewing goes on meanwhile.
        state = app.wait()
        assert state["current"] == "round-1" and app.queue("useful") != first_queue[41:]
        assert "whistle" in Model.load(state["models"][1]["folder"]).classes

        held_out = read_verdicts(out / "models" / "round-1" / "held_out.csv")
        rows = app.get("comparison", old="given-1", new="round-1")
        compared = sum(row[kind]["all"] for row in rows for kind in ("accepted", "rejected"))
        assert 0 < len(held_out) <= compared <= len(held_out) + 1
        assert all(
            r["accepted"]["old"] == r["accepted"]["all"] for r in rows if r["label"] == "mid"
        )
        manifest = json.loads((out / "cache" / "features" / "manifest.json").read_text())
        assert "whistle" in manifest["classes"] and state["held_out"]
        assert [r["name"] for r in manifest["recordings"] if "test" in r["parts"]] == [names[4]]

        app.post("model", name="given-1")
        app.wait()
        assert sorted(map(str, app.queue())) == sorted(map(str, first_queue[41:]))
    assert contents(corpus.root).items() >= before.items()


def test_a_failed_retraining_says_why_and_keeps_the_model(tmp_path):
    corpus = make_corpus(tmp_path, count=2)
    with opened(corpus.audio, tmp_path / "out", model=MODEL, features_flags="--workers=0") as app:
        app.answer(app.queue()[0], "accepted")
        app.post("retrain")
        state = app.wait("failed")
        assert "--workers" in state["job"]["detail"] and state["current"] == "given-1"
