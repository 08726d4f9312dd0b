"""Each label format, as its tool writes it and as people save it."""

import csv
import io
import json
import random
import subprocess
import sys

import pytest
from helpers import SHARED, needs_shared, refused, sed_tf

from sed_tf.errors import SedError
from sed_tf.labels import LabelOptions, read_labels
from sed_tf.labels.text import MAX_BYTES
from sed_tf.labels.times import parse_seconds

HEADER = "filename\tonset\toffset\tevent_label\n"
CLEAN = HEADER + "a.wav\t0.5\t1.25\tdog\na.wav\t61.5\t62\tcafé\nb.wav\t\t\t\n"
PAIR = [(0.5, 1.25, "dog"), (61.5, 62, "café")]
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)"


@pytest.fixture
def read(tmp_path):
    def run(text, name="x.txt", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(encoding))
        labels = read_labels(tmp_path / name, LabelOptions(**options))
        return {name: [e[:3] for e in events] for name, events in labels.events.items()}

    return run


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\t", ","),
        CLEAN.replace("\t", ", "),
        CLEAN.replace("\t", " "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\t\t\t\n\n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("\t\t\t", "\tNA\tNA\tNA"),
        CLEAN.replace("61.5\t62", "1:01.5\t0:01:02"),
        CLEAN.replace(HEADER, "File Name\tStart (s)\tEndTime\tLABEL\n"),
        CLEAN.replace(HEADER, "# " + HEADER),
        CLEAN.replace(HEADER, ""),
        CLEAN + HEADER + "# checked, twice\nTotal\t62\t63.25\t\n",
        "Site 3, June 2024\nRate\t44100\n\n" + CLEAN,
        "sep=;\nlabel;end;start;file\ndog;1,25;0,5;a.wav\ncafé;62;61,5;a.wav\n;;;b.wav",
        ",file,start_ms,duration_ms,class\n0,a.wav,500,750,dog\n1,a.wav,61500,500,café\n2,b.wav",
        "Datei,start,end,label\na.wav,0.5,1.25,dog\na.wav,61.5,62,café\nb.wav",
    ],
)
def test_ways_of_saving_a_table(read, text):
    assert read(text) == {"a.wav": PAIR, "b.wav": []}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("label", ["é", "Grünfink", "œ’€", "°µ±", "ÀÉÎÕÜ", "ÿ"])
def test_short_files_in_each_encoding(read, encoding, label):
    assert read(f"0\t1\t{label}", encoding=encoding) == {"x": [(0, 1, label)]}


@pytest.mark.parametrize(
    "label", ["NA", "None", "0", "01", "1.0", "a, b", '"a" b', '5"', "ə鳥", "#"]
)
def test_classes_stay_as_typed(read, label):
    assert read(f"{HEADER}a.wav\t0\t1\t{label}\n") == {"a.wav": [(0, 1, label)]}
    assert read(f"0\t1\t{label}\n2\t3\t{label}\n") == {"x": [(0, 1, label), (2, 3, label)]}


def test_random_tables_read_the_same_however_saved(read):
    rng = random.Random(0)
    for _ in range(150):
        names = ["dog", "NA", "07", "a, b", "é ü", 'say "hi"', "start", "two words"]
        events = [
            (i * 100 + rng.randrange(99) / 8, i * 100 + 50.5, rng.choice(names)) for i in range(4)
        ]
        mark, order = rng.choice(".,"), rng.sample(range(4), 4)
        rows = [[rng.choice([str.upper, str.title])(h) for h in HEADER.split()]]
        rows += [["a b.wav", *(str(t).replace(".", mark) for t in e[:2]), e[2]] for e in events]
        text = io.StringIO(rng.choice(["", "My labels, 2024\n\n"]))
        text.seek(0, 2)
        writer = csv.writer(text, delimiter=rng.choice("\t,;|"), quoting=rng.choice([0, 1]))
        writer.writerows([row[i] for i in order] for row in rows)
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        assert read(text.getvalue(), encoding=encoding) == {"a b.wav": events}


def test_damaged_files_give_one_line_errors(read):
    rng = random.Random(1)
    samples = [
        CLEAN,
        "0.5\t1\ta\n\\\t1\t2\n",
        RAVEN + "\tTag\n1\tW\t1\t1\t2\ta\n",
        grid(),
        studio(),
    ]
    for _ in range(600):
        text = list(rng.choice(samples))
        for _ in range(3):
            at = rng.randrange(len(text) + 1)
            text[at : at + rng.randrange(5)] = rng.choice(['"', "\t", "\n", ",", "", "9e999", "[]"])
        try:
            read("".join(text), tier=("calls",))
        except SedError as error:
            assert "\n" not in str(error)


@pytest.mark.parametrize(
    "text, message, options, events",
    [
        ("5,1,a\n", "--second_time=duration", {"second_time": "duration"}, [(5, 6, "a")]),
        ("1,5,a\n", "Sonic Visualiser", {"second_time": "duration"}, [(1, 6, "a")]),
        ("1,5,a\n", "--second_time=offset", {"second_time": "offset"}, [(1, 5, "a")]),
        ("1\t2\n", "line 1.*--default_label", {"default_label": "a"}, [(1, 2, "a")]),
        ("1\t2\t3\ta\n", "4 columns", {"label_column": "4"}, [(1, 2, "a")]),
        (
            "start,end,Art\n1,2,a",
            "start, end, Art.*--label_col",
            {"label_column": "art"},
            [(1, 2, "a")],
        ),
        ("start,end,species,tag\n1,2,a,b", "species, tag", {"label_column": "tag"}, [(1, 2, "b")]),
        (
            "von;bis;Art\n1;2;a",
            "von, bis, Art.*--onset_column",
            {"onset_column": "von", "offset_column": "bis", "label_column": "Art"},
            [(1, 2, "a")],
        ),
        ("0\t1\tA\n1\t2\ta", "A and a", {"label_case": "keep"}, [(0, 1, "A"), (1, 2, "a")]),
        ("0\t2\tA\n1\t3\ta", "--label_case", {"label_case": "lower"}, [(0, 3, "a")]),
        ("0\t2\tA\n1\t3\ta", "--label_map", {"label_map": "a=A"}, [(0, 3, "A")]),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(read, text, message, options, events):
    with pytest.raises(SedError, match=message):
        read(text)
    assert read(text, **options) == {"x": events}


@pytest.mark.parametrize(
    "text, message",
    [
        ("0\t1\ta\n#VALUE!\t3\tb\n", "line 2: '#VALUE!' is not a time"),
        ("O.5\t1\ta\n2\t3\tb\n", "line 1: 'O.5' is not a time"),
        (HEADER + "a.wav\t-1\t1\ta\n", "line 2.*negative"),
        (HEADER + "a.wav\t0\tinf\ta\n", "line 2.*not a time"),
        (HEADER + "a.wav\t\t\tdog\n", "line 2: a time is missing"),
        (HEADER + "\t0\t1\ta\n", "line 2: the file name is missing"),
        (HEADER + "a.wav\t999.5\t1,234\ta\n", "decimals or thousands"),
        ("start_ms\tend_ms\tlabel\n1,500\t2,500\ta\n", "decimals or thousands"),
        ("start,end,label\n0,5,1,5,a\n", "line 2: has 5 cells"),
        ('start,end,label\n0,1,"a\n2,3,b\n', "line 2: a quote is not closed"),
        ("start,start,end,label\n0,1,2,a\n", "two columns"),
        ("PK\3\4\0\0", "as CSV"),
        ('[{"data": {', "not valid JSON"),
        (
            RAVEN + "\tBegin File\tTag\n1\tW\t1\t1\t2\ta.wav\tx\n2\tW\t1\t8\t9\tb.wav\tx",
            "File Offset",
        ),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(SedError, match=message):
        read(text)


@pytest.mark.parametrize(
    "text, seconds",
    [("1,5", 1.5), ("1e-3", 0.001), ("1:02:03,5", 3723.5), ("90:00", 5400), ("250 ms", 0.25)]
    + [("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1 234", 1234), ("１．５", 1.5), ("-0", 0)],
)
def test_times(text, seconds):
    assert parse_seconds(text, "") == seconds


def test_size_limit(tmp_path):
    with (tmp_path / "big.tsv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(SedError, match="limit of 200 MB"):
        read_labels(tmp_path / "big.tsv")


def test_audacity(read):
    text = 'Track 1\n0,500000\t1,250000\t"big\n\\\t100,0\t900,0\n2,0\t2,0\tChirp, tweet"\n'
    assert read(text) == {"x": [(0.5, 1.25, '"big'), (2, 2, 'Chirp, tweet"')]}
    assert read("") == {"x": []}
    assert read("0.5 1 dog bark\n") == {"x": [(0.5, 1, "dog bark")]}
    assert read("500\t1250\tdog\n", time_unit="ms") == {"x": PAIR[:1]}


def test_tut_meta_gives_contexts(tmp_path):
    (tmp_path / "meta.txt").write_text(
        "audio/b.wav\thome\naudio/a.wav\tbus\t1\t2\tcar\tmixture\ta\n"
    )
    labels = read_labels(tmp_path)
    assert labels.events == {"audio/a.wav": [(1, 2, "car", None)], "audio/b.wav": []}
    assert labels.contexts == {"audio/a.wav": "bus", "audio/b.wav": "home"}


def test_raven(read):
    name = "x.Table.1.selections.txt"
    assert read(RAVEN, name) == {"x": []}
    views = "\tSpecies\tNotes\n1\tWaveform 1\t1\t1\t2\n1\tSpectrogram 1\t1\t1\t2\twren\t1;2;3\t\t\n"
    assert read(RAVEN + views, name) == {"x": [(1, 2, "wren")]}
    files = (
        "\tBegin Path\tFile Offset (s)\tCall\n1\tW\t1\t1.2344\t2\tC:\\a.wav\t1.234\tu\n"
        "2\tW\t1\t61.5\t62.25\tC:\\b.wav\t1.5\tv\n"
    )
    expected = {"a.wav": [(1.2344, 2, "u")], "b.wav": [(1.5, 2.25, "v")]}
    assert read(RAVEN + files, name, label_column="Call") == expected


def grid(long=True):
    fields = [("xmin", 0), ("xmax", 3), ("tiers? <exists>\nsize", 2)]
    fields += [
        ("item [1]:\nclass", '"IntervalTier"'),
        ("name", '"calls"'),
        *fields[:2],
        ("size", 2),
    ]
    fields += [("intervals [1]:\nxmin", 0), ("xmax", 1.5), ("text", '""')]
    fields += [("intervals [2]:\nxmin", 1.5), ("xmax", 3), ("text", '"ə ""2"" !"')]
    fields += [("item [2]:\nclass", '"TextTier"'), ("name", '"taps"'), *fields[:2], ("size", 1)]
    fields += [("points [1]:\nnumber", 0.25), ("mark", '"tap"')]
    lines = [f"{key} = {value}" if long else str(value) for key, value in fields]
    return "\n".join(['File type = "ooTextFile"', 'Object class = "TextGrid"', *lines])


@pytest.mark.parametrize("long, encoding", [(True, "utf-16"), (False, "utf-8")])
def test_textgrid(read, long, encoding):
    both = read(grid(long), "x.TextGrid", encoding, tier=("calls", "taps"))
    assert both == {"x": [(0.25, 0.25, "tap"), (1.5, 3, 'ə "2" !')]}
    with pytest.raises(SedError, match="calls, taps; choose with --tier"):
        read(grid(long))
    with pytest.raises(SedError, match="ends too early"):
        read(grid(long)[:-6], tier=("calls",))


def annotation(user, *regions, **more):
    result = [{"value": {"start": a, "end": b, "labels": [label]}} for a, b, label in regions]
    return {"completed_by": user, "result": result, **more}


def studio(*more):
    tasks = {
        "/data/upload/1/0a1b2c3d-a.wav": [annotation(1, *PAIR), *more],
        "/data/local-files/?d=site/b%20c.wav": [annotation(1)],
        "/data/upload/1/0a1b2c3d-skipped.wav": [annotation(1, was_cancelled=True)],
        "/data/upload/1/0a1b2c3d-waiting.wav": [],
    }
    return json.dumps([{"data": {"audio": url}, "annotations": a} for url, a in tasks.items()])


def test_label_studio(read):
    assert read(studio()) == {"a.wav": PAIR, "site/b c.wav": []}
    with pytest.raises(SedError, match="users 1, 2; choose with --annotator"):
        read(studio(annotation(2, PAIR[0])))
    assert read(studio(annotation(2, PAIR[0])), annotator="2") == {"a.wav": PAIR[:1]}
    assert read(studio(annotation(2, ground_truth=True)))["a.wav"] == []
    short = {
        "audio": "a.wav",
        "annotation_id": 1,
        "label": [{"start": 0, "end": 1, "labels": ["x"]}],
    }
    assert read(json.dumps([short])) == {"a.wav": [(0, 1, "x")]}


def test_label_map(read, tmp_path):
    text = "0\t2\tChirp, tweet\n1\t3\tsong\n4\t5\twind\n"
    merged = {"x": [(0, 3, "bird")]}
    assert read(text, label_map="Chirp, tweet=bird,song=bird,wind=") == merged
    assert read(text, label_map="wind=,*=bird") == merged
    for content in (
        'old,new\n"Chirp, tweet",bird\nsong,bird\nwind,',
        '{"wind": null, "*": "bird"}',
    ):
        (tmp_path / "map").write_text(content)
        assert read(text, label_map=str(tmp_path / "map")) == merged
    for wrong, message in (
        ("missing.tsv", "not a file"),
        ("a=b,a=c", "both"),
        ("a=b,c", "old=new"),
    ):
        with pytest.raises(SedError, match=message):
            read(text, label_map=wrong)


def test_command(tmp_path):
    (tmp_path / "x.csv").write_text("5,1,dog\n")
    assert "--second_time=duration" in refused("labels", tmp_path)
    done = sed_tf("labels", tmp_path, "--second_time=duration")
    assert done.stdout == HEADER + "x\t5.000000\t6.000000\tdog\n"


def test_no_heavy_imports():
    heavy = "{'tensorflow', 'pandas', 'scipy'}"
    code = f"import sys, sed_tf.cli.labels; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@needs_shared
@pytest.mark.parametrize(
    "path, options, recordings, events",
    [
        ("labels/audacity/spectral", {}, 1, 18),
        ("labels/audacity/audiomate", {"default_label": "x"}, 3, 7),
        ("labels/audioset_strong", {}, 62, 180),
        ("labels/desed/validation.tsv", {}, 1168, 4224),
        ("labels/label_studio", {}, 4, 12),
        ("labels/raven/powdermill", {}, 3, 50),
        ("labels/tut/imoto", {}, 26, 948),
        ("labels/textgrid/mary.TextGrid", {"tier": ("word",)}, 1, 4),
        ("scoring/student/predictions0.5.csv", {}, 1140, 3312),
        ("birds/labels.tsv", {}, 575, 1595),
    ],
)
def test_real_files(path, options, recordings, events):
    found = read_labels(SHARED / path, LabelOptions(**options)).events
    assert (len(found), sum(map(len, found.values()))) == (recordings, events)
