"""ELAN's .eaf files.

They are read as plain XML, since pympi-ling fails on files that give no schema location.
"""

from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

from sed_tf.errors import LabelError
from sed_tf.events import Event
from sed_tf.labels.formats import tiers
from sed_tf.labels.formats.json_rows import laid_out_as
from sed_tf.labels.formats.tiers import Mark
from sed_tf.labels.label_text import class_name
from sed_tf.labels.reading import Reading
from sed_tf.labels.sheet import OWN, Sheet
from sed_tf.labels.text import MAX_DOCUMENT_BYTES, TextFile, check_size
from sed_tf.labels.times import parse_seconds

Element = ElementTree.Element


def is_elan(head: bytes) -> bool:
    """Whether a file starts as an ELAN document does, in any encoding."""
    return b"<ANNOTATION_DOCUMENT" in head[:2000].replace(b"\0", b"")


def _media(root: Element) -> tuple[str, float]:
    """The linked recording, audio before video, and the time in it at which the document starts."""
    linked = root.findall("HEADER/MEDIA_DESCRIPTOR")
    if not linked:
        return OWN, 0.0
    media = min(linked, key=lambda item: not item.get("MIME_TYPE", "").startswith("audio"))
    url = media.get("MEDIA_URL") or media.get("RELATIVE_MEDIA_URL", "")
    path = unquote(urlparse(url).path) if url.startswith("file:") and "#" not in url else url
    return path, int(media.get("TIME_ORIGIN") or 0) / 1000


def _slots(annotation: Element, by_id: dict[str, Element]) -> tuple[str, str]:
    """An annotation's time slots. One that refers to another has that one's."""
    for _ in by_id:  # Bounded, as references could form a loop.
        if annotation.tag != "REF_ANNOTATION":
            break
        annotation = by_id[annotation.attrib["ANNOTATION_REF"]]
    return annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"]


def read(file: TextFile, reading: Reading) -> Sheet:
    """Read the chosen tiers, with times counted from the start of the linked recording."""
    path = file.path
    check_size(path, file.size, MAX_DOCUMENT_BYTES)
    try:
        with file.open() as stream:
            root = ElementTree.parse(stream).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise LabelError(f"{path}: is not valid XML ({error}); save it again from ELAN") from None
    sheet = Sheet(path, reading, named_after_recording=True)
    found: dict[str, list[Mark]] = {}
    untimed: set[str] = set()
    with laid_out_as("ELAN", path):
        if (units := root.findall("HEADER")[0].get("TIME_UNITS", "milliseconds")) != "milliseconds":
            raise LabelError(f"{path}: counts time in {units}; save it again from a newer ELAN")
        name, origin = _media(root)
        times = {s.attrib["TIME_SLOT_ID"]: s.get("TIME_VALUE") for s in root.iter("TIME_SLOT")}
        by_id = {a.attrib["ANNOTATION_ID"]: a for a in root.findall("TIER/ANNOTATION/*")}
        for tier in root.iter("TIER"):
            tier_name = class_name(tier.attrib["TIER_ID"])
            marks = found.setdefault(tier_name, [])
            for annotation in tier.findall("ANNOTATION/*"):
                where = f"{path}, annotation {annotation.get('ANNOTATION_ID')}"
                ends = [times[slot] for slot in _slots(annotation, by_id)]
                if None in ends or annotation.get("PREVIOUS_ANNOTATION"):
                    untimed.add(tier_name)
                onset, offset = (
                    round(origin + parse_seconds(t or "0", where, 1e-3), 9) for t in ends
                )
                text = annotation.findtext("ANNOTATION_VALUE") or ""
                marks.append(Mark(where, Event(onset, offset, text)))
    wanted = set(map(class_name, reading.options.tier))
    filled = [tier_name for tier_name, marks in found.items() if marks]
    if refused := sorted(untimed & (wanted or set(filled))):
        raise LabelError(
            f"{path}: the tier {refused[0]!r} has annotations with no times of their own; align "
            f"them in ELAN, or choose other tiers with --tier from {', '.join(filled)}"
        )
    sheet.mention(name, str(path))
    tiers.add(found, filled, name, sheet)
    sheet.shorten_names()
    return sheet
