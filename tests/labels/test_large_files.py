"""Large files are read in pieces and held packed, and give what small ones do."""

import json
import random
import tracemalloc

import pytest

from sed_tf.errors import LabelError
from sed_tf.events import Event, join_overlaps
from sed_tf.labels import packed, read_labels
from sed_tf.labels.packed import PackedEvents


def events(count, seed=0):
    rng = random.Random(seed)
    onsets = [rng.randrange(8 * count) / 4 for _ in range(count)]
    return [Event(t, t + rng.randrange(12) / 4, rng.choice(["owl", "sówka"])) for t in onsets]


def test_packed_events_act_as_a_list():
    plain = [Event(1, 2, "a"), Event(0, 3, "b", 0.0), Event(2, 2, "a", 0.25)]
    found = PackedEvents(plain)
    assert found == plain and plain == found and found != plain[:2]
    assert (found[-1], found[1:], len(found)) == (plain[-1], plain[1:], 3)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_recording_is_joined_in_batches(monkeypatch, seed):
    monkeypatch.setattr(packed, "_BATCH", 7)
    given = events(300, seed)
    assert read_labels({"a": given}).events == {"a": join_overlaps(given)}


@pytest.mark.parametrize("indent", [None, 1])
def test_json_is_read_across_blocks(write, indent):
    given = events(2500)
    rows = [{"file": "a", "onset": a, "offset": b, "label": label} for a, b, label, _ in given]
    text = json.dumps(rows, indent=indent)
    assert read_labels(write({"l.json": text})).events == {"a": join_overlaps(given)}
    with pytest.raises(LabelError, match=f"line {text[:-9].count(chr(10)) + 1}: is not valid JSON"):
        read_labels(write({"l.json": text[:-9]}))


def test_an_event_is_kept_in_under_70_bytes(write):
    rows = (f"{i // 1000}.wav\t{i}.25\t{i}.5\towl\n" for i in range(10_000))
    path = write({"l.tsv": "filename\tonset\toffset\tevent_label\n" + "".join(rows)})
    tracemalloc.start()
    labels = read_labels(path)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sum(map(len, labels.events.values())) == 10_000 and held < 700_000
