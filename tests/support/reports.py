"""Shared by the tests of the report and of review: a stored model, and audio with wrong labels."""

import json
import re
from pathlib import Path

from sounds import Corpus, render

from sed_tf import Event

MODEL = Path(__file__).parents[1] / "stored" / "model-1"
MARKUP = "</script><img onerror=window.hacked=1 src=x><!--$data"
PLAYED = [Event(1, 2, "low"), Event(3, 4, "mid"), Event(6, 7, "high")]
# The second sound has the wrong label, and one label has no sound.
LABELLED = [PLAYED[0], Event(3, 4, "high"), PLAYED[2], Event(4.6, 5.4, "low")]


def mislabelled(root, name="a.wav"):
    corpus = Corpus(root, {})
    corpus.add(name, LABELLED, render(PLAYED, 8, 8000, seed=101), 8000)
    corpus.add("b.wav", PLAYED, render(PLAYED, 8, 8000, seed=102), 8000)
    return corpus


def data_of(page):
    return json.loads(re.search(r'application/json">(.*?)</script>', page.read_text("utf-8"))[1])
