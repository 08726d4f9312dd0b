"""Columns that say whether a row is right, wrong or in doubt."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from sed_tf.errors import LabelError
from sed_tf.labels import headings
from sed_tf.labels.cells import NO_VALUE, Table, cell
from sed_tf.labels.formats.columns import Layout, chosen, unused
from sed_tf.labels.headings import heading, keys
from sed_tf.labels.names import listed
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import Verdict
from sed_tf.labels.times import number

# Spreadsheets write true and false in their user's language.
_YES = {
    *("yes", "y", "true", "t", "1", "1.0", "1,0", "x", "✓", "✔", "+"),
    *("ja", "wahr", "oui", "vrai", "sí", "verdadero", "tak", "prawda", "да", "истина", "是"),
}
_NO = {
    *("no", "n", "false", "f", "0", "0.0", "0,0", "✗", "✘"),
    *("nein", "falsch", "non", "faux", "falso", "nie", "fałsz", "нет", "ложь", "否"),
}
_POLAR = {"present", "absent", "positive", "negative", "pos", "neg", "pass", "fail", "keep"}
_WORDS = {
    Verdict.ACCEPTED: "accepted|accept|correct|valid|confirmed|true positive|tp|approved|certain"
    "|sure|definite|verified|validated",
    Verdict.REJECTED: "rejected|reject|wrong|incorrect|invalid|not present|false positive|fp"
    "|false alarm|false detection|not correct|not valid|misidentified",
    Verdict.DOUBT: "doubt|doubtful|uncertain|unsure|not sure|maybe|possible|probable|ambiguous"
    "|questionable",
    Verdict.UNREVIEWED: "unreviewed|not reviewed|unchecked|unverified|pending|todo",
}
# These are verdicts in a column of verdicts, but mean other things elsewhere.
_WEAK_WORDS = {
    Verdict.ACCEPTED: "present|positive|pos|ok|good|right|keep|high|hit|pass|passed",
    Verdict.REJECTED: "absent|negative|neg|bad|noise|fail|failed|fa|drop|discard|delete|deleted",
    Verdict.DOUBT: "?|unknown|unk|u|unclear|low|likely|possibly|probably",
    Verdict.UNREVIEWED: "skip|skipped",
    **{verdict: verdict.value for verdict in (Verdict.CHECKED, Verdict.TAG, Verdict.TAGGED)},
}
CLEAR = {word: verdict for verdict, words in _WORDS.items() for word in words.split("|")}
_ANY = CLEAR | {
    word: verdict for verdict, words in _WEAK_WORDS.items() for word in words.split("|")
}
_IN_PLACE = {
    **dict.fromkeys((*_YES, "ok", "good", "right", "positive"), Verdict.ACCEPTED),
    **dict.fromkeys((*_NO, "none", "noise", "bad", "negative", "absent"), Verdict.REJECTED),
    **dict.fromkeys(("fail", "failed", "discard", "delete", "deleted"), Verdict.REJECTED),
    **dict.fromkeys(("unknown", "unk", "unclear", "noid", "no id"), Verdict.DOUBT),
}
_OBJECTION = re.compile(
    rf"\b({'|'.join(word for word, v in CLEAR.items() if v is not Verdict.ACCEPTED)}|^not an?"
    r"|^no (bird|bat|call|detection)s?)\b"
)
# Alone among words that are not known, these still suggest verdicts.
_REFUSALS = {text for text in _NO if len(text) > 3} | {"no", "noise", "absent", "fail", "bad"}


class _Question(NamedTuple):
    """What yes and no mean under some headings."""

    headings: str
    yes: Verdict
    no: Verdict


_IS_RIGHT = _Question(
    "verdict correct valid validity validation present presence accepted accept tp truepositive "
    "tpfp keep ok decision confirmed approved positive",
    Verdict.ACCEPTED,
    Verdict.REJECTED,
)
_IS_WRONG = _Question(
    "wrong incorrect invalid rejected reject fp falsepositive falsealarm absent notpresent "
    "negative delete deleted remove removed discard discarded drop dropped bad misidentified",
    Verdict.REJECTED,
    Verdict.ACCEPTED,
)
_IS_SURE = _Question(
    "certain certainty sure confident confidence include use", Verdict.ACCEPTED, Verdict.DOUBT
)
_IS_UNSURE = _Question(
    "uncertain uncertainty unsure doubt doubtful ambiguous questionable exclude excluded ignore",
    Verdict.DOUBT,
    Verdict.ACCEPTED,
)
# Under these, no may mean either wrong or not yet looked at.
_IS_REVIEWED = {"verified", "validated", "checked", "reviewed", "review", "status", "verification"}
# These may hold a verdict, a corrected class or something else.
_IS_OUTCOME = {
    *("qc", "qa", "outcome", "result", "assessment", "evaluation", "truth", "groundtruth"),
    *("vote", "detected"),
}
_JUDGES = {"annotator", "observer", "reviewer", "user", "validator"}

_FURTHER_CLASS = re.compile(
    r"(species|label|class|tag)[2-9]|(other|second|secondary|additional|background)(species|labels?)"
)
_COUNTS = re.compile(r"counts?|abundance|(n|no|num|number)?(of)?(calls|individuals)(count)?")


class Review(NamedTuple):
    """The verdict for each value of each column that gives one.

    `partial` says that the rows were picked for review, so the time between them is unknown.
    """

    columns: dict[int, dict[str, Verdict]]
    partial: bool

    def verdict(self, row: list[str]) -> Verdict:
        """The gravest of the verdicts on a row."""
        found = {meanings[cell(row, column)] for column, meanings in self.columns.items()}
        return next((verdict for verdict in Verdict if verdict in found), Verdict.ACCEPTED)


def word(text: str) -> str:
    """A cell in the form that verdicts are looked up by. It is empty if the cell has no value."""
    text = text.casefold()
    return "" if text in NO_VALUE else re.sub(r"[\s_-]+(?=\D)", " ", text).rstrip(".!")


def _question(table: Table, column: int) -> _Question | None:
    """What a column asks, if its heading says so and is not about who answered, or when."""
    found = heading(table.name(column))
    understood = all(word(text) in _ANY.keys() | _YES | _NO for text in table.filled(column))
    negated = bool(found.words & {"not", "false", "no"})
    for question in (_IS_WRONG, _IS_UNSURE, _IS_RIGHT, _IS_SURE):
        names = set(question.headings.split())
        if found.key.removeprefix("is") in names:
            return question
        if found.words & names and understood and not negated and table.filled(column):
            # rain_present is about the rain, not about the row.
            others = found.words - names - {"is", "manual", "human", "expert", "marked"}
            if others <= {"label", "species", "id", "detection", "call", "event", "class"}:
                return question
    return None


def _is_clear(table: Table, column: int) -> bool:
    """Whether a column's values alone show that they are verdicts."""
    words = {word(text) for text in table.filled(column)}
    if heading(table.name(column)).words & set(headings.SPLITS):
        return False  # A split may be called valid.
    in_notes = heading(table.name(column)).words & headings.NOTES and words == {"?"}
    return bool(in_notes or (words & CLEAR.keys() and words <= _ANY.keys()))


def may_judge(table: Table, column: int) -> bool:
    """Whether a column may hold verdicts: yes and no, or words such as wrong."""
    found, counts = heading(table.name(column)), table.values[column]
    words = {word(text) for text in counts}
    if any(_OBJECTION.search(text) for text in words):
        return True
    if found.key in _IS_REVIEWED | _IS_OUTCOME and len(words) > 1:
        return True
    answers, described = words - {""}, found.describes
    if answers & {"negative", "neg", "absent"} and answers <= _ANY.keys():
        return True
    if not answers or (described and not (described <= _JUDGES and answers & _REFUSALS)):
        return False
    if len(answers) <= 3 and answers & _REFUSALS:
        return True
    if not answers <= _YES | _NO | _ANY.keys() | {"-1"}:
        return False
    # Where each recording has its own table, all of one's rows may be wrong.
    if answers <= _NO | {"-1"} and found.words & {"is", "has", *_IS_OUTCOME}:
        return True
    if found.words & (_IS_REVIEWED | set(_IS_RIGHT.headings.split())):
        return not words <= _YES
    row_numbers = answers <= {"0", "1"} and max(counts.values()) == 1
    polar = answers & (_YES | _NO | _POLAR)
    return len(words) > 1 and bool(polar) and not (row_numbers and found.key in ("", "id", "1"))


def _counts_none(table: Table, column: int) -> bool:
    """Whether a column counts calls or animals, and some row has none."""
    if not _COUNTS.fullmatch(heading(table.name(column)).key):
        return False
    row_numbers = all(cell(row, column) == str(i) for i, (_, row) in enumerate(table.top))
    return 0 in map(number, table.values[column]) and not (row_numbers and len(table.top) > 2)


def _sorts_detections(table: Table, at: Layout, column: int) -> bool:
    """Whether a column puts one recording's detections of one class into two or three groups."""
    counts = table.values[column]
    described = heading(table.name(column)).describes
    if described or not 2 <= len(counts) <= 3 or counts.total() < 2 * len(counts):
        return False
    seen: dict[tuple[str, str], str] = {}
    keyed = (
        ((cell(row, at.file), cell(row, at.label)), cell(row, column)) for _, row in table.rows
    )
    return any(seen.setdefault(key, value) != value for key, value in keyed)


def _may_correct(table: Table, at: Layout, column: int) -> bool:
    """Whether a column repeats a class in some of its rows, and has something else in others."""
    if at.label is None or at.correction is not None:
        return False
    if column in table.columns(headings.LABELS):
        # Annotation is the column that Raven offers to whoever checks a detector's table.
        return at.by_detector and column in table.columns(["annotation"])
    classes = {text.casefold() for text in table.filled(at.label)}
    if not any(
        text.casefold() in classes and number(text) is None for text in table.filled(column)
    ):
        return False
    repeated, replaced = set[str](), set[str]()
    for _, row in table.rows:
        if new := cell(row, column).casefold():
            old = cell(row, at.label).casefold()
            (repeated if new == old else replaced).add(old)
    return bool(repeated & replaced)


def holds_answers(table: Table, column: int) -> bool:
    """Whether a column holds only yes and no."""
    return bool(found := table.filled(column)) and all(word(text) in _YES | _NO for text in found)


def in_place_of_class(text: str, old: str) -> Verdict | None:
    """The verdict that a reviewer wrote where a correction of the class `old` would stand."""
    answer = word(text) or text.lower()
    # Classes may be letters, numbers or codes, and then so may their corrections.
    is_word = len(answer) > 2 or (answer in ("no", "ok") and not old.isalpha())
    is_code = not is_word and (len(old) < 3 or old.isdecimal())
    if answer in _IN_PLACE and answer != old.casefold() and not is_code:
        return _IN_PLACE[answer]
    return CLEAR.get(answer)


def _meanings(
    table: Table, column: int, question: _Question | None, given: Mapping[str, str]
) -> dict[str, Verdict]:
    """The verdict for each of a column's values."""
    asked, name = question or _IS_RIGHT, table.name(column)
    own = {**_ANY, **dict.fromkeys(_YES, asked.yes), **dict.fromkeys(_NO, asked.no)}
    if asked is _IS_RIGHT and any(word(text) in ("✓", "✔") for text in table.filled(column)):
        own["x"] = Verdict.REJECTED
    if asked in (_IS_WRONG, _IS_UNSURE):
        own = {text: v for text, v in own.items() if text in CLEAR or text in _YES | _NO | {"?"}}
    own |= {word(text): Verdict(meaning) for text, meaning in given.items()}
    meanings = {}
    for text in (text for text in table.values[column] if word(text)):
        if (verdict := own.get(word(text), own.get("*"))) is None:
            raise LabelError(
                f"{table.source}: the column {name!r} holds {text[:40]!r}, which is no known "
                f"verdict; say what it means, as in --verdicts={text[:40] + '=doubt'!r} (or "
                f"accepted, rejected, unreviewed; * stands for all other values), or give "
                f"--ignore_columns={name!r}"
            )
        meanings[text] = verdict
    if blanks := [text for text in table.values[column] if not word(text)]:
        blank = own.get("blank") or _blank(table, column, question, set(meanings.values()))
        meanings |= dict.fromkeys(blanks, blank)
    return meanings


def _blank(table: Table, column: int, question: _Question | None, found: set[Verdict]) -> Verdict:
    """What an empty cell means, among the verdicts `found` in its column."""
    is_note = heading(table.name(column)).words & headings.NOTES
    if question in (_IS_SURE, _IS_UNSURE) or is_note:
        return Verdict.ACCEPTED
    if Verdict.ACCEPTED in found or heading(table.name(column)).key == "verdict" or not found:
        return Verdict.UNREVIEWED
    if question is _IS_RIGHT and _rows_named(table, column):
        raise blank_error(table, column)
    return Verdict.ACCEPTED


def _rows_named(table: Table, column: int) -> bool:
    """Whether any row with an empty verdict is more than a recording's name."""
    return any(not word(cell(row, column)) and len(row) > 1 for _, row in table.rows)


def blank_error(table: Table, column: int) -> LabelError:
    """The error for empty cells that may mean either right or not yet reviewed."""
    return LabelError(
        f"{table.source}: the column {table.name(column)!r} marks only rows that are not right, so "
        "its empty cells may mean right or not reviewed; give --verdicts=blank=accepted or "
        "--verdicts=blank=unreviewed"
    )


def is_verdict_heading(text: str) -> bool:
    """Whether a heading asks for a verdict."""
    questions = (_IS_RIGHT, _IS_WRONG, _IS_SURE, _IS_UNSURE)
    names = keys(" ".join(question.headings for question in questions).split()) | _IS_REVIEWED
    return heading(text).key.removeprefix("is") in names


def find(table: Table, at: Layout, reading: Reading) -> Review:
    """The columns that give verdicts. One that may do so, but is not clear, is an error."""
    flagged = chosen(table, reading, "verdict_column")
    scored = at.by_detector or at.confidence is not None
    columns, partial = {}, at.correction is not None
    for column in unused(table, at, reading):
        question, name = _question(table, column), table.name(column)
        words = {word(text) for text in table.filled(column)}
        if scored and heading(name).key in _IS_REVIEWED and words <= _YES:
            question = _IS_RIGHT
        if not words and heading(name).key != "verdict" and not (scored and question is _IS_RIGHT):
            continue
        if question or column == flagged or _is_clear(table, column):
            given = reading.use("verdicts") if flagged in (None, column) else {}
            columns[column] = _meanings(table, column, question, given)
            found = set(columns[column].values())
            is_note = heading(name).words & headings.NOTES
            judged = question in (_IS_RIGHT, _IS_WRONG) or (
                Verdict.REJECTED in found and not is_note
            )
            partial |= judged or at.by_detector or (scored and not is_note and not question)
        elif _counts_none(table, column):
            columns[column] = {
                text: Verdict.REJECTED if number(text) == 0 else Verdict.ACCEPTED
                for text in table.values[column]
            }
        elif reading.detections:
            continue
        elif _FURTHER_CLASS.fullmatch(heading(name).key):
            raise LabelError(
                f"{table.source}: the column {name!r} may name further classes; if it does, head "
                "it secondary_labels, or put all of a row's classes in one cell with ; between; "
                f"if not, give --ignore_columns={name!r}"
            )
        elif _may_correct(table, at, column) and not holds_answers(table, column):
            raise LabelError(
                f"{table.source}: the column {name!r} ({listed(table.filled(column), 4)}) may "
                "correct the classes; if it does, head it corrected_label; if not, give "
                f"--ignore_columns={name!r}"
            )
        elif may_judge(table, column) or (scored and _sorts_detections(table, at, column)):
            raise LabelError(
                f"{table.source}: the column {name!r} ({listed(table.filled(column), 4)}) may mark "
                f"rows as wrong or in doubt; if it does, give --verdict_column={name!r}, which "
                "takes yes for right and no for wrong unless --verdicts says otherwise; if not, "
                f"give --ignore_columns={name!r}"
            )
    return Review(columns, partial)
