"""Which recording each name in an output stands for, so that no run erases another's results.

A recording keeps its name from run to run. A newcomer whose name belongs to another recording
gets its longer name. If that other recording is gone, as when a card is swapped, the newcomer takes
the name, and the earlier results move to one of their own.
"""

import bisect
import collections
import itertools
import logging
import posixpath
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from sed_tf import audio, storage
from sed_tf.audio.pauses import Pauses
from sed_tf.errors import StorageError
from sed_tf.events import Event
from sed_tf.inference.inputs import Input, distinct_names

log = logging.getLogger(__name__)
OUTPUT = "output "  # Journal keys that start so hold the hashes of files, not results.
_SAME_ONSET_SECONDS = 0.05


class Result(NamedTuple):
    """What was found in a recording. It is stored, and passed between machines, as a JSON list.

    Attributes:
        key: Changes with the file and with the settings.
        events: Each as a list.
        settings: Changes with anything but the audio that could change the events.
        source: As in `Input`, or empty once another recording has taken its place.
        sound: The hash of all its `samples`.
        beginnings: The hashes of its first samples, for each length that it had before.
        flat: All its samples are alike. Such files match without being the same recording.
        folder: The name of the folder that held the file.
        stamp: The file's `storage.stamp`.
        noted_start, time_expansion, pauses: As in its `Metadata`.
        site: As in `Input.sites`.
    """

    key: str
    events: Sequence[Any]
    settings: str = ""
    source: str = ""
    sound: str = ""
    samples: int = 0
    sample_rate: int = 0
    beginnings: Sequence[str] = ()
    flat: bool = False
    channel: int | None = None
    folder: str = ""
    stamp: str = ""
    noted_start: str = ""
    time_expansion: float = 1.0
    pauses: Pauses = ()
    site: str = ""

    @property
    def file(self) -> str:
        """`source` without its channel."""
        return audio.file_name(self.source) if self.channel else self.source

    @property
    def seconds(self) -> float:
        return self.samples / self.sample_rate if self.samples else 0.0


def _is_file_hash(journal: storage.Journal, key: str) -> bool:
    # A recording's name may start in the same way.
    return key.startswith(OUTPUT) and all(isinstance(item, str) for item in journal[key])


def _is_gone(result: Result) -> bool:
    sources = {result.source, audio.file_name(result.source)}
    return not result.source or not any(storage.as_path(source).exists() for source in sources)


def _check_same_events(name: str, earlier: Sequence[Event], result: Result) -> None:
    """Version 0.1.0 kept no hash of the sound, so only the events show which recording it was."""
    onsets = sorted((label, onset) for onset, _, label, _ in result.events)

    def is_found_again(event: Event) -> bool:
        first = bisect.bisect_left(onsets, (event.label, event.onset - _SAME_ONSET_SECONDS))
        return first < bisect.bisect_right(onsets, (event.label, event.onset + _SAME_ONSET_SECONDS))

    if 2 * sum(map(is_found_again, earlier)) < len(earlier):
        raise StorageError(
            f"{result.source}: the output has other events for {name} from sed-tf 0.1.0, which "
            "may be another recording's; move the output, or change --out"
        )


class Ledger:
    """The results in one output, by name.

    Args:
        journal: Where they are kept.
        inputs: The recordings of this run.
        is_written: Whether a name's output is still there. If not, its results may be forgotten.
        move: Gives a name's output another name.
    """

    def __init__(
        self,
        journal: storage.Journal,
        inputs: Sequence[Input],
        is_written: Callable[[str], bool],
        move: Callable[[str, str], None],
    ) -> None:
        self._journal, self._is_written, self._move = journal, is_written, move
        self._sources = {item.source for item in inputs}
        self._results: dict[str, Result] = {}  # Without their events, which stay on disk.
        self._by_sound = collections.defaultdict[str, list[str]](list)
        for name in [name for name in journal if not _is_file_hash(journal, name)]:
            result = Result(*journal[name])
            if result.source in self._sources or is_written(name):
                self._remember(name, result)
            else:
                del journal[name]
        self.names = self._assign(inputs)  # By source.
        for item in inputs:  # Giving a folder beside others shows that it is a site.
            name = self.names[item.source]
            known = self._results.get(name)
            if known and known.source == item.source and item.sites[0] not in ("", known.site):
                journal[name] = Result(*journal[name])._replace(site=item.sites[0])
                self._results[name] = known._replace(site=item.sites[0])

    def _remember(self, name: str, result: Result) -> None:
        self._results[name] = result._replace(events=result.events[:1])
        self._by_sound[result.sound].append(name)

    def _assign(self, inputs: Sequence[Input]) -> dict[str, str]:
        names = {r.source: name for name, r in self._results.items() if r.source in self._sources}
        new = [item for item in inputs if item.source not in names]
        return names | distinct_names(
            new, lambda name: name not in self._results or _is_gone(self._results[name])
        )

    def __iter__(self) -> Iterator[str]:
        """The names that have results: those of earlier runs, then this run's in its order."""
        return itertools.chain(self.others(), filter(self._results.get, self.names.values()))

    def results(self) -> dict[str, Result]:
        """What is known under each name, but not its events, in the same order."""
        return {name: self._results[name] for name in self}

    def others(self) -> list[str]:
        """The names whose recordings are not in this run."""
        own = set(self.names.values())
        return [name for name in self._results if name not in own]

    def result(self, name: str) -> Result | None:
        """What is known under a name, but not its events."""
        return self._results.get(name)

    def events(self, name: str) -> list[Event]:
        """The events under a name."""
        return [Event(*row) for row in Result(*self._journal[name]).events]

    def add(self, item: Input, result: Result) -> str:
        """Record a result, after moving any other that has its name. Returns the name."""
        name, original = self.names[item.source], self._results.get(item.names[0])
        is_copy = original and original.sound == result.sound and name not in self._results
        if original and is_copy and not result.flat and original.source not in self._sources:
            name = self.names[item.source] = item.names[0]
        earlier = self._results.get(name)
        if earlier and not earlier.sound and self._is_written(name):
            _check_same_events(name, self.events(name), result)
        if not earlier or earlier.sound not in ("", result.sound, *result.beginnings):
            if earlier and self._is_written(name):
                self._set_aside(name)
            if not result.flat:
                self._take_over(name, result.sound)
        earlier_site = earlier.site if earlier and earlier.source == item.source else ""
        result = result._replace(site=item.sites[0] or earlier_site or item.site(name))
        self._journal[name] = result
        self._remember(name, result)
        return name

    def _take_over(self, name: str, sound: str) -> None:
        """Forget a recording that has come back under another name."""
        for other in self._by_sound[sound]:
            twin = self._results.get(other)
            if twin and twin.sound == sound and other != name and _is_gone(twin):
                if self._is_written(other):
                    self._move(other, name)
                del self._journal[other], self._results[other]
                return

    def _set_aside(self, name: str) -> None:
        stem, suffix = posixpath.splitext(name)
        numbered = (f"{stem} (earlier {number}){suffix}" for number in itertools.count(1))
        free = next(other for other in numbered if other not in self._results)
        kept = Result(*self._journal[name])._replace(source="")
        self._journal[free] = kept
        self._remember(free, kept)
        self._move(name, free)
        log.warning("warning: %s is now another recording; kept the earlier one as %s", name, free)
