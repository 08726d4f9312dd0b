"""NIST's RTTM files: type, recording, channel, onset, duration, word, subtype, name, confidence."""

import re

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet, Verdict
from sed_tf.labels.text import TextFile
from sed_tf.labels.times import number, parse_seconds

_TYPES = (
    *("SPEAKER", "SPKR-INFO", "NOSCORE", "NO_RT_METADATA", "SEGMENT", "LEXEME", "NON-LEX"),
    *("NON-SPEECH", "FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
)
_ROW = re.compile(r"^SPEAKER[ \t]+\S+[ \t]+\S+[ \t]+\d.*<NA>", re.MULTILINE)


def is_rttm(file: TextFile, start: str) -> bool:
    """Whether a file is named or laid out as RTTM."""
    return file.path.suffix.lower() == ".rttm" or bool(_ROW.search(start))


def read(file: TextFile, reading: Reading) -> Sheet:
    """Each SPEAKER row is an event of that speaker, and each NOSCORE row is doubt."""
    sheet = Sheet(file.path, reading)
    for line, text in enumerate(file, 1):
        where, cells = f"{file.path}, line {line}", text.split()
        if not cells or cells[0].startswith((";", "#")):
            continue
        kind = cells[0].upper()
        if kind not in _TYPES or not (8 if kind == "SPEAKER" else 5) <= len(cells) <= 10:
            raise LabelError(
                f"{where}: is not an RTTM row; write its type and nine fields, with no spaces "
                "inside a name"
            )
        sheet.mention(cells[1], where)
        if kind in ("SPEAKER", "NOSCORE"):
            onset, length = (parse_seconds(cell, where) for cell in cells[3:5])
            speaker = kind == "SPEAKER"
            label = cells[7] if speaker and cells[7] != "<NA>" else ""
            confidence = number(cells[8]) if reading.detections and len(cells) > 8 else None
            event = Event(onset, round(onset + length, 9), label, confidence)
            sheet.add(cells[1], where, event, Verdict.ACCEPTED if speaker else Verdict.DOUBT)
        elif kind != "SPKR-INFO":
            reading.count("RTTM rows passed over, as they are no speaker's turn", kind)
    if not sheet.entries:
        sheet.mention(OWN, str(file.path))
    return sheet
