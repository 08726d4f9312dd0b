import dataclasses
import importlib
import shlex
import subprocess
from collections.abc import Mapping

import numpy as np
import pytest
from helpers import ROOT, refused, sed_tf

from sed_tf import SettingError, cli
from sed_tf.cli.options import Flags
from sed_tf.settings import Settings, setting


@dataclasses.dataclass(frozen=True)
class Example(Settings):
    units: int = setting(1, "", low=1)
    rate: float | None = setting(None, "")
    tune: bool = setting(True, "")
    name: str = setting("", "")
    widths: tuple[int, ...] = setting((4,), "")
    files: tuple[str, ...] = setting((), "", commas=False)
    limits: Mapping[str, float] = setting({}, "", high=1)


def parsed(*arguments):
    flags = Flags()
    flags.define(Example)
    assert flags.parse(arguments) == []
    return flags.read(Example())


def test_a_repeated_list_or_mapping_is_used_whole():
    given = "--widths=1,2 --widths 3 --files=a,b --files=c --limits=x=0.5 --limits=y=1,z=0"
    expected = Example(widths=(1, 2, 3), files=("a,b", "c"), limits={"x": 0.5, "y": 1, "z": 0})
    assert parsed(*given.split()) == expected
    assert parsed("--widths=").widths == ()


@pytest.mark.parametrize(
    "given", ["--units=2 --units 3", "--tune --notune", "--limits=a=0.1 --limits=a=0.2"]
)
def test_two_values_for_one_setting_are_refused(given):
    with pytest.raises(SettingError, match=given[2:6]):
        parsed(*given.split())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("--units=1.5", "--units=1.5 will not do; give an integer"),
        ("--rate=0,6", "--rate=0,6 will not do; give a number"),
        ("--tune=maybe", "--tune=maybe will not do; give true or false"),
        ("--widths=1;2", "--widths=1;2 will not do; give integers with commas between"),
        ("--unit=1", "no flag is named --unit; did you mean --units?"),
        ("--colour", "no flag is named --colour; see --help"),
    ],
)
def test_a_mistake_gets_its_remedy(given, message):
    with pytest.raises(SettingError) as error:
        parsed(given)
    assert str(error.value) == message


def test_a_tilde_is_the_home_folder(monkeypatch):
    monkeypatch.setenv("HOME", "/home/a")
    found = parsed("--name=~/out", "--files=~", "--files=~root", "--files=b/~/c")
    assert (found.name, found.files) == ("/home/a/out", ("/home/a", "~root", "b/~/c"))
    assert Flags().parse(["~/a.wav"]) == ["/home/a/a.wav"]
    flags = Flags()
    separator = flags.string("class_separator", None, "Not a path.")
    flags.parse(["--class_separator=~"])
    assert separator.value == "~"


def test_a_flag_overrides_a_flag_file_wherever_it_stands(tmp_path):
    (tmp_path / "inner").write_text("# A comment\n--units=2\n--rate=1\n\n--widths=8\n")
    (tmp_path / "outer").write_text(f"--rate=2\n--flagfile={tmp_path}/inner\n")
    found = parsed("--units=3", f"--flagfile={tmp_path}/outer", "--widths=9")
    assert found == Example(units=3, rate=2, widths=(9,))
    with pytest.raises(SettingError, match="--rate is given as both"):
        parsed(f"--flagfile={tmp_path}/outer", f"--flagfile={tmp_path}/inner")


@pytest.mark.parametrize(
    "changes",
    [
        {"units": "8"},
        {"units": 8.5},
        {"units": True},
        {"units": None},
        {"rate": float("nan")},
        {"tune": "false"},
        {"name": 3},
        {"widths": 16},
        {"widths": "16"},
        {"limits": {"a": "high"}},
        {"limits": {"a": 2}},
        {"limits": "a"},
    ],
)
def test_a_python_value_that_does_not_fit_is_named(changes):
    with pytest.raises(SettingError, match=f"^{next(iter(changes))}="):
        Example(**changes)


def test_python_values_with_one_meaning_are_accepted(tmp_path):
    found = Example(1e3, np.float32(2), name=tmp_path, widths=[np.int64(2)], limits=("a=1",))
    assert found == Example(1000, 2.0, name=str(tmp_path), widths=(2,), limits={"a": 1.0})
    assert type(found.units) is type(found.widths[0]) is int


def test_all_commands_load_in_one_process_with_their_own_flags():
    modules = {name: importlib.import_module(f"sed_tf.cli.{name}") for name in cli.COMMANDS}
    assert "--units" in modules["train"].FLAGS.help()
    assert "--units" not in modules["detect"].FLAGS.help()


def test_help_shows_the_way():
    assert "\n  --browser, --nobrowser\n" in sed_tf("help", "review").stdout
    assert refused("summarise").endswith("did you mean summarize?")


def test_the_command_line_writes_settings_as_flags():
    given = "train", "--features=f", "--out=m", "--units=0"
    assert "error: --units=0 is too low" in sed_tf(*given, status=1).stderr
    assert sed_tf("--version").stdout.startswith("sed-tf 0.")


def test_flags_override_the_defaults_of_make(tmp_path):
    (tmp_path / "flags").write_text("--preset=accurate\n")
    variables = "PRESET=thesis", f"FLAGS=--out=mine --flagfile={tmp_path}/flags"
    printed = subprocess.check_output(["make", "-sn", "train", *variables], cwd=ROOT, text=True)
    _, _, *given = shlex.split(printed[printed.index('".venv/bin/sed-tf"') :].replace("\\\n", ""))
    assert given == ["--features=out/features", "--out=mine", f"--flagfile={tmp_path}/flags"]


def test_make_does_not_put_the_demo_in_place_of_given_labels():
    command = ["make", "-sn", "features", "LABELS=mine.tsv"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode and "need AUDIO=DIR" in done.stderr
