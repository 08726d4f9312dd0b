import collections
import json

import pytest
from helpers import sed_tf
from sounds import flags, make_corpus

from data_prep.crossval import Protocol, cross_validate, make_folds
from sed_tf import SedError
from sed_tf.models import presets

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
    with pytest.raises(SedError, match="--folds"):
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
