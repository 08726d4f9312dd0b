import collections
import json

import pytest
import soundfile
from helpers import sed_tf
from sounds import flags, make_corpus

from data_prep import extract_features, refit_front_end
from data_prep.demo_sounds import DemoSettings, write_demo_sounds
from data_prep.mixtures import MixSettings, mix
from sed_tf import Event, SedError
from sed_tf.labels import read_labels
from sed_tf.models import presets
from sed_tf.training.crossval import Protocol, cross_validate, make_folds

TINY = {"layers": 1, "units": 8, "batch_size": 30, "learning_rate": 0.02, "max_frames": 80_000}


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    corpus = make_corpus(tmp_path_factory.mktemp("folds"), count=20, seconds=4)
    rows = [f"r{i:02d}.wav,{'street' if i < 10 else 'home'},g{i // 2}" for i in range(20)]
    (corpus.root / "contexts.csv").write_text("\n".join(["filename,context,group", *rows]))
    return corpus.extract(preset="thesis", splits=corpus.root / "contexts.csv")


def test_folds_keep_groups_whole_balance_contexts_and_test_everything_once(features):
    tested = []
    for fold in make_folds(features, Protocol()):
        counts = collections.Counter((r.context, *r.parts) for r in fold.recordings)
        assert sorted(counts.values()) == [2, 2, 2, 2, 6, 6]
        assert len({(r.group, *r.parts) for r in fold.recordings}) == 10
        tested += [r.name for r in fold.recordings if "test" in r.parts]
    assert sorted(tested) == [r.name for r in features.recordings]
    with pytest.raises(SedError, match="folds=11"):
        make_folds(features, Protocol(folds=11))


def test_own_folds_get_a_validation_part(features, tmp_path):
    rows = [f"r{i:02d}.wav\t{i // 10}" for i in range(20)]
    (tmp_path / "f.tsv").write_text("\n".join(["filename\tfold", *rows]))
    first, _ = make_folds(features, Protocol(fold_files=str(tmp_path / "f.tsv")))
    splits = [split for recording in first.recordings for split in recording.parts]
    assert splits[:10] == ["test"] * 10 and sorted(splits[10:]) == ["train"] * 8 + ["val"] * 2


def test_folds_run_as_separate_jobs_and_are_summarised(features, tmp_path):
    recipe, protocol = presets.preset("thesis", **TINY), Protocol(folds=2, restarts=2)
    assert cross_validate(features.folder, tmp_path, recipe, protocol.replace(fold=2))[
        "folds_done"
    ] == [2]
    assert not (tmp_path / "summary.json").exists()
    given = f"--features={features.folder}", f"--out={tmp_path}", "--preset=thesis", *flags(TINY)
    done = sed_tf("crossval", *given, "--folds=2", "--restarts=2", "--json")
    assert "fold1/restart2" in done.stderr and "fold2" not in done.stderr
    summary = json.loads(done.stdout)
    folds = [json.loads((tmp_path / f"fold{n}/scores.json").read_text()) for n in (1, 2)]
    a, b = (fold["f1_micro"] for fold in folds)
    assert summary["mean"]["f1_micro"] == pytest.approx((a + b) / 2) and min(a, b) > 0.5
    assert summary["deviation"]["f1_micro"] == pytest.approx(abs(a - b) / 2**0.5)
    assert set(summary["mean"]["contexts"]) == {"home", "street"}
    for fold in folds:
        assert fold["restart_val_f1"][int(fold["model"][-1]) - 1] == max(fold["restart_val_f1"])
    means = [
        json.loads(p.read_text())["band_means"]
        for p in sorted(tmp_path.glob("*/restart1/model.json"))
    ]
    assert means[0] != means[1]
    found = read_labels(tmp_path / "detections.tsv").events
    assert list(found) == [r.name for r in features.recordings] and any(found.values())


def test_a_fold_trains_on_no_copy_of_its_test_audio(tmp_path):
    corpus = make_corpus(tmp_path, 6)
    waves = [soundfile.read(corpus.audio / f"r0{index}.wav")[0] for index in range(6)]
    corpus.add("copy.mp3", corpus.table["r00.wav"], waves[0], 8000)
    trained = next(r.name for r in corpus.extract().recordings[2:] if "train" in r.parts)
    soundfile.write(corpus.audio / "unlabelled.wav", waves[int(trained[2])][500:], 8000)
    for fold in make_folds(corpus.extract(), Protocol(folds=3)):
        parts = {recording.name: list(recording.parts) for recording in fold.recordings}
        assert parts["copy.mp3"] == parts["r00.wav"]
        assert bool(fold.unlabelled()) == (parts[trained] == ["train"])


def test_mixtures_that_share_clips_stay_in_one_fold(tmp_path):
    write_demo_sounds(tmp_path / "clips", DemoSettings(clips_per_class=5))
    settings, out = MixSettings(minutes=1, recording_seconds=6), tmp_path / "mixed"
    mix(tmp_path / "clips", out, settings)
    given = out / "audio", tmp_path / "f", out / "labels.tsv"
    with pytest.raises(SedError, match="train_groups"):
        make_folds(extract_features(*given), Protocol())
    mix(tmp_path / "clips", out, settings.replace(train_groups=3))
    folds = make_folds(extract_features(*given, out / "splits.tsv"), Protocol())
    tested = [{r.group for r in fold.recordings if "test" in r.parts} for fold in folds]
    assert sorted(map(list, tested)) == [["test"], ["train1"], ["train2"], ["train3"], ["val"]]


def test_a_folds_front_end_comes_from_its_own_training_audio(tmp_path):
    corpus = make_corpus(tmp_path, 3)
    corpus.table["r00.wav"] += [Event(i, i + 0.012, "tick") for i in range(1, 7)]
    corpus.save_labels()
    features = corpus.extract()
    with pytest.raises(SedError, match="refit"):
        cross_validate(features, tmp_path / "runs")
    for number, fold in enumerate(make_folds(features, Protocol(folds=3))):
        own = refit_front_end(fold, tmp_path / f"fold{number}")
        assert own.front_end.hop_samples == (32 if "train" in own.recordings[0].parts else 192)
        assert [r.parts for r in own.recordings] == [r.parts for r in fold.recordings]
        assert len(next(own.blocks(own.recordings[0]))) == own.recordings[0].frames


@pytest.mark.parametrize(
    "settings", [{"folds": 5, "fold_files": "f.tsv"}, {"restarts": 1, "side_by_side": True}]
)
def test_settings_that_can_have_no_effect_are_refused(settings):
    with pytest.raises(SedError, match="has no effect"):
        Protocol(**settings)
