"""Random numbers that depend on a name and a seed alone, so that other names never change them."""

import functools
import re

import xxhash

_LAST_NUMBER = re.compile(r"(.*?)(\d{1,18})(\D*)", re.DOTALL)
_RUN = 5


def draw(*key: object) -> float:
    """A number from 0 to 1 that is fixed by the key."""
    return (xxhash.xxh3_64_intdigest(ascii(key).encode()) >> 11) / 2**53


def even_draw(seed: int, name: str) -> float:
    """A draw such that five names numbered in a row, from 0, 5, 10 and so on, get a fifth each.

    Numbered recordings of one class or place are then spread over the splits evenly.
    """
    if not (match := _LAST_NUMBER.fullmatch(name)):
        return draw(seed, name)
    run, place = divmod(int(match[2]), _RUN)
    return (_ranks(seed, match[1], match[3], run)[place] + draw(seed, name)) / _RUN


@functools.lru_cache(1024)
def _ranks(*key: object) -> list[int]:
    """The numbers 0 to 4 in an order that is fixed by the key."""
    order = [draw(*key, place) for place in range(_RUN)]
    return [sorted(order).index(value) for value in order]
