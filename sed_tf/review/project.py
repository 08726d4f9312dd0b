"""The project folder, and what it remembers between runs.

verdicts.csv      the user's verdicts
project.json      added classes, and the models
similar.json      the results of searches by example
models/NAME/      a retrained model or a copy with new thresholds, and what it was trained on
cache/            features, detections and embeddings, which can be made again
"""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

from sed_tf import storage
from sed_tf.errors import DataError, StorageError
from sed_tf.events import Event, EventTable
from sed_tf.models.model import Model

_FORMAT_VERSION = 1
GIVEN, RETRAINED, THRESHOLDS = "given", "round", "thresholds"


@dataclasses.dataclass(frozen=True)
class Version:
    """One of a project's models.

    Attributes:
        kind: Whether the user gave it, it was retrained, or it is a copy with new thresholds.
        location: Its folder. Those in the project are relative to it, so that it can be moved.
        network: Identifies its weights. Copies with new thresholds share it.
        parent: The name of the version that was in use when it was made.
    """

    name: str
    kind: str
    location: str
    network: str
    parent: str | None = None


class Project:
    """A folder of one review's work. `current` names the version in use, if there is one."""

    def __init__(self, folder: Path, audio: Path) -> None:
        self.folder, self.cache = folder, folder / "cache"
        self.verdicts, self._file = folder / "verdicts.csv", folder / "project.json"
        self._audio, self._similar = str(audio.resolve()), folder / "similar.json"
        self.classes: list[str] = []
        self.versions: dict[str, Version] = {}
        self.current: str | None = None
        if self._file.exists():
            self._load()
        self.cache.mkdir(exist_ok=True)
        self.save()

    def _load(self) -> None:
        with storage.stored(self._file, "project", _FORMAT_VERSION, "review") as stored:
            self.classes, self.current = stored["classes"], stored["current"]
            self.versions = {item["name"]: Version(**item) for item in stored["versions"]}
            before = storage.as_path(stored["audio"])
        # Verdicts name recordings, and another folder may hold other sounds under those names.
        if str(before) != self._audio and before.is_dir():
            raise StorageError(
                f"{self.folder}: holds the review of {before}; give that audio, or a new folder"
            )

    def save(self) -> None:
        content = {
            "format_version": _FORMAT_VERSION,
            "audio": self._audio,
            "classes": self.classes,
            "versions": [dataclasses.asdict(version) for version in self.versions.values()],
            "current": self.current,
        }
        storage.write_json(self._file, content)

    def version(self, name: str) -> Version:
        if name not in self.versions:
            raise DataError(f"this project has no model named {name!r}")
        return self.versions[name]

    def lineage(self, name: str | None) -> Iterator[Version]:
        """A version, its parent, and so on."""
        while name is not None:
            yield (version := self.version(name))
            name = version.parent

    def origin(self, version: Version) -> Version:
        """The version that first had this one's weights."""
        return next(other for other in self.versions.values() if other.network == version.network)

    def use(self, name: str | None) -> None:
        self.current = name
        self.save()

    def model_folder(self, version: Version) -> Path:
        given = version.kind == GIVEN
        return storage.as_path(version.location) if given else self.folder / version.location

    def workspace(self, name: str) -> Path:
        """The folder of a version that the project makes. Its model goes into `model` there."""
        return self.folder / "models" / name

    def detections_journal(self, model: Model) -> Path:
        """Where a model's detections are cached. A given one may be trained again in its folder."""
        return self.cache / f"detections-{_digest(model)}.jsonl"

    def next_name(self, kind: str) -> str:
        return f"{kind}-{sum(version.kind == kind for version in self.versions.values()) + 1}"

    def add(self, kind: str, model: Model, parent: str | None) -> Version:
        """Record a new version. It is not yet in use."""
        inside = kind != GIVEN
        location = model.folder.relative_to(self.folder) if inside else model.folder.resolve()
        name = self.next_name(kind)
        network = self.version(parent).network if kind == THRESHOLDS and parent else _digest(model)
        version = Version(name, kind, str(location), network, parent)
        self.versions[name] = version
        self.save()
        return version

    def offer(self, model: Model) -> None:
        """Use the model that the user gives. If they gave it before, carry on as things were."""
        location = model.folder.resolve()
        for version in self.versions.values():
            if version.kind != GIVEN and self.model_folder(version).resolve() == location:
                return self.use(version.name)
            if version.kind == GIVEN and version.network == _digest(model):  # It may have moved.
                self.versions[version.name] = dataclasses.replace(version, location=str(location))
                return self.save()
        return self.use(self.add(GIVEN, model, None).name)

    def read_similar(self) -> EventTable:
        """The results of the last search for each class, by recording."""
        if not self._similar.exists():
            return {}
        with storage.stored(self._similar, "search", _FORMAT_VERSION, "review") as stored:
            return {name: [Event(*row) for row in rows] for name, rows in stored["found"].items()}

    def write_similar(self, found: EventTable) -> None:
        storage.write_json(self._similar, {"format_version": _FORMAT_VERSION, "found": found}, None)


def _digest(model: Model) -> str:
    return storage.digest(model.checksums, model.classes, model.rules)[:12]
