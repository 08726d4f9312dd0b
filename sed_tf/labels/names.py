"""Which recording a written name means."""

import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

from sed_tf.audio import SUFFIXES, file_name
from sed_tf.errors import LabelError

log = logging.getLogger(__name__)
_EXTENSION = re.compile(f"({'|'.join(map(re.escape, sorted(SUFFIXES)))})$", re.IGNORECASE)
_ABSOLUTE = re.compile(r"[/\\~]|\w+:[/\\]|\.\.[/\\]")
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-(?=.)")
Parts = tuple[str, ...]


def listed(items: Iterable[object], limit: int = 5) -> str:
    """The first few items, for a one-line message."""
    items = list(items)
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(" ".join(str(item).split())[:200] for item in items[:limit]) + more


def is_audio_name(text: str) -> bool:
    """Whether the text ends as the name of a recording does."""
    return bool(_EXTENSION.search(file_name(text)))


def is_absolute(name: str) -> bool:
    """Whether a path starts outside the audio folder, on any system."""
    return bool(_ABSOLUTE.match(name))


def parts(name: str) -> Parts:
    """The folders and file of a path from any system."""
    pieces = unicodedata.normalize("NFC", name.strip()).replace("\\", "/").split("/")
    return tuple(piece for piece in pieces if piece not in ("", "."))


def in_folder(folder: str, name: str) -> str:
    """A file's name with its folder before it, unless the name has that already."""
    if not (name and folder) or is_absolute(name) or parts(name)[-2:-1] == parts(folder)[-1:]:
        return name
    return folder.replace("\\", "/").rstrip("/") + "/" + name


def _stem(name: str) -> str:
    return _EXTENSION.sub("", name.strip())


def _folded(name: str) -> str:
    return _stem(name).casefold()


def _as_uploaded(name: str) -> str:
    """Label Studio turns spaces into underscores, and drops other punctuation."""
    return re.sub(r"[^-\w./]", "", "/".join(parts(_folded(name))).replace(" ", "_"))


Spelling = Callable[[str], str]


def _attempts(written: str) -> Iterator[tuple[Spelling, str]]:
    """Ways to compare, strictest first, each with the name to look for."""
    yield from ((str, written), (_stem, written), (_folded, written))
    *folders, last = parts(written) or ("",)
    # Eight digits alone are more likely a date than an upload's prefix.
    if UPLOAD_PREFIX.match(last) and ("upload" in folders or not last[:8].isdigit()):
        yield from ((spelling, last[9:]) for spelling in (str, _stem, _as_uploaded))
    if clip := re.fullmatch(r"([\w-]{11})_(\d{0,6}000|0)", written):  # AudioSet: video and ms.
        start = int(clip[2]) / 1000
        times = f"_{start:.3f}_{start + 10:.3f}"
        yield from ((_stem, n) for n in (f"Y{clip[1]}{times}", clip[1] + times, f"Y{clip[1]}"))


class _Paths:
    """Names under one spelling, by whole path and by each ending of the path."""

    def __init__(self, names: Iterable[str], spelling: Spelling) -> None:
        self.whole: dict[Parts, list[str]] = defaultdict(list)
        self.endings: dict[Parts, list[str]] = defaultdict(list)
        self.folders: set[str] = set()
        for name in names:
            path = parts(spelling(name))
            self.whole[path].append(name)
            self.folders.update(path[:-1])
            for start in range(1, len(path)):
                self.endings[path[start:]].append(name)

    def matches(self, written: str) -> list[str]:
        """The names that share the longest ending with `written` and do not contradict it."""
        path = parts(written)
        for start in range(len(path)):
            if start and path[start - 1] in self.folders:
                continue  # It names a folder that is here, and the file is not in it.
            if found := self.whole.get(path[start:]):
                return found
            # A path from another machine may differ in its upper folders; a relative one may not.
            if (not start or is_absolute(written)) and (found := self.endings.get(path[start:])):
                return found
        return []


class NameIndex:
    """Finds recordings by names that differ in folder, extension, case or Unicode form.

    With `by_channel`, recordings such as `a.wav#2` are also found by their file's name, which
    `expand` turns into the names of all its channels.
    """

    def __init__(self, names: Iterable[str], by_channel: bool = False) -> None:
        self._names: dict[str, list[str]] = {}
        for name in names:
            self._names.setdefault(file_name(name) if by_channel else name, []).append(name)
        self._paths: dict[Spelling, _Paths] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def _under(self, spelling: Spelling) -> _Paths:
        if spelling not in self._paths:
            self._paths[spelling] = _Paths(self._names, spelling)
        return self._paths[spelling]

    def expand(self, found: str) -> list[str]:
        """The recordings that a name from `find` stands for."""
        return self._names.get(found, [found])

    def has_folder(self, name: str) -> bool:
        """Whether any recording lies under a folder of this name."""
        return unicodedata.normalize("NFC", name) in self._under(str).folders

    def candidates(self, written: str) -> list[str]:
        """The recordings that `written` may mean, by the strictest comparison that finds any."""
        if written in self._names:
            return [written]
        if (file := file_name(written)) != written:
            channels = (name + written.removeprefix(file) for name in self.candidates(file))
            if found := [n for n in channels if n in self._names.get(file_name(n), ())]:
                return found
        for spelling, name in _attempts(written):
            if found := self._under(spelling).matches(spelling(name)):
                return found
        return []

    def find(self, written: str, where: str) -> str | None:
        """The one recording that `written` means, or None. Two that match are an error."""
        found = self.candidates(written)
        if len(found) > 1:
            raise LabelError(
                f"{where}: {written!r} matches {len(found)} recordings "
                f"({listed(sorted(found))}); name it with its folder and extension"
            )
        return found[0] if found else None

    def find_all(self, written: Mapping[str, str]) -> dict[str, str]:
        """Recordings by written name, from names and where each stands. Misses are left out.

        `a/x.wav` and `b/x.wav` are two recordings, so they cannot both mean `x.wav`.
        """
        claims = defaultdict(list)
        for name, where in written.items():
            if found := self.find(name, where):
                claims[found].append(name)
        matched = {}
        for found, names in claims.items():
            if len({parts(name.casefold())[-2:-1] for name in names}) > 1:
                exact = [name for name in names if parts(name)[:-1] == parts(found)[:-1]]
                if not exact:
                    raise LabelError(
                        f"{written[names[-1]]}: {listed(names)} all match the recording {found}; "
                        "give the audio folder above those folders, or remove the wrong ones"
                    )
                names = exact
            matched.update(dict.fromkeys(names, found))
        return matched

    def match(self, source: object, written: Mapping[str, str]) -> dict[str, str]:
        """`find_all` for one file, with the misses reported."""
        matched = self.find_all(written)
        self.report(source, [name for name in written if name not in matched], bool(matched))
        return matched

    def report(self, source: object, missing: list[str], any_found: bool) -> None:
        """Count and name what matched no recording. If nothing matched, that is an error."""
        if not any_found:
            given = f"it has {listed(missing, 3)}" if missing else "it names none"
            raise LabelError(
                f"{source}: no name matches a recording ({given}; the recordings are "
                f"{listed(self._names, 3) or 'none'}); use the recordings' own file names"
            )
        if missing:
            log.warning(
                "%s: no recording for %d of its names: %s", source, len(missing), listed(missing)
            )
