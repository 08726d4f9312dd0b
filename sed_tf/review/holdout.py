"""Keeping some verdicts out of training, to compare the old and new models on."""

import collections
from collections.abc import Iterable, Sequence

from sed_tf import storage
from sed_tf.review.detections import BLOCK_SECONDS
from sed_tf.review.verdicts import ACCEPTED, Verdict

Block = tuple[str, int]
_HELD_OUT_SHARE = 0.2
_FEWEST_EXAMPLES = 5  # Of a class, that stay in training.


def blocks(verdicts: Iterable[Verdict]) -> set[Block]:
    """The blocks of recordings that verdicts touch. Sounds in one are too alike to be split."""
    return {
        (row.filename, block)
        for row in verdicts
        for block in range(int(row.onset // BLOCK_SECONDS), int(row.offset // BLOCK_SECONDS) + 1)
    }


def split(
    verdicts: Sequence[Verdict], earlier: Iterable[Verdict], labelled: Iterable[str] = ()
) -> tuple[list[Verdict], list[Verdict]]:
    """The verdicts to train on, and those to hold out: a fifth of the blocks that are new.

    `earlier` are the verdicts that there were at the last retraining. What it held out is now
    trained on, so that no verdict is withheld for good. `labelled` has the class of each event in
    the user's other labels.
    """
    by_block = collections.defaultdict(list)
    for row in verdicts:
        for block in blocks([row]):
            by_block[block].append(row)
    new = sorted(by_block.keys() - blocks(earlier), key=storage.digest)
    examples = _examples(verdicts) + collections.Counter(labelled)
    held_out: list[Verdict] = []
    room = round(len(new) * _HELD_OUT_SHARE)
    for block in new:
        rows = by_block[block]
        own = _examples(rows)
        spare = all(examples[label] - own[label] >= _FEWEST_EXAMPLES for label in own)
        # A checked stretch from the next block would call the withheld events absent.
        if room and spare and blocks(rows) == {block}:
            held_out, examples, room = held_out + rows, examples - own, room - 1
    withheld = set(held_out)
    return [row for row in verdicts if row not in withheld], held_out


def _examples(verdicts: Iterable[Verdict]) -> collections.Counter[str]:
    return collections.Counter(row.event_label for row in verdicts if row.verdict == ACCEPTED)
