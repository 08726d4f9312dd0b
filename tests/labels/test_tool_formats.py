"""The formats of annotation tools, detectors and challenges, and the flags that each may need."""

import datetime
import io
import json
import math
import zipfile

import openpyxl
import pytest
from helpers import SHARED, needs_shared

from sed_tf.cli import labels as command
from sed_tf.errors import LabelError, SettingError
from sed_tf.events import Event
from sed_tf.labels import LabelOptions, labels_for, read_detections, read_labels
from sed_tf.labels.formats.writers import write_recording

WHOLE = [(0, math.inf)]


@pytest.fixture
def read(write):
    def run(name, content, **options):
        text = content if isinstance(content, str) else json.dumps(content, indent=1)
        return read_labels(write({name: text}), LabelOptions(**options))

    return run


def spans(labels):
    return {name: [event[:3] for event in events] for name, events in labels.events.items()}


@pytest.mark.parametrize(
    "label, encoding",
    [
        ("сова", "cp1251"),
        ("żółw", "cp1250"),
        ("フクロウ", "cp932"),
        ("麻雀", "gbk"),
        ("é", "cp1252"),
    ],
)
def test_code_pages_are_never_guessed(tmp_path, label, encoding):
    path, text = tmp_path / "x.txt", f"0\t1\ta\n2\t3\t{label}\n"
    path.write_bytes(text.encode(encoding))
    with pytest.raises(LabelError, match="line 2: is not UTF-8.*--encoding"):
        read_labels(tmp_path)
    assert read_labels(path, LabelOptions(encoding=encoding)).classes == ["a", label]
    path.write_bytes(text.encode("utf-16"))
    assert read_labels(path, LabelOptions(encoding=encoding)).classes == ["a", label]
    path.write_bytes(text.encode())
    with pytest.raises(LabelError, match="is UTF-8"):
        read_labels(path, LabelOptions(encoding=encoding))
    with pytest.raises(SettingError, match="unknown"):
        read_labels(path, LabelOptions(encoding="base64"))


def test_kaleidoscope(read, tmp_path):
    text = (
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,DATE,TIME,AUTO ID*,Fc,Fmin,Fmax,MATCHING,MANUAL ID\n"
    )
    row = "D:\\s,{},x.wav,{},0.5,2024-05-01,05:00:00,PIPPIP,45,40,60,{},{}\n"
    rows = [("n", 1, 1, "PIPPYG"), ("n", 2, 0, "Noise"), ("n", 3, 1, ""), ("s", 1, 0, '"A, B"')]
    labels = read("id.csv", text + "".join(row.format(*r) for r in [*rows, ("s", 4, 1, "NoID")]))
    assert spans(labels) == {
        "n/x.wav": [(1, 1.5, "PIPPYG")],
        "s/x.wav": [(1, 1.5, "A"), (1, 1.5, "B")],
    }
    assert labels.annotations["n/x.wav"].known("PIPPIP") == [(1, 1.5), (2, 2.5)]
    assert labels.annotations["s/x.wav"].known("A") == [(1, 1.5)]
    assert labels.bands["n/x.wav"] == {"PIPPYG": (40000, 60000)}
    assert Event(3, 3.5, "PIPPIP") in read_detections(tmp_path / "id.csv")["n/x.wav"]
    with pytest.raises(LabelError, match="no row was reviewed"):
        read("id.csv", text + row.format(*rows[2]))


BIRDNET = {
    "x.BirdNET.selection.table.txt": "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\t"
    "Low Freq (Hz)\tHigh Freq (Hz)\tCommon Name\tSpecies Code\tConfidence\tBegin Path\t"
    "File Offset (s)\n"
    "1\tSpectrogram 1\t1\t63\t66\t0\t15000\tTawny Owl\ttawowl1\t0.2\t/d/x.wav\t3\n",
    "x.BirdNET.results.csv": "Start (s),End (s),Scientific name,Common name,Confidence,File\n"
    "3.0,6.0,Strix aluco,Tawny Owl,0.2,x.wav\n",
    "k.csv": "INDIR,FOLDER,IN FILE,OFFSET,DURATION,scientific_name,common_name,confidence,lat\n"
    "/d,,x.wav,3.0,3.0,Strix aluco,Tawny Owl,0.2,-1\n",
    "x.wav.BirdNET.results.txt": "3.0\t6.0\tStrix aluco, Tawny Owl\t0.2\n",
}


@pytest.mark.parametrize("name", BIRDNET)
def test_birdnet(read, tmp_path, name):
    label = "Strix aluco, Tawny Owl" if name.endswith("results.txt") else "Tawny Owl"
    labels = read(name, BIRDNET[name])
    assert labels.events == {"x.wav": [Event(3, 6, label)]} and not labels.bands
    assert read_detections(tmp_path / name) == {"x.wav": [Event(3, 6, label, 0.2)]}


def test_detectors_audacity_tracks_hold_no_soft_labels(read):
    assert read("x_HawkEars.txt", "0\t3\tOVEN;0.35\n").events == {"x": [Event(0, 3, "OVEN")]}
    renamed = read("x.txt", "0\t3\tStrix aluco, Tawny Owl\t0.2\n3\t6\tEngine, Engine\t0.3\n")
    assert len(renamed.events["x"]) == 2


def test_ravens_annotation_beside_a_detectors_class_is_named(read):
    text = BIRDNET["x.BirdNET.selection.table.txt"].replace("(s)\n", "(s)\tAnnotation\n")
    with pytest.raises(LabelError, match="'Annotation' .* may correct the classes"):
        read("x.txt", text.rstrip() + "\tRobin\n")


def test_a_persons_labels_win_over_a_detectors_beside_them(write, tmp_path):
    write({"x.txt": "1\t2\twren\n", "x.BirdNET.results.csv": BIRDNET["x.BirdNET.results.csv"]})
    assert labels_for({"x.wav": 9}, tmp_path, None).classes == ["wren"]


def test_starss_saved_as_floats(read):
    rows = "".join(f"{frame}.0,3.0,1.0,4e1,-10.0\n" for frame in (10, 11, 12))
    assert read("x.csv", rows).events == {"x": [Event(1, 1.3, "3")]}


def test_few_shot(read):
    text = "Audiofilename,Starttime,Endtime,A,B\nx.wav,1,2,POS,UNK\nx.wav,3,4,NEG,POS\n"
    known = read("x.csv", text).annotations["x.wav"]
    assert known.events == [Event(1, 2, "A"), Event(3, 4, "B")]
    assert (known.known("A"), known.known("B")) == (WHOLE, [(0, 1), (2, math.inf)])
    assert known.known("C") == []
    with pytest.raises(LabelError, match="'A' holds 'p0s'"):
        read("x.csv", text.replace("2,POS", "2,P0S"))
    shots = "Audiofilename,Starttime,Endtime,Q\n" + "".join(f"x,{i},{i}.5,POS\n" for i in range(5))
    assert read("x.csv", shots).annotations["x"].known("Q") == [(0, 4.5)]


@pytest.mark.parametrize("header", ["", "frame,class,source,azimuth,distance,onscreen\n"])
def test_starss(read, header):
    text = header + "0,3,1,40,-10,99\n1,3,1,40,-10,99\n1,3,2,9,0,99\n2,3,2,9,0,99\n7,3,1,40,5,99\n"
    assert spans(read("x.csv", text)) == {"x": [(0, 0.3, "3"), (0.7, 0.8, "3")]}


@pytest.mark.parametrize(
    "name, text",
    [
        ("x.phn", "8000 12000 a\n"),
        ("x.txt", "8000\t12000\ta\n"),
        ("x.csv", "start_sample,end_sample,label\n8000,12000,a\n"),
    ],
)
def test_times_in_samples(read, tmp_path, name, text):
    with pytest.raises(LabelError, match="--time_unit=samples.*--label_rate"):
        read(name, text)
    assert spans(read(name, text, time_unit="samples", label_rate=16000)) == {
        "x": [(0.5, 0.75, "a")]
    }
    options, rates = LabelOptions(time_unit="samples"), {"x.wav": 8000, "y.wav": 48000}
    labels = labels_for({"x.wav": 2, "y.wav": 2}, tmp_path, None, options, sample_rates=rates)
    assert spans(labels) == {"x.wav": [(1, 1.5, "a")]}


@pytest.mark.parametrize(
    "heading, rows",
    [
        ("Standort", "Wald,1,2,a See,3,4,a"),
        ("Datei", "K1,1,2,a K2,3,4,a K1,5,6,a"),
        ("Paikka", "Metsä,4,5,a Metsä,1,2,b Järvi,0,1,a Järvi,7,8,b"),  # By place, then class.
        ("Paikka", "Metsä,1,2,a Järvi,1.5,3,a Metsä,4,5,a Järvi,7,8,b"),  # By time.
    ],
)
def test_recordings_under_a_foreign_heading_are_not_merged(read, heading, rows):
    text = "\n".join([f"{heading},start,end,class", *rows.split()])
    with pytest.raises(LabelError, match=f"--file_column='{heading}'"):
        read("l.csv", text)
    assert len(read("l.csv", text, file_column=heading).events) == 2


def test_a_foreign_column_that_only_describes_rows_stops_nothing(read):
    text = "Laatu,start,end,class\nhyvä,1,2,a\nhuono,1.5,3,b\nhyvä,4,5,a\nhuono,7,8,a\n"
    assert len(read("l.csv", text).events["l"]) == 4


def test_columns_that_may_name_the_recording(read, write, tmp_path):
    text = "row_id,{},start,end,class\n0,K1,1,2,a\n1,K1,4,5,a\n2,K2,1.5,3,a\n"
    apart = {"K1": [(1, 2, "a"), (4, 5, "a")], "K2": [(1.5, 3, "a")]}
    assert spans(read("l.csv", text.format("source_video"))) == apart
    for heading in ("session", "Aufnahme"):
        with pytest.raises(LabelError, match=f"--file_column='{heading}'"):
            read("l.csv", text.format(heading))
        assert spans(read("l.csv", text.format(heading), file_column=heading)) == apart
    found = labels_for({"K1.wav": 9, "K2.wav": 9}, tmp_path, tmp_path / "l.csv")
    assert list(spans(found).values()) == list(apart.values())
    assert list(read("l.csv", text.format("annotator")).events) == ["l"]
    sites = "site,file,start,end,class\nn,x.wav,1,2,a\ns,x.wav,1,2,a\n"
    with pytest.raises(LabelError, match="--folder_column='site'"):
        read("l.csv", sites)
    assert list(read("l.csv", sites, folder_column="site").events) == ["n/x.wav", "s/x.wav"]


def test_frequency_bounds(read):
    audacity = "1\t2\ta\n\\\t300\t900\n3\t4\ta\n\\\t100\t500\n5\t6\tb\n\\\t-1\t-1\n"
    assert read("x.txt", audacity).bands == {"x": {"a": (100, 900)}}
    table = "t_min,t_max,f_min (kHz),f_max (kHz),label\n1,2,20,45.5,a\n"
    assert read("x.csv", table, label_map="a=b").bands == {"x": {"b": (20000, 45500)}}
    for row in ("1.5;2;1,100;2,200;a", "1,5;2;1.100;2.200;a", "1.5;2;1100.000;2200.000;a"):
        assert read("x.csv", "start;end;fmin;fmax;label\n" + row).bands["x"] == {"a": (1100, 2200)}


def test_raven_boxes_span_their_classes_bands_within_the_recordings():
    events, stream = [Event(1, 2, name) for name in "abcd"], io.StringIO()
    bands = {"a": [300, 900], "b": [2000, 9000], "c": [5000, 6000]}
    write_recording(stream, events, "raven", 4000, bands)
    boxes = [row.split("\t")[5:7] for row in stream.getvalue().splitlines()[1:]]
    assert boxes == [["300.0", "900.0"], ["2000.0", "4000.0"], ["0.0", "4000.0"], ["0.0", "4000.0"]]


@pytest.mark.parametrize("name", ["x.eaf", "x.xlsx", "x.jams"])
def test_a_failed_save_is_no_empty_recording(read, name):
    with pytest.raises(LabelError, match="is empty"):
        read(name, "")


@pytest.mark.parametrize("twin", ["wren.", "ｗｒｅｎ"])
def test_a_slip_makes_no_second_class(read, twin):
    text = f"1\t2\twren\n3\t4\t{twin}\n"
    with pytest.raises(LabelError, match="differ only in"):
        read("x.txt", text, label_case="lower")
    assert read("x.txt", text, label_map={twin: "wren"}).classes == ["wren"]
    assert len(read("x.txt", text, label_case="keep").classes) == 2


@pytest.mark.parametrize("table", ["New,Old\ndog,bark\n", "old,new,Remarks\nbark,dog,loud\n"])
def test_a_label_map_is_read_by_its_headings(read, write, table):
    assert read("x.txt", "1\t2\tbark\n", label_map=write({"m.csv": table})).classes == ["dog"]


def test_workbook(tmp_path, logged):
    book, path = openpyxl.Workbook(), tmp_path / "l.xlsx"
    book.active.append(["About these labels"])
    sheet = book.create_sheet("Calls")
    for row in (
        ["Survey 2024"],
        [],
        ["File", "Start", "End", "Species", "Correct"],
        ["a.wav", datetime.time(0, 1, 1, 500000), datetime.timedelta(seconds=62), 7, True],
        [None, 1, 2.5, "sówka", False],
    ):
        sheet.append(row)
    sheet.merge_cells("A4:A5")
    book.save(path)
    known = read_labels(tmp_path).annotations["a.wav"]
    assert (known.events, known.checked) == ([Event(61.5, 62, "7")], [(1, 2.5, "sówka")])
    assert "Sheets passed over as not labels: 1" in logged.text
    with pytest.raises(LabelError, match="--sheet from Sheet, Calls"):
        read_labels(path, LabelOptions(sheet=("x",)))
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(LabelError, match="not a workbook"):
        read_labels(path)


CHRONOLOGICAL = """"Praat chronological TextGrid text file"
0 6   ! Time domain.
2   ! Number of tiers.
"IntervalTier" "child" 0 6
"TextTier" "adult" 0 6

! child:
1 0 1
  ""

! child:
1 1 3
  "{}"

! adult:
2 2.5
  "{}"
"""


def test_chronological_textgrid_and_tiers_as_classes(read, write, tmp_path):
    words = CHRONOLOGICAL.format("cry", "tap")
    assert spans(read("x.TextGrid", words, tier=("adult",))) == {"x": [(2.5, 2.5, "tap")]}
    marks = CHRONOLOGICAL.format("1", "1")
    for options in ({}, {"tier": ("child",)}, {"tier": ("child", "adult")}):
        with pytest.raises(LabelError, match="give --tier_classes"):
            read("x.TextGrid", marks, **options)
    both = {"x": [(1, 3, "child"), (2.5, 2.5, "adult")]}
    assert spans(read("x.TextGrid", marks, tier_classes=True)) == both
    for seconds, end in ((6.02, 6.02), (60, 6)):
        labels = labels_for({"x.wav": seconds}, tmp_path, None, LabelOptions(tier_classes=True))
        assert labels.annotations["x.wav"].known("child") == [(0, end)]


ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER TIME_UNITS="milliseconds">
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/v.mp4" MIME_TYPE="video/mp4"/>
<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a%20b.wav" MIME_TYPE="audio/x-wav" TIME_ORIGIN="500"/>
</HEADER><TIME_ORDER><TIME_SLOT TIME_SLOT_ID="t1" TIME_VALUE="1000"/>
<TIME_SLOT TIME_SLOT_ID="t2" TIME_VALUE="2500"/></TIME_ORDER><TIER TIER_ID="default"/>
<TIER TIER_ID="calls"><ANNOTATION>
<ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="t1" TIME_SLOT_REF2="t2">
<ANNOTATION_VALUE>hoot</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="species"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a2" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>owl</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER>
</ANNOTATION_DOCUMENT>"""


def test_elan(read, tmp_path):
    with pytest.raises(LabelError, match="tiers calls, species; choose with --tier"):
        read("x.eaf", ELAN)
    assert spans(read("x.eaf", ELAN, tier=("species",))) == {"a b.wav": [(1.5, 3, "owl")]}
    renamed = labels_for({"x.wav": 9, "y.wav": 9}, tmp_path, None, LabelOptions(tier=("calls",)))
    assert spans(renamed) == {"x.wav": [(1.5, 3, "hoot")]}
    for text, message in (
        (ELAN.replace(' TIME_VALUE="2500"', ""), "no times of their own"),
        (ELAN.replace('REF="a1"', 'REF="a2"'), "not laid out as ELAN"),
        (ELAN[:-9], "not valid XML"),
    ):
        with pytest.raises(LabelError, match=message):
            read("x.eaf", text, tier=("species",))


def jams(*annotations):
    return {"annotations": annotations, "file_metadata": {"duration": 10}}


def observations(namespace, *rows, **more):
    keys = ("time", "duration", "value", "confidence")
    return {"namespace": namespace, "data": [dict(zip(keys, r, strict=True)) for r in rows], **more}


def test_jams(read):
    scaper = observations(
        "scaper",
        (0, 10, {"label": "park", "role": "background"}, 1),
        (2, 1.5, {"label": "bell", "role": "foreground"}, 1),
    )
    assert read("x.jams", jams(scaper)).events == {"x": [Event(2, 3.5, "bell")]}
    part = observations("segment_open", (1, 1, "a", 0.25), time=0, duration=4)
    known = read("x.jams", jams(part)).annotations["x"]
    assert (known.events, known.known("b")) == ([Event(1, 2, "a", 0.25)], [(0, 4)])
    known = read("x.jams", jams(observations("tag_open", (0, 10, "a", None)))).annotations["x"]
    assert (known.events, known.classes) == ([], {"a"})
    other = observations("segment_open", (5, 1, "b", None))
    with pytest.raises(LabelError, match="--annotator"):
        read("x.jams", jams(part, other))
    assert read("x.jams", jams(part, other), annotator="2").classes == ["b"]


def test_rttm(read):
    text = ";; made by hand\nSPKR-INFO d 1 <NA> <NA> <NA> child CHI <NA> <NA>\n"
    text += (
        "SPEAKER d 1 2.1 0.4 <NA> <NA> CHI <NA> <NA>\nNOSCORE d 1 5 1 <NA> <NA> <NA> <NA> <NA>\n"
    )
    known = read("x.rttm", text).annotations["d"]
    assert (known.events, known.doubts) == ([Event(2.1, 2.5, "CHI")], [(5, 6, None)])
    with pytest.raises(LabelError, match="line 1: is not an RTTM row"):
        read("x.rttm", "SPEAKER my day 1 2.1 0.4 <NA> <NA> CHI <NA> <NA>\n")


def test_batdetect2(read, tmp_path):
    call = {"class": "a", "start_time": 0.02, "end_time": 0.03, "low_freq": 3e4, "high_freq": 6e4}
    done = {"id": "x.wav", "annotated": True, "issues": False, "time_exp": 10, "annotation": [call]}
    others = [done | {"id": "y.wav", "annotated": False}, done | {"id": "z.wav", "issues": True}]
    labels = read("all.json", [done, *others])
    assert labels.events["x.wav"] == [Event(0.2, 0.3, "a")] and "z.wav" not in labels.events
    assert labels.bands["x.wav"] == {"a": (3000, 6000)}
    assert labels.annotations["y.wav"].known("a") == [(0.2, 0.3)]
    with pytest.raises(LabelError, match="detector's output"):
        read("y.json", others[0] | {"annotation": [call | {"det_prob": 0.4}]})
    assert read_detections(tmp_path / "y.json") == {"y.wav": [Event(0.2, 0.3, "a", 0.4)]}


def test_avianz(read):
    def label(species, certainty, source="M"):
        return {"species": species, "certainty": certainty, "filter": source}

    meta = {"Operator": "A", "Reviewer": "B", "Duration": 10}
    manual = [[1, 2, 800, 4000, [label("Owl", 100), label("Don't Know", 0)]]]
    known = read("x.wav.data", [meta, *manual, [3, 4, 0, 0, [label("Kiwi", 50)]]]).annotations
    assert known["x.wav"].events == [Event(1, 2, "Owl")]
    assert known["x.wav"].known("Kiwi") == [(0, 1), (2, 3), (4, math.inf)]
    found = [[1, 2, 0, 0, [label("Owl", 100, "owl")]], [3, 4, 0, 0, [label("Owl", 50, "owl")]]]
    assert read("x.wav.data", [meta, *found]).annotations["x.wav"].known("Owl") == [(1, 2)]
    old = [[-1, "00:00:00", "A", "B", -1], [1, 2, 0.1, 0.5, "Owl"], [3, 4, 0, 0, ["Kiwi?"]]]
    assert spans(read("x.wav.data", old)) == {"x.wav": [(1, 2, "Owl")]}


def test_whombat(read):
    geometries = [("BoundingBox", [1, 500, 2, 900]), ("LineString", [[6, 100], [7, 300]])]
    geometries.append(("TimeStamp", 12))
    states = ["completed", "assigned", "rejected"]
    data = {
        "collection_type": "annotation_project",
        "recordings": [{"uuid": "r", "path": "n/x.wav"}, {"uuid": "s", "path": "y.wav"}],
        "tags": [
            {"id": 0, "key": "species", "value": "wren"},
            {"id": 1, "key": "sex", "value": "f"},
        ],
        "clips": [
            {"uuid": i, "recording": "r", "start_time": 5 * i, "end_time": 5 * i + 5}
            for i in range(3)
        ],
        "tasks": [{"clip": i, "status_badges": [{"state": s}]} for i, s in enumerate(states)],
        "clip_annotations": [{"clip": i, "sound_events": [i]} for i in range(3)],
        "sound_events": [
            {"uuid": i, "recording": "r", "geometry": {"type": kind, "coordinates": points}}
            for i, (kind, points) in enumerate(geometries)
        ],
        "sound_event_annotations": [
            {"uuid": i, "sound_event": i, "tags": [0, 1]} for i in range(3)
        ],
    }
    labels = read("p.json", {"data": data})
    assert spans(labels) == {"n/x.wav": [(1, 2, "wren"), (6, 7, "wren")]}
    assert labels.annotations["n/x.wav"].known("wren") == [(0, 5), (6, 7)]
    assert labels.bands == {"n/x.wav": {"wren": (100, 900)}}
    assert read("p.json", {"data": data}, label_column="sex").classes == ["f"]
    with pytest.raises(LabelError, match="not laid out as Whombat"):
        read("p.json", {"data": data | {"sound_events": []}})


def test_label_studio_choices_are_tags(read):
    result = [{"value": {"choices": ["dog"]}}]
    known = read("p.json", [{"data": {"audio": "a.wav"}, "annotations": [{"result": result}]}])
    assert known.annotations["a.wav"].tags == [(0, math.inf, "dog")]


@pytest.fixture
def printed(capsys):
    def run(*arguments):
        command.main(command.FLAGS.parse([str(argument) for argument in arguments]))
        return capsys.readouterr().out

    return run


def test_the_command_lists_no_tagged_recording_as_empty(write, printed):
    path = write({"t.tsv": "filename\tevent_labels\na.wav\tdog\nb.wav\t\n"})
    assert printed(path) == path.read_text()
    events = write({"e.tsv": "c.wav\t1\t2\tdog\n"})
    assert [row[0] for row in printed(path, events).splitlines()[1:]] == ["b", "c"]
    assert "a.wav\t\t\tdog\ttag\t" in printed(path, "--all").splitlines()


@needs_shared
def test_small_cases_that_were_once_misread(printed):
    expectations = sorted((SHARED.parent / "cases/labels").glob("*/expected.tsv"))
    assert expectations
    for expected in expectations:
        (path,) = (p for p in expected.parent.iterdir() if p.is_file() and p != expected)
        flags = ["--tier_classes"] if path.suffix == ".TextGrid" else []
        assert printed(path, *flags) == expected.read_text(), path


def test_open_document_sheet(tmp_path):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>"
        for row in (["start", "end", "label"], [1, 2, "owl"])
    )
    with zipfile.ZipFile(tmp_path / "x.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<a><table:table table:name="S">{rows}</table:table></a>')
    assert spans(read_labels(tmp_path)) == {"x": [(1, 2, "owl")]}
