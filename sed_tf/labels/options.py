"""The settings that settle what a label file leaves open."""

from dataclasses import dataclass

from sed_tf.settings import Settings, setting


@dataclass(frozen=True)
class LabelOptions(Settings):
    """How label files are read. A column is given by its heading, or by its number from 1."""

    label_map: str = setting(
        "",
        "Rename, merge or drop classes: old=new pairs separated by commas, or a file with those "
        "two columns. An empty new name drops the class; * stands for all other classes.",
    )
    label_case: str = setting(
        "ask", "What to do with classes such as Dog and dog.", choices=("ask", "keep", "lower")
    )
    default_label: str = setting("", "The class of events that have no label.")
    label_column: str = setting("", "Heading or number of the column that holds the class.")
    file_column: str = setting("", "Heading or number of the column that names the recording.")
    onset_column: str = setting("", "Heading or number of the column of start times.")
    offset_column: str = setting("", "Heading or number of the column of end times or durations.")
    context_column: str = setting("", "Heading or number of the column that holds the scene.")
    second_time: str = setting(
        "ask", "What a table's second time is.", choices=("ask", "offset", "duration")
    )
    time_unit: str = setting(
        "s", "Unit of a table's times, unless its headings give one.", choices=("s", "ms", "min")
    )
    tier: tuple[str, ...] = setting((), "The TextGrid tiers to read, separated by commas.")
    annotator: str = setting("", "Whose Label Studio annotations to read, by user number.")
    spans: str = setting(
        "", "Table of the stretches that were labelled: filename, onset, offset, in seconds."
    )
    fully_labelled: bool = setting(
        False, "Recordings were labelled throughout, even where the labels crowd together."
    )
    max_overshoot: float = setting(
        2.0, "Seconds by which a label may pass the end of its recording and be clipped.", low=0
    )
