import csv
import subprocess
import sys

import pytest
from helpers import ROOT, sed_tf

import sed_tf as library


def experiment(name, *arguments):
    command = [sys.executable, "-m", f"experiments.{name}", *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("path", sorted(ROOT.glob("experiments/*/*.flags")), ids=lambda p: p.stem)
def test_each_flag_file_names_a_thesis_preset(trained, tmp_path, path):
    command = "crossval" if path.parent.name == "real_life" else "train"
    given = f"--flagfile={path}", f"--features={trained.features}", f"--out={tmp_path}"
    assert f"thesis_{path.stem} preset needs thesis" in sed_tf(command, *given, status=1).stderr


def test_a_search_and_its_tables(trained, tmp_path):
    given = f"--features={trained.features}", f"--out={tmp_path}/search", "--try_units=1,16"
    settings = "--conv_channels=", "--max_frames=60000", "--learning_rate=0.02"
    _, best, worst = (
        line.split("\t") for line in experiment("search", *given, *settings).splitlines()
    )
    assert (best[2], worst[2]) == ("16", "1") and float(best[0]) > float(worst[0])
    experiment("tables", given[0], f"--out={tmp_path}/t", f"=1+1={worst[4]}", f"a|b={best[4]}")
    with (tmp_path / "t/table_5_5.csv").open() as file:
        _, first, second = csv.reader(file)
    old, new = (library.evaluate(row[4], trained.features)["f1_micro"] for row in (worst, best))
    assert first[0] == "'=1+1" and "a\\|b" in (tmp_path / "t/table_5_3.md").read_text()
    assert second[3::3] == [f"{100 * new:.1f}", f"{100 * (new - old) / (1 - old):.1f}"]
    assert len(list((tmp_path / "t").glob("figure_*.png"))) == 4


def test_a_model_of_clear_tones_agrees_with_itself_however_they_are_cut(trained):
    printed = experiment("steadiness", f"--model={trained.model}", trained.audio / "r00.wav")
    scores = dict(line.split("\t") for line in printed.splitlines()[1:])
    assert len(scores) == 4 and all(float(f1) > 0.9 for f1 in scores.values())
