"""What the text of a label means: one class, several, doubt, or nothing."""

import functools
import re
import sys
import unicodedata
from collections.abc import Container
from typing import NamedTuple

_PLACEHOLDER = re.compile(
    r"no[ _-]?((call|detection|event|bird|bat)s?|species)|nothing"
    r"|false[ _-]?positive|not[ _-]?present",
    re.IGNORECASE,
)
_MARK = r"(?:[?？]+|[(\[](?:[?？]+|uncertain|unsure|maybe)[)\]])"
_DOUBT = re.compile(rf"^{_MARK}\s*|\s*{_MARK}$", re.IGNORECASE)
_PRINTED_LIST = re.compile(r"""\[\s*(('[^']*'|"[^"]*")\s*,?\s*)*\]""")


class Meaning(NamedTuple):
    """A class that a label names. Doubt with no class concerns them all."""

    label: str | None
    doubtful: bool = False


@functools.lru_cache(4096)
def class_name(text: str) -> str:
    """A label as typed, less the differences that cannot be seen."""
    if not (text.isascii() and text.isprintable()):
        text = re.sub(r"[^\S ]+", " ", re.sub("[\0\u200b]", "", unicodedata.normalize("NFC", text)))
    return sys.intern(text.strip())


def loosely(name: str) -> str:
    """A name without its case, its letters' width or a final period."""
    return unicodedata.normalize("NFKC", name).lower().rstrip(".") or name


@functools.lru_cache(4096)
def is_placeholder(text: str) -> bool:
    """Whether a label is what detectors or reviewers write where they found nothing."""
    return bool(_PLACEHOLDER.fullmatch(text))


def split_classes(text: str, separator: str = "", alone: Container[str] | None = None) -> list[str]:
    """The classes in one label.

    Names such as "Chirp, tweet" hold a comma and a space, so those separate only classes that
    also occur `alone`. Without `alone`, the text is known to be a list.
    """
    if separator:
        found = text.split(separator)
    elif _PRINTED_LIST.fullmatch(text):
        found = [quoted[1:-1] for quoted in re.findall(r"""'[^']*'|"[^"]*\"""", text)]
    elif ";" in text or "|" in text:
        found = re.split(r"[;|]", text)
    elif alone is None or all(part.strip() in alone for part in text.split(",")):
        found = text.split(",")
    else:
        found = re.split(r"(?<!\d),(?! )|,(?![ \d])", text)
    return list(dict.fromkeys(filter(None, map(class_name, found))))


def meaning(text: str) -> Meaning:
    """The class in a single label, and whether it is marked as doubtful."""
    name = _DOUBT.sub("", text)
    return Meaning(class_name(name) or None, name != text)
