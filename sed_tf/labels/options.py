"""The settings that settle what a label file leaves open."""

from collections.abc import Mapping
from dataclasses import dataclass

from sed_tf.settings import Settings, setting


@dataclass(frozen=True)
class LabelOptions(Settings):
    """How label files are read. A column is given by its heading, or by its number from 1."""

    # What the labels cover.
    spans: str | Mapping | list = setting(  # type: ignore[type-arg]
        "",
        "Table of the stretches that were labelled: filename, onset, offset and perhaps "
        "event_label. Empty times mean the whole recording, and an empty class means all.",
    )
    fully_labelled: bool = setting(
        False,
        "Recordings were labelled throughout, even where the labels crowd together or are "
        "reviewed detections.",
    )
    own_classes: bool | None = setting(
        None,
        "Each table, or folder of one file a recording, was checked only for the classes that it "
        "names. By default that holds where they share no class and list different recordings.",
    )
    unmentioned: str = setting(
        "unlabelled",
        "What is known of recordings that no label mentions: nothing, or that all classes are "
        "absent.",
        choices=("unlabelled", "absent"),
    )
    folder_tags: bool = setting(
        False, "A recording's folder names its class. A folder named noise holds none."
    )
    class_folder: int = setting(
        0,
        "Which of nested folders names the class: 1 is the outermost and -1 the innermost. "
        "Folders of splits, dates and numbered sites do not count.",
    )
    max_overshoot: float = setting(
        2.0, "Seconds by which a label may pass the end of its recording and be clipped.", low=0
    )

    # Classes.
    label_map: str | Mapping[str, str] = setting(
        "",
        "Rename, merge or drop classes: old=new pairs separated by commas, or a file with those "
        "two columns. An empty new name drops the class, and ? makes it doubt; * stands for all "
        "other classes.",
    )
    label_case: str = setting(
        "ask", "What to do with classes such as Dog and dog.", choices=("ask", "keep", "lower")
    )
    default_label: str = setting("", "The class of events that have no label.")
    class_separator: str = setting("", "What stands between several classes in one label.")
    literal_labels: bool = setting(
        False, "Each label is one class as typed, even a;b, toad? and nocall."
    )

    # Tables.
    encoding: str = setting("", "The encoding of text that is not UTF-8, such as cp1252.")
    sheet: tuple[str, ...] = setting((), "The sheets of a workbook to read.")
    label_column: str = setting("", "Heading or number of the column that holds the class.")
    file_column: str = setting("", "Heading or number of the column that names the recording.")
    folder_column: str = setting("", "Heading or number of the column of recordings' folders.")
    onset_column: str = setting("", "Heading or number of the column of start times.")
    offset_column: str = setting("", "Heading or number of the column of end times or durations.")
    context_column: str = setting("", "Heading or number of the column that holds the scene.")
    verdict_column: str = setting(
        "", "Heading or number of the column that says whether each row is right."
    )
    verdicts: Mapping[str, str] = setting(
        {},
        "What the values of a verdict column mean, as value=meaning pairs; blank stands for empty "
        "cells and * for all other values.",
        choices=("accepted", "rejected", "doubt", "checked", "unreviewed"),
    )
    confidence: str = setting(
        "auto",
        "Whose a column of confidences is. An annotator's are soft targets; a detector's are not.",
        choices=("auto", "annotator", "detector"),
    )
    ignore_columns: tuple[str, ...] = setting(
        (), "Headings or numbers of columns that have no bearing on the labels."
    )
    second_time: str = setting(
        "ask", "What a table's second time is.", choices=("ask", "offset", "duration")
    )
    time_unit: str = setting(
        "auto",
        "Unit of a table's times, if its headings give none and it is not seconds.",
        choices=("auto", "s", "ms", "min", "samples", "frames"),
    )
    label_rate: float | None = setting(
        None,
        "Samples or frames a second, for times counted in those. Samples default to the "
        "recording's own rate.",
        low=1e-3,
    )

    # Tiers and annotators.
    tier: tuple[str, ...] = setting((), "The TextGrid, ELAN or JAMS tiers to read.")
    tier_classes: bool = setting(False, "A tier's name is the class of everything marked on it.")
    annotator: str = setting("", "Whose Label Studio or JAMS annotations to read.")
