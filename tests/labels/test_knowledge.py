"""What each kind of label says, what it leaves unknown, and how sources combine."""

import io
import random

import numpy as np
import pytest
import soundfile

from sed_tf.errors import LabelError, SettingError
from sed_tf.events import Event
from sed_tf.labels import Annotation, LabelOptions, Stretch, labels_for, read_labels
from sed_tf.labels.audio_corpus import Corpus
from sed_tf.labels.formats.writers import write_annotations
from sed_tf.storage import as_path

EVENTS = "filename,onset,offset,event_label\n"
VERDICTS = "filename,onset,offset,event_label,verdict\n"
TAGS = "filename\tevent_labels\n"
ALL = [(0, 10)]


@pytest.fixture
def known(write, tmp_path):
    """The annotations of a.wav, b.wav and c.wav, each 10 s long, from some tables."""

    def run(*texts, spans=None, **options):
        sources = [write({f"{i}.csv": text}) for i, text in enumerate(texts)]
        if spans:
            options["spans"] = write({"spans.csv": spans})
        durations = dict.fromkeys(["a.wav", "b.wav", "c.wav"], 10.0)
        labels = labels_for(durations, tmp_path, sources, LabelOptions(**options))
        return {name[0]: annotation for name, annotation in labels.annotations.items()}

    return run


def test_tags_say_what_but_not_when(known):
    found = known(TAGS + "a.wav\tdog,cat\nb.wav\t\n", EVENTS + "c.wav,1,2,owl\nc,3,4,cat")
    assert found["a"] == Annotation(tags=[(0, 10, "cat"), (0, 10, "dog")], tagged=ALL)
    assert (found["a"].known("dog"), found["a"].known("owl")) == ([], ALL)
    assert found["b"].known("dog") == found["c"].known("dog") == ALL


@pytest.mark.parametrize(
    "text",
    [
        "File;Tags\na;dog, cat\nb;NA",
        'filename,event_labels,fold\na,"dog,cat",1\nb,nocall,2',
        "filename,species\na,dog\na,cat\nb,",
        "filename,primary_label,secondary_labels\na,dog,['cat']\nb,,[]",
        "filename,dog,cat\na,1,1\nb,0,0",
    ],
)
def test_ways_of_writing_tags(known, text):
    found = known(text)
    assert (found["a"].classes, found["a"].events) == ({"cat", "dog"}, [])
    assert (found["b"].classes, found["b"].known("dog")) == (set(), ALL)


def test_times_under_unknown_headings_are_not_taken_for_tags(known):
    with pytest.raises(LabelError, match="--onset_column"):
        known("filename,von,bis,label\na.wav,1.5,2,dog")


def test_a_tag_outweighs_timed_labels_that_left_its_class_out(known):
    found = known(TAGS + "a.wav\tdog,cat", EVENTS + "a.wav,1,2,dog")["a"]
    assert (found.known("dog"), found.known("cat")) == (ALL, [])


def test_spans_by_class(known):
    labels = EVENTS + "a.wav,1,2,dog\na.wav,3,4,cat\nb.wav,1,2,cat"
    found = known(labels, spans=EVENTS + "a.wav,,,dog\nc.wav,2,5,cat\nc.wav,8,9,")
    assert (found["a"].known("dog"), found["a"].known("cat")) == (ALL, [(3, 4)])
    assert found["b"].known("dog") == ALL
    assert (found["c"].known("cat"), found["c"].known("dog")) == ([(2, 5), (8, 9)], [(8, 9)])


def test_events_outside_spans_are_counted(known, logged):
    found = known(EVENTS + "a.wav,1,3,dog\na.wav,7,8,cat", spans="file,start,end\na,2,5")["a"]
    assert found.events == [Event(2, 3, "dog")]
    assert (
        "clipped to --spans: 1 (dog)" in logged.text and "outside --spans: 1 (cat)" in logged.text
    )


@pytest.mark.parametrize("spans", ["file,von,bis\na,1,2", "file,start,end,Art\na,1,2,dog"])
def test_a_spans_table_with_columns_that_may_limit_it(known, spans):
    with pytest.raises(LabelError, match="event_label"):
        known(EVENTS + "a.wav,1,2,dog", spans=spans)


def test_a_merged_class_is_known_only_where_all_its_members_are(known):
    labels = EVENTS + "c.wav,1,2,song\nc.wav,3,4,call"
    spans = EVENTS + "a.wav,,,song\nb.wav,,,song\nb.wav,0,5,call"
    found = known(labels, spans=spans, label_map={"song": "wren", "call": "wren"})
    assert "a" not in found and found["b"].known("wren") == [(0, 5)]


def test_verdicts_say_nothing_of_other_times_or_classes(known):
    rows = "a,1,2,dog,accepted\na,3,4,dog,rejected\na,5,6,dog,doubt\na,7,8,dog,\nb,0,5,,checked\n"
    found = known(VERDICTS + rows + "b,1,2,,doubt\nc,1,2,dog,unreviewed")
    assert found["a"].events == [Event(1, 2, "dog")]
    assert (found["a"].known("dog"), found["a"].known("cat")) == ([(1, 2), (3, 4)], [])
    assert found["b"].known("cat") == [(0, 1), (2, 5)] and "c" not in found
    assert known(VERDICTS + rows, fully_labelled=True)["a"].known("cat") == ALL


@pytest.mark.parametrize(
    "heading, right, wrong",
    [
        ("correct", "1", "0"),
        ("Valid", "TRUE", "FALSE"),
        ("is_correct", "y", "n"),
        ("present", "PRESENT", "NOT_PRESENT"),
        ("false_positive", "", "x"),
        ("Wrong?", "no", "yes"),
        ("species correct", "Yes", "No"),
        ("Prüfung", "correct", "incorrect"),
        ("status", "TP", "FP"),
        ("outcome", "TP", "FA"),
        ("deleted", "", "1"),
        ("review", "", "wrong"),
        ("corrected_label", "dog", "none"),
    ],
)
def test_ways_of_rejecting_a_detection(known, heading, right, wrong):
    text = f"file,start,end,species,confidence,{heading}\n"
    found = known(text + f"a,1,2,dog,0.2,{right}\na,3,4,dog,0.9,{wrong}")["a"]
    assert found == Annotation([Event(1, 2, "dog")], [Stretch(3, 4, "dog")])


@pytest.mark.parametrize(
    "heading, sure, unsure",
    [("uncertain", "", "x"), ("certainty", "high", "low"), ("notes", "", "?"), ("sure", "1", "0")],
)
def test_doubt_leaves_hand_labels_complete(known, heading, sure, unsure):
    found = known(f"file,start,end,label,{heading}\na,1,2,dog,{sure}\na,3,4,dog,{unsure}")["a"]
    assert found == Annotation([Event(1, 2, "dog")], [Stretch(0, 10)], [Stretch(3, 4, "dog")])


@pytest.mark.parametrize(
    "heading, values, options",
    [
        ("verified", ["yes", "no"], {"verdict_column": "verified"}),
        ("Prüfung", ["ja", "nein"], {"verdict_column": "Prüfung"}),
        ("Urteil", ["richtig", "falsch"], {"verdict_column": "6", "verdicts": "richtig=accepted"}),
        ("QC", ["pass", "fail"], {"verdict_column": "QC"}),
        ("valid", ["", "no"], {"verdicts": {"blank": "accepted"}}),
        ("valid", ["1", "2"], {"verdicts": {"2": "rejected"}}),
        ("wynik", ["A", "B"], {"verdict_column": "6", "verdicts": "a=accepted,b=rejected"}),
        (
            "notes",
            ["loud", "wrong bird"],
            {"verdict_column": "notes", "verdicts": "wrong bird=rejected,*=accepted"},
        ),
    ],
)
def test_a_column_that_may_be_a_verdict_is_named(known, heading, values, options):
    rows = "".join(f"a,{i},{i}.5,dog,0.9,{values[i % 2]}\n" for i in range(4))
    text = f"file,start,end,label,score,{heading}\n{rows}"
    with pytest.raises(LabelError, match=f"'{heading}'"):
        known(text)
    assert [event.onset for event in known(text, **options)["a"].events] == [0, 2]
    assert len(known(text, ignore_columns=(heading,))["a"].events) == 4


@pytest.mark.parametrize(
    "heading, values",
    [
        ("is_dog", "0 0"),
        ("label_type", "POSITIVE NEGATIVE"),
        ("reviewer agrees", "yes no"),
        ("species 2", "owl owl"),
        ("vote", "-1 -1"),
        ("Urteil", "falsch falsch"),
        ("expert", "dog fox"),
        ("probability", "0.2 high"),
    ],
)
def test_a_column_that_may_change_every_row_is_named(known, heading, values):
    rows = "".join(f"a,{i},{i}.5,dog,{text}\n" for i, text in enumerate(values.split()))
    with pytest.raises(LabelError, match=f"the column '{heading}'"):
        known(f"file,start,end,label,{heading}\n{rows}")


def test_the_advice_for_a_reviewers_classes_reads_them_rightly(known):
    text = "file,start,end,label,expert\na,1,2,dog,dog\na,3,4,dog,fox\na,5,6,dog,noise"
    with pytest.raises(LabelError, match="head it corrected_label"):
        known(text)
    found = known(text.replace("expert", "corrected_label"))["a"]
    assert found.events == [Event(1, 2, "dog"), Event(3, 4, "fox")]


def test_a_row_of_totals_is_no_label(known):
    soft = "file,start,end,label,probability\na,1,2,dog,0.9\na,3,4,dog,0.25\n"
    assert known(soft + "Total,4,6,,1.15") == known(soft)
    marks = "file,dog,owl\na,1,0\nb,1.00,1\n"
    assert known(marks + "Total,2,1") == known(marks.replace("1.00", "1"))
    with pytest.raises(LabelError, match="'dog' holds '3'; if it is a class, write 1 or 0"):
        known("file,dog,owl\na,3,0\nb,0,1")


def test_a_column_of_dates_may_name_recordings(write):
    text = "date,start,end,label\n2024-05-01,1,2,dog\n2024-05-01,5,6,dog\n2024-05-02,1,3,dog"
    with pytest.raises(LabelError, match="--file_column='date'"):
        read_labels(write({"l.csv": text}))


def test_headings_that_say_how_times_are_written(known):
    expected = known(EVENTS + "a,1,3,dog")
    assert known("file,Start (mm:ss),End (h:mm:ss.f),label\na,0:01,0:00:03,dog") == expected
    assert known("file,start,tag_duration,label\na,1,2,dog", offset_column="3") == expected


def test_a_verdict_in_place_of_a_corrected_class(known):
    header = "file,start,end,species,manual id\n"
    rows = "".join(
        f"a,{i},{i}.5,dog,{text}\n" for i, text in enumerate(["y", "noise", "0", "NoID"])
    )
    rejected = [Stretch(1, 1.5, "dog"), Stretch(2, 2.5, "dog")]
    assert known(header + rows)["a"] == Annotation(
        [Event(0, 0.5, "dog")], rejected, [(3, 3.5, "dog")]
    )
    assert known(header + "a,1,2,14,0\na,3,4,b,n\na,5,6,b,c")["a"].classes == {"0", "n", "c"}
    assert known(header + "a,1,2,14,no\na,3,4,15,ok")["a"].classes == {"15"}


def test_descriptive_columns_change_nothing(known):
    text = ",file,start,end,label,channel,sex,quality,split,notes\n0,a,1,2,dog,0,?,low,valid,far\n"
    assert known(text + "1,a,3,4,dog,1,F,high,valid,") == known(EVENTS + "a,1,2,dog\na,3,4,dog")


def test_a_corrected_class_replaces_the_detectors(known):
    text = "file,start,end,species,true species\na,1,2,dog,dog\na,3,4,dog,fox\na,5,6,dog,"
    events = [Event(1, 2, "dog"), Event(3, 4, "fox")]
    assert known(text)["a"] == Annotation(events, [Stretch(3, 4, "dog")])


def test_verdicts_correct_earlier_labels_and_add_classes(known):
    verdicts = VERDICTS + "a,1,2,dog,rejected\na,5,6,owl,accepted\na,7,8,owl,rejected"
    found = known(EVENTS + "a,1,2,dog\na,3,4,dog", verdicts)["a"]
    assert found.events == [Event(3, 4, "dog"), Event(5, 6, "owl")]
    assert (found.known("dog"), found.known("owl")) == (ALL, [(5, 6), (7, 8)])


def test_options_for_other_files_leave_the_review_apps_table_alone(known):
    review = VERDICTS.strip() + ",queue,asked_by\nb.wav,1,2,bird,rejected,best,1\n"
    theirs = "file,start,end,Art\na,1000,2000,wren\na,3000,4000,owl\na,0,500,car"
    renaming = "wren=bird,owl=bird,*="
    found = known(theirs, review, time_unit="ms", label_column="Art", label_map=renaming)
    assert [event[:3] for event in found["a"].events] == [(1, 2, "bird"), (3, 4, "bird")]
    assert found["b"].checked == [(1, 2, "bird")]
    assert set(known(EVENTS + "a,1,2,dog", review.splitlines()[0])) == {"a"}


def test_a_count_of_zero_is_an_absence(known):
    found = known("file,start,end,label,No. of calls\na,1,2,dog,2\na,3,4,owl,0\na,5,6,dog,")["a"]
    assert (found.classes, len(found.events), found.known("owl")) == ({"dog"}, 2, ALL)
    found = known("file,species,count\na,dog,2\nb,dog,0")
    assert (found["a"].classes, found["b"].classes, found["b"].known("dog")) == (
        {"dog"},
        set(),
        ALL,
    )
    assert (
        len(known("file,start,end,label,count\na,1,2,x,0\na,3,4,x,1\na,5,6,x,2")["a"].events) == 3
    )


def test_own_classes(known):
    found = known(EVENTS + "a,1,2,dog\nb,,,", TAGS + "c\tcat", own_classes=True)
    assert (found["b"].known("dog"), found["b"].known("cat")) == (ALL, [])
    assert found["c"] == Annotation(tags=[(0, 10, "cat")])


def test_doubt_marks_lists_and_placeholders(known):
    text = EVENTS + 'a,1,2,toad?\na,3,4,?\na,5,6,frog;toad (?)\na,7,8,"Chirp, tweet"\nb,0,30,nocall'
    found = known(text)
    assert found["a"].events == [Event(5, 6, "frog"), Event(7, 8, "Chirp, tweet")]
    assert found["a"].doubts == [(1, 2, "toad"), (3, 4, None), (5, 6, "toad")]
    assert found["b"] == Annotation.absent(10)
    assert known(text, literal_labels=True)["a"].classes >= {"toad?", "?", "frog;toad (?)"}
    mapped = known(text, label_map="toad?=toad,frog=?")["a"]
    assert mapped.events[0] == Event(1, 2, "toad") and (5, 6, None) in mapped.doubts


def test_whose_confidence_it_is(known):
    rows = "\na,1,2,dog,0.2\na,3,4,dog,0.9"
    soft = [Event(1, 2, "dog", 0.2), Event(3, 4, "dog", 0.9)]
    certain = [Event(1, 2, "dog"), Event(3, 4, "dog")]
    assert known("file,start,end,label,probability" + rows)["a"].events == soft
    assert known(EVENTS.strip() + ",confidence" + rows)["a"].events == certain
    unclear = "file,start,end,label,confidence" + rows
    with pytest.raises(LabelError, match="'confidence'.*--confidence=detector"):
        known(unclear)
    assert known(unclear, confidence="detector")["a"].events == certain
    assert known(unclear, confidence="annotator")["a"].likely_events == soft[1:]


def test_joined_clipped_and_dropped_events_are_counted(known, logged):
    found = known(EVENTS + "a,1,3,dog\na,2,4,dog\na,9,11,cat\na,10.5,11,owl")
    assert found["a"].events == [Event(1, 4, "dog"), Event(9, 10, "cat")]
    for text in ("overlap: 1 (dog)", "end: 1 (cat in a.wav)", "end: 1 (owl in a.wav)"):
        assert text in logged.text


def test_unmentioned_recordings(known):
    rows = VERDICTS + "a,1,2,dog,accepted\nb,1,2,dog,"
    assert set(known(rows)) == {"a"}
    found = known(rows, unmentioned="absent")
    assert found["c"] == Annotation.absent(10) and "b" not in found


@pytest.mark.parametrize(
    "options",
    [
        {"tier": ("x",)},
        {"annotator": "2"},
        {"sheet": ("x",)},
        {"label_rate": 10},
        {"time_unit": "ms"},
        {"confidence": "annotator"},
        {"verdict_column": "ok"},
        {"verdicts": {"x": "doubt"}},
        {"folder_tags": True},
        {"max_overshoot": 9},
    ],
)
def test_an_option_that_can_have_no_effect(write, options):
    path = write({"l.csv": "file,start (s),end (s),label\na,1,2,dog"})
    with pytest.raises(SettingError, match=f"--{next(iter(options))} has no effect"):
        read_labels(path, LabelOptions(**options))


def recordings(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, np.zeros(8000), 8000)
    return folder


def test_folder_tags(tmp_path, write):
    names = ["dog/1.wav", "dog/2024/2.wav", "train/cat,dog/3.wav", "Noise/wind/4.wav", "-cat/5.wav"]
    recordings(tmp_path, *names, "6.wav", "dog/7.wav")
    write({"dog/7.txt": "0.25\t0.5\tdog\n", "meta.csv": "filename,category\ndog/1.wav,animal"})
    corpus = Corpus.find(tmp_path, None, LabelOptions(folder_tags=True), keep_unlabelled=True)
    found = corpus.labels.annotations
    assert [found[name].classes for name in names[:3]] == [{"dog"}, {"dog"}, {"cat", "dog"}]
    assert found["dog/1.wav"].known("cat") == [(0, 1)]
    assert found["Noise/wind/4.wav"] == Annotation.absent(1)
    assert found["-cat/5.wav"] == Annotation(checked=[(0, 1, "cat")])
    assert found["6.wav"] == Annotation()
    assert found["dog/7.wav"] == Annotation([Event(0.25, 0.5, "dog")], [(0, 1, None)])


def by_folder(root, folders, **options):
    """Each folder's classes, with a dash before those that it lacks, or None if unlabelled."""
    durations = {f"{folder}/x.wav": 1.0 for folder in folders}
    found = labels_for(durations, root, None, LabelOptions(folder_tags=True, **options)).annotations
    return {
        folder: (known := found.get(f"{folder}/x.wav"))
        and ",".join([*known.classes, *(f"-{s.label or 'all'}" for s in known.checked)])
        for folder in folders
    }


@pytest.mark.parametrize(
    "expected",
    [
        {"wren/2024-05": "wren", "wren/audio": "wren", "site1/owl": "owl", "site/jay": "jay"},
        {"Oakwood/wren": "wren", "Pond/owl": "owl", "Pond/noise": "-all", "Pond": None},
        {"wren": "wren", "audio": None, "2024-05-01": None, "noise/wind": "-all"},
        {"train": "train", "dog": "dog"},
        {"train/train": "train", "train/dog": "dog", "test/dog": "dog", "test": None},
        {"wren/train": "wren", "wren/test": "wren"},
    ],
)
def test_folders_that_leave_no_doubt(tmp_path, expected):
    assert by_folder(tmp_path, expected) == expected


@pytest.mark.parametrize(
    "level, expected",
    [
        (1, {"wren/Oakwood": "wren", "owl/Oakwood": "owl", "owl": "owl", "noise": "-all"}),
        (1, {"wren/Positive": "wren", "wren/Negative": "-wren", "wren/unsure": None}),
        (1, {"wren/ok": "wren", "wren/no": "-wren", "wren/discard": "-wren", "owl/0": "owl"}),
        (1, {"wren/correct": "wren", "wren/noise": "-wren", "wren": None}),
        (-1, {"Oakwood/wren": "wren", "Pond/east/owl": "owl", "Oakwood": None, "jay": "jay"}),
        (2, {"Kent/wren/Oakwood": "wren", "Kent/owl": "owl", "Devon": None, "noise": "-all"}),
    ],
)
def test_nested_folders_stop_until_the_class_is_named(tmp_path, level, expected):
    name = next(filter(None, expected.values()))
    with pytest.raises(LabelError, match=f"--class_folder={level} if '({name}|owl)' is a class"):
        by_folder(tmp_path, expected)
    assert by_folder(tmp_path, expected, class_folder=level) == expected


def test_remote_labels_are_known_by_their_urls(logged):
    folder = as_path("memory://bucket/labels")
    (folder / "pond/a.txt").write_text("1\t2\tbark")
    (folder / "b.txt").write_text("1\t2\tbark")
    (folder.parent / "map.csv").write_text("bark,dog")
    options = LabelOptions(label_map="memory://bucket/map.csv")
    dog = [Event(1, 2, "dog")]
    assert read_labels(str(folder), options).events == {"b": dog, "pond/a": dog}
    durations = {"pond/a.wav": 5.0, "hill/a.wav": 5.0}
    assert labels_for(durations, folder, None, options).events == {"pond/a.wav": dog}
    assert "memory://bucket/labels: no recording for 1" in logged.text
    (folder / "b.txt").write_text("1\t2\tbark\n3\tx\tbark")
    for given in (folder, folder / "b.txt"):
        with pytest.raises(LabelError, match="^memory://bucket/labels/b.txt, line 2"):
            read_labels(str(given))
    with pytest.raises(SettingError, match="is not a file"):
        read_labels({"a": ["dog"]}, LabelOptions(label_map="C:\\map.csv"))


def test_background_inside_and_outside_the_audio_folder(tmp_path):
    folder = recordings(tmp_path / "audio", "a.wav", "b.wav", "rain/a.wav")
    outside = recordings(tmp_path / "rain", "a.wav")
    labels = {"a.wav": [(0, 0.5, "dog")]}
    corpus = Corpus.find(folder, labels, background=[folder / "rain", outside])
    assert corpus.background == {"rain/a.wav", "background-rain/a.wav"}
    assert set(corpus.infos) == corpus.background | {"a.wav"}
    assert corpus.paths["background-rain/a.wav"] == outside / "a.wav"
    assert all(corpus.labels.annotations[n] == Annotation.absent(1) for n in corpus.background)
    with pytest.raises(LabelError, match="a.wav: is given as background.*dog"):
        Corpus.find(folder, labels, background=folder)


def test_python_objects(write):
    pandas = pytest.importorskip("pandas")
    expected = read_labels(write({"l.csv": EVENTS + "a.wav,1,2.5,dog\nb.wav,,,"}))
    rows = [{"filename": "a.wav", "onset": 1, "offset": 2.5, "label": "dog"}, {"filename": "b.wav"}]
    for given in (
        {"a.wav": [Event(1, 2.5, "dog", 0.1)], "b.wav": []},
        [{"a.wav": [(np.float32(1), 2.5, "dog")]}, {"b.wav": []}],
        [("a.wav", 1, 2.5, "dog"), ("b.wav",)],
        rows,
        pandas.DataFrame(rows),
        pandas.DataFrame(rows).set_index("filename"),
        expected,
    ):
        assert read_labels(given) == expected
    assert read_labels({"a.wav": ["dog"]}) == read_labels(write({"t.tsv": TAGS + "a.wav\tdog"}))
    for wrong in (3, {"a.wav": 3}, {"a.wav": [(1, 2)]}, {"a.wav": [(2, 1, "dog")]}):
        with pytest.raises(LabelError):
            read_labels(wrong)


def test_all_that_is_known_reads_back(write):
    rng = random.Random(0)

    def stretches(*labels):
        starts = sorted(rng.sample(range(0, 50, 5), rng.randrange(3)))
        return [
            Stretch(start, start + rng.choice([1, 2.5]), rng.choice(labels)) for start in starts
        ]

    for _ in range(40):
        given = {
            name: Annotation(
                [Event(*s, rng.choice([None, 0.25])) for s in stretches("a", "b")],
                stretches("a", None) or [Stretch(0, float("inf"), rng.choice(["b", None]))],
                stretches("b", None),
                stretches("a", "b"),
                [s[:2] for s in stretches(None)],
            )
            for name in ("x.wav", "y.wav")
        }
        write_annotations(text := io.StringIO(), given.items())
        assert read_labels(write({"all.tsv": text.getvalue()})).annotations == given


@pytest.mark.parametrize("first, second", [("1", "2"), ("0", "1"), ("Left", "Right")])
def test_a_row_is_for_its_own_channel_once_channels_are_read_apart(tmp_path, write, first, second):
    for name in "ab":
        soundfile.write(tmp_path / f"{name}.wav", np.zeros((8000, 2)), 1000)
    rows = f"a,{first},1,2,wren\na,{second},3,4,owl\nb,{first},5,6,wren\n"
    table = write({"labels.csv": "file,Channel,start,end,label\n" + rows})

    def classes(channel, **options):
        labels = Corpus.find(tmp_path, table, LabelOptions(**options), channel=channel).labels
        return {name: known.classes for name, known in labels.annotations.items()}

    assert classes(None) == {"a.wav": {"wren", "owl"}, "b.wav": {"wren"}}
    assert classes("each") == {"a.wav#1": {"wren"}, "a.wav#2": {"owl"}, "b.wav#1": {"wren"}}
    assert classes(2) == {"a.wav": {"owl"}}
    assert classes(2, ignore_columns=("channel",)) == classes(None)


def test_a_table_for_each_species_says_nothing_of_the_others(known, write, logged):
    wrens, owls = EVENTS + "a,1,2,wren\nc,,,", EVENTS + "b,1,2,owl\nc,3,4,owl"
    assert known(wrens, EVENTS + "a,1,2,owl\nc,,,")["a"].checked == [(0, 10, None)]
    assert known(wrens, owls + "\nb,3,4,wren")["a"].known("owl") == ALL
    assert known(wrens, owls, label_map="*=bird")["a"].checked == [(0, 10, None)]
    for option in ({"own_classes": False}, {"fully_labelled": True}, {"unmentioned": "absent"}):
        assert known(wrens, owls, **option)["a"].known("owl") == ALL
    assert "own_classes" not in logged.text
    found = known(wrens, owls)
    assert [found[name].known("owl") for name in "abc"] == [[], ALL, ALL]
    assert [found[name].known("wren") for name in "abc"] == [ALL, [], ALL]
    assert "--noown_classes" in logged.text
    folder = write({"l/wren.csv": wrens, "l/owl.csv": owls, "l/none.csv": EVENTS + "d,,,\ne,,,"})
    found = read_labels(folder.parent).annotations
    assert (found["a"].known("owl"), found["d"]) == ([], Annotation.absent())
    folder = write({"each/a.txt": "1\t2\twren", "each/b.txt": "1\t2\towl"})
    assert read_labels(folder.parent).annotations["a"].known("owl") == [(0, float("inf"))]
