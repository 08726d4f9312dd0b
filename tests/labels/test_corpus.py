"""Matching labels to recordings, splits and folds, and detections that read back."""

import json
import random

import pytest

from sed_tf.errors import SedError
from sed_tf.events import Event
from sed_tf.labels import LabelOptions, labels_for, read_detections, read_labels
from sed_tf.labels.formats import writers
from sed_tf.labels.names import NameIndex
from sed_tf.labels.splits import read_durations, read_folds, read_splits

HEADER = "filename\tonset\toffset\tevent_label\n"
DOG, CAT = "1\t2\tdog\n", "1\t2\tcat\n"


def heard(labels):
    return {name: [event.label for event in events] for name, events in labels.events.items()}


NAMES = ["n/x.wav", "s/x.wav", "n/e\u0301.WAV", "a b (1).flac", "t_1.5.wav", "d.wav", "d.mp3"]


@pytest.mark.parametrize(
    "written, name",
    [
        ("C:\\field\\n\\x.wav", "n/x.wav"),
        ("./s/x", "s/x.wav"),
        ("audio/s/x.flac", "s/x.wav"),
        ("é.wav", "n/e\u0301.WAV"),
        ("/mnt/old/É.wav", "n/e\u0301.WAV"),
        ("/data/upload/1/01234567-a_b_1.flac", "a b (1).flac"),
        ("t_1.5", "t_1.5.wav"),
        ("d.mp3", "d.mp3"),
        ("abcdefghijk_30000", "Yabcdefghijk_30.000_40.000.wav"),
        ("w/x.wav", None),
        ("n/d.wav", None),
        ("t_1", None),
        ("20240101-d.wav", None),
        ("", None),
    ],
)
def test_names(written, name):
    assert NameIndex([*NAMES, "Yabcdefghijk_30.000_40.000.wav"]).find(written, "") == name


@pytest.mark.parametrize("written", ["x.wav", "d", "D:\\w\\x.wav"])
def test_two_recordings_match_one_name(written):
    with pytest.raises(SedError, match="here: .* matches 2 recordings"):
        NameIndex(NAMES).find(written, "here")


def test_files_beside_recordings(write, tmp_path, logged):
    raven = "Selection\tBegin Time (s)\tEnd Time (s)\tSpecies\n1\t1\t2\twren\n"
    write(
        {
            "n/x.txt": DOG,
            "s/x.wav.txt": CAT,
            "r.Table.1.selections.txt": raven,
            "q_annotations_AB.txt": "",
            "notes.txt": CAT,
            "lost.txt": DOG,
            "bad.txt": DOG,
            "README.txt": "1 2 3",
            "._r.txt": "\0",
            "splits.tsv": "filename\tsplit\nr.wav\ttrain\n",
            "log.txt": "Battery low",
            "r.json": '{"gain": 3}',
            "u.wav.detections.txt": DOG,
            "found.tsv": HEADER[:-1] + "\tconfidence\nu.wav\t1\t2\tdog\t0.5\n",
        }
    )
    names = ["n/x.wav", "s/x.wav", "r.wav", "q.wav", "notes.wav", "u.wav"]
    labels = labels_for(dict.fromkeys(names, 9.0), tmp_path, None, unreadable=["bad.wav"])
    assert heard(labels) == dict(
        zip(names, [["dog"], ["cat"], ["wren"], [], ["cat"]], strict=False)
    )
    assert "1 (u.wav)" in logged.text and "1 of its names: lost.txt" in logged.text
    assert "bad" not in logged.text


@pytest.mark.parametrize(
    "files",
    [
        {"meta/n/x.ann": DOG, "meta/s/x.ann": CAT},
        {"audio/n/l.tsv": HEADER + "x.wav\t" + DOG, "audio/s/l.tsv": HEADER + "x.wav\t" + CAT},
        {"l.tsv": f"{HEADER}n\\x\t{DOG}s\\x\t{CAT}w\\x\t{CAT}"},
    ],
)
def test_namesakes_in_different_folders(write, tmp_path, files):
    write(files)
    labels = labels_for({"audio/n/x.wav": 9, "audio/s/x.wav": 9}, tmp_path, None)
    assert heard(labels) == {"audio/n/x.wav": ["dog"], "audio/s/x.wav": ["cat"]}


def test_label_folder_of_any_name(write, tmp_path):
    write({"truth/x.txt": DOG})
    assert heard(labels_for({"wav/x.wav": 9}, tmp_path, None)) == {"wav/x.wav": ["dog"]}


def test_one_track_for_the_only_recording(write, tmp_path):
    path = write({"Label Track.txt": DOG})
    assert heard(labels_for({"x.wav": 9}, tmp_path, path)) == {"x.wav": ["dog"]}


@pytest.mark.parametrize(
    "files, message",
    [
        ({"l.tsv": HEADER + "y.wav\t" + DOG}, "no name matches.*y.wav.*x.wav"),
        ({"l.tsv": f"{HEADER}n/x.wav\t{DOG}s/x.wav\t{CAT}"}, "all match the recording x.wav"),
        ({"x.txt": DOG + "1500\t2500\tdog\n"}, "line 2.*2500 s.*--time_unit=ms"),
        ({"x.txt": "von\tbis\tArt\n" + DOG, "y.txt": DOG}, "--onset_column"),
        ({"x.wav.detections.txt": DOG}, "not taken for labels"),
    ],
)
def test_refusals(write, tmp_path, files, message):
    write(files)
    with pytest.raises(SedError, match=message):
        labels_for({"x.wav": 9}, tmp_path, None)


def test_small_overshoots_are_clipped(write, tmp_path):
    write({"x.txt": "8\t9.5\tdog\n9.1\t9.2\tcat\n"})
    assert labels_for({"x.wav": 9}, tmp_path, None).events == {"x.wav": [Event(8, 9, "dog")]}


def test_crowded_labels_need_spans(write, tmp_path):
    rows = "".join(f"{600 + 10 * i}\t{601 + 10 * i}\towl\n" for i in range(30))
    spans = "file,start,end\nx,12:00,15:00\nx,600,750\nx,0,5\ny,0,60\nz,0,10\n"
    path = write({"heard.csv": spans, "x.txt": rows + "30000\t30001\tcar\n", "z.txt": DOG})
    durations = {"x.wav": 36000, "y.wav": 36000, "z.wav": 9}
    with pytest.raises(SedError, match="--spans.*--fully_labelled"):
        labels_for(durations, tmp_path, tmp_path / "x.txt")
    whole = labels_for(durations, tmp_path, tmp_path / "x.txt", LabelOptions(fully_labelled=True))
    assert whole.annotations["x.wav"].known("owl") == [(0, 36000)]
    labels = labels_for(durations, tmp_path, None, LabelOptions(spans=str(path)))
    known = {name: a.known("owl") for name, a in labels.annotations.items()}
    assert known == {"x.wav": [(0, 5), (600, 900)], "y.wav": [(0, 60)], "z.wav": [(0, 9)]}
    assert labels.events["y.wav"] == []
    assert read_labels(tmp_path, LabelOptions(spans=str(path))).events["y"] == []
    assert (
        len(labels_for({"x.wav": 1000, "z.wav": 9}, tmp_path, write({"x.txt": rows})).events) == 1
    )


def test_many_recordings_with_one_file_name(write, tmp_path):
    path = write({"l.tsv": HEADER + "".join(f"C:\\{i}\\a.flac\t{DOG}" for i in range(5000))})
    assert len(labels_for({f"{i}/a.wav": 9 for i in range(5000)}, tmp_path, path).events) == 5000


def test_splits(write):
    names = ["a.wav", "b.wav", "c.wav"]
    text = "File;Split;Scene;Group\na;Validation;bus;1\nb.wav;eval\nc;;home\nc;Train\ngone;test"
    found = read_splits(write({"s.csv": text.replace("gone;test", "gone;train")}), names)
    assert list(found.values()) == [("val", "bus", "1"), ("test", "", ""), ("train", "home", "")]
    assert read_splits(write({"s.csv": "filename,group\na,1"}), names) == {"a.wav": ("", "", "1")}
    for wrong, message in (
        (text, "both test and eval"),
        ("filename,split\na,train\na.wav,test", "line 3: a.wav has both"),
        ("filename,split\na,tarin", "not a split"),
        ("filename,fold\na,1", "no split"),
    ):
        with pytest.raises(SedError, match=message):
            read_splits(write({"s.csv": wrong}), names)


def test_folds(write, tmp_path):
    names = ["a.wav", "b.wav", "c.wav"]
    expected = [
        {"a.wav": "test", "b.wav": "train", "c.wav": "test"},
        {"a.wav": "train", "b.wav": "test", "c.wav": "train"},
    ]
    assert read_folds(write({"f.csv": "filename,fold\na,2\nb,10\nc,2.0"}), names) == expected
    lists = {
        "bus_fold1_test": "audio/a.wav\tbus\r\n",
        "home_fold1_evaluate": "audio/c.wav\thome\t1\t2\tdog\n",
        "bus_fold2_test": "audio/b.wav\n",
    }
    write({f"evaluation_setup/{name}.txt": text for name, text in lists.items()})
    assert read_folds(tmp_path, names) == expected
    write({"evaluation_setup/bus_fold2_train.txt": "audio/a.wav\n"})
    assert read_folds(tmp_path, names)[1] == {"a.wav": "train", "b.wav": "test"}
    write({"evaluation_setup/bus_fold2_train.txt": "audio/b.wav\n"})
    with pytest.raises(SedError, match="both the split"):
        read_folds(tmp_path, names)


def test_durations(write):
    assert read_durations(write({"d.csv": "File;Length\na.wav;1:00,5\n"})) == {"a.wav": 60.5}
    assert read_durations(write({"d.csv": "filename,duration_ms\na.wav,1500"})) == {"a.wav": 1.5}


@pytest.mark.parametrize("format", writers.FORMATS)
def test_detections_read_back(tmp_path, format):
    rng = random.Random(2)
    classes = ["=1+1", "'=x", "-", "NA", "a", "A", "a, b; c", '"q" r', "鳥", "01", "start"]
    for trial in range(15):
        table = {
            name: [
                Event(i + rng.randrange(999) / 1e6 * (i == 0), i + 0.5, rng.choice(classes), 0.125)
                for i in range(rng.randrange(4))
            ]
            for name in rng.sample(["=a.wav", "#1.wav", "n/é, x.flac", "x.wav", "x.mp3"], 3)
        }
        path = tmp_path / f"{trial}.{format}"
        if format in ("audacity", "raven"):
            for name, events in table.items():
                file = path / writers.detection_name(name, format)
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("w", encoding="utf-8") as stream:
                    writers.write_recording(stream, events, format, 8000)
        else:
            with path.open("w", encoding="utf-8") as stream:
                writers.write_table(stream, table.items(), writers.format_for(path))
            assert writers.is_detections(path)
        if format == "audacity":
            table = {n: [e._replace(confidence=None) for e in found] for n, found in table.items()}
        assert read_detections(path) == table


def test_formulas_stay_text_and_labels_are_not_detections(tmp_path):
    for format in ("csv", "jsonl"):
        with (tmp_path / format).open("w") as stream:
            table = [("b.wav", []), ("@a.wav", [Event(0, 1, "=1+1")])]
            writers.write_table(stream, table, format, confidence=False)
        assert not writers.is_detections(tmp_path / format)
    assert (tmp_path / "csv").read_text().endswith("b.wav,,,\n'@a.wav,0.000000,1.000000,'=1+1\n")
    assert json.loads((tmp_path / "jsonl").read_text().splitlines()[0]) == {"filename": "b.wav"}


@pytest.mark.parametrize("format", ["tsv", "raven", "audacity"])
def test_tabs_guard_formulas_but_not_youtube_ids(tmp_path, format):
    cells = {"=1+1": "'=1+1", "@A(1)": "'@A(1)", "-2+3": "'-2+3", "'=x": "''=x", "'-x": "''-x"}
    cells["-0Dd_lO-30000.wav"] = "-0Dd_lO-30000.wav"
    events = [Event(i, i + 1, label) for i, label in enumerate(cells)]
    with (path := tmp_path / "a.txt").open("w") as stream:
        if format == "tsv":
            writers.write_table(stream, [("a", events)], format, confidence=False)
        else:
            writers.write_recording(stream, events, format, 8000)
    written = [line.split("\t")[-1] for line in path.read_text().splitlines()]
    assert written[-len(cells) :] == list(cells.values())
    assert read_labels(path).events == {"a": events}


@pytest.mark.parametrize("extra", ["", "# checked\n", "Total,,,,\n", "c.wav,1,2,e\u0301,nan\n"])
def test_own_detections_read_as_any_table_does(write, extra):
    text = "filename,onset,offset,event_label,confidence\nb.wav,,,,\n"
    path = write({"d.csv": text + "a.wav,3,4,'=x,0.5\na.wav,1,2,owl?,0.25\n" + extra})
    found = read_detections(path)
    assert [*found.items()] == [*read_detections([path]).items()]
    assert found["a.wav"] == [Event(1, 2, "owl?", 0.25), Event(3, 4, "=x", 0.5)]


def test_no_column_of_a_splits_file_is_ignored(write, logged):
    names = ["a.wav", "b.wav", "c.wav"]

    def groups(text, **options):
        found = read_splits(write({"s.csv": text}), names, LabelOptions(**options))
        return [row.group for row in found.values()]

    assert groups("filename,split,Site ID\na,train,n\nb,,n\nc,,s") == ["n", "n", "s"]
    assert groups("filename,site\na,pond\nb,Pond\nc,Pond") == ["Pond"] * 3
    assert groups("filename,recorder,site\na,1,n\nb,2,n\nc,3,s") == ["n", "n", "s"]
    with pytest.raises(SedError, match="grouped by recorder, site"):
        groups("filename,recorder,site\na,1,n\nb,2,n\nc,2,s")
    unknown = "filename,split,Ort\na,train,n\nb,,n\nc,,s"
    with pytest.raises(SedError, match="'Ort'.*--ignore_columns"):
        groups(unknown)
    assert groups(unknown, ignore_columns=("Ort",)) == ["", "", ""]
    groups("filename,split,notes\na,train,windy")
    assert "not used: notes" in logged.text
    assert read_splits({"a": "dev"}, names) == {"a.wav": ("val", "", "")}


def test_a_fold_is_a_number_however_typed_and_never_a_missing_value(write):
    names = ["a.wav", "b.wav", "c.wav"]
    assert len(read_folds(write({"f.csv": "filename,fold\na,１\nb,1\nc,2"}), names)) == 2
    with pytest.raises(SedError, match="a.wav has no fold"):
        read_folds(write({"f.csv": "filename,fold\na,NaN\nb,1\nc,2"}), names)
