"""Each recording's start, from the surest source that has one, in the zone that the user wants."""

import collections
import dataclasses
from collections.abc import Iterable
from datetime import UTC, datetime, tzinfo

from sed_tf.audio.metadata import TRIGGERED_NAME
from sed_tf.clock import names, table, zones
from sed_tf.errors import DataError, LabelError, SettingError
from sed_tf.labels.names import listed
from sed_tf.settings import Settings, setting

_PAUSES_UNKNOWN = "Triggered AudioMoth recordings, which have times only with their own WAV files"
_ZONE_STEP, _NAME_ROUNDING = 900, 2  # Seconds. Zones differ by whole quarters of an hour.


@dataclasses.dataclass(frozen=True)
class ClockOptions(Settings):
    """Where start times come from, and their zones. By default, clocks are read as they stand."""

    time_zone: str | None = setting(
        None, "The zone to give times in: a place such as Europe/Helsinki, or UTC, or UTC+2."
    )
    clock_zone: str | None = setting(
        None, "The zone that the recorders were set to, for start times that state none."
    )
    time_pattern: str | None = setting(
        None, "How names give the start, as in %d.%m.%Y_%H%M. It overrules metadata."
    )
    recordings: str | None = setting(
        None,
        "A table with filename, and any of start, time_zone, site and seconds. "
        "It overrules metadata and names.",
    )


class Clock:
    """Finds the starts of some recordings, and keeps count of what the user should know.

    Attributes:
        rows: What the user's table says, by recording.
    """

    def __init__(self, options: ClockOptions, recordings: Iterable[str]) -> None:
        self._options, self._zones = options, dict[str, tzinfo]()
        self._clock_zone = self._zone(options.clock_zone, "clock_zone")
        self._time_zone = self._zone(options.time_zone, "time_zone") or self._clock_zone
        self._pattern = options.time_pattern and names.compile_pattern(options.time_pattern)
        given = options.recordings
        self.rows = table.read_recordings(given, recordings) if given else {}
        self._starts: dict[str, datetime | None] = {}
        self._notes = collections.defaultdict[str, list[str]](list)
        self._pattern_used = False

    def _zone(self, text: str | None, setting: str) -> tzinfo | None:
        if text and text not in self._zones:
            self._zones[text] = zones.parse_zone(text, setting)
        return self._zones.get(text or "")

    def start(
        self, name: str, noted: str = "", earlier: str = "", was_read: bool = True
    ) -> datetime | None:
        """A recording's start, or None if nothing gives it.

        Args:
            name: Its name or path.
            noted: The start in its metadata, in ISO 8601.
            earlier: The start that `detect` settled on. Options that give another overrule it.
            was_read: Whether its file's metadata is known.
        """
        if name in self._starts:
            return self._starts[name]
        triggered = TRIGGERED_NAME.search(name)
        if triggered and not (was_read and triggered[1].lower() == "wav"):
            self._notes[_PAUSES_UNKNOWN].append(name)
            self._starts[name] = None
        else:
            written = self._written(name, noted, "" if self._clock_zone else earlier)
            self._starts[name] = written and self._zoned(name, written)
        return self._starts[name]

    def _written(self, name: str, noted: str, earlier: str) -> datetime | None:
        by_pattern = names.time_in_name(name, self._pattern) if self._pattern else None
        self._pattern_used |= bool(by_pattern)
        if given := (name in self.rows and self.rows[name].start) or by_pattern:
            return given
        if self._pattern:
            self._notes["Recordings whose names do not fit --time_pattern"].append(name)
        if earlier:
            return datetime.fromisoformat(earlier)
        named = names.time_in_name(name)
        if not noted:
            return named
        start = datetime.fromisoformat(noted)
        if named and _disagree(start, named):
            self._notes[
                "Recordings whose names give another start than their metadata, which is used "
                "unless you give --time_pattern"
            ].append(name)
        return start

    def _zoned(self, name: str, start: datetime) -> datetime:
        if start.tzinfo is None and (zone := self._own_zone(name)):
            start = self._localized(name, start, zone)
        if self._time_zone and start.tzinfo is None:
            wanted = self._options.time_zone
            raise SettingError(
                f"{name}: its start states no time zone; give clock_zone={wanted} if the recorder "
                "was set to that zone, or else the zone that it was set to, as in clock_zone=UTC"
            )
        return start.astimezone(self._time_zone) if self._time_zone else start

    def _own_zone(self, name: str) -> tzinfo | None:
        if not (row := self.rows.get(name)):
            return self._clock_zone
        try:
            return self._zone(row.zone, "zone") or self._clock_zone
        except SettingError as error:
            raise LabelError(f"{row.where}: {error}") from None

    def _localized(self, name: str, reading: datetime, zone: tzinfo) -> datetime:
        start = reading.replace(tzinfo=zone)
        if start.utcoffset() == start.replace(fold=1).utcoffset():
            return start
        if start.astimezone(UTC).astimezone(zone).replace(tzinfo=None) != reading:
            raise DataError(
                f"{name}: starts at {reading}, which {zone} skipped for daylight saving, so its "
                "recorder did not follow that; give the recorder's fixed offset, as in "
                "--clock_zone=UTC+2"
            )
        self._notes["Recordings that start in an hour that came twice, put in the first"].append(
            name
        )
        return start

    def notes(self) -> list[str]:
        """Lines for the user: first the zone of the times, then the recordings in doubt.

        Raises SettingError if no recording had a start, or the pattern fitted none.
        """
        untimed = [name for name, start in self._starts.items() if start is None]
        if self._pattern and not self._pattern_used:
            raise SettingError(
                f"time_pattern={self._options.time_pattern} fits no name, such as "
                f"{listed(self._starts, 1)}; correct it"
            )
        if len(untimed) == len(self._starts):
            if _PAUSES_UNKNOWN in self._notes:
                raise DataError(
                    f"{self._notes[_PAUSES_UNKNOWN][0]}: a triggered AudioMoth left its quiet time "
                    "out, and only its own WAV file says how much; give that audio"
                )
            raise SettingError(
                f"no recording has a start time ({listed(untimed, 3)}); name files as in "
                "20240501_053000.wav, or give time_pattern=PATTERN or recordings=TABLE"
            )
        notes = self._notes | ({"Recordings with no start time": untimed} if untimed else {})
        lines = [f"{what}: {len(some)} ({listed(some, 10)})." for what, some in notes.items()]
        return [self._describe_zones(), *lines]

    def _describe_zones(self) -> str:
        if self._time_zone:
            return f"Times are in {self._time_zone}."
        counts = collections.Counter(
            str(start.tzinfo or "no stated zone") for start in self._starts.values() if start
        )
        each = listed(f"{zone} for {count}" for zone, count in counts.most_common())
        which = each if len(counts) > 1 else next(iter(counts))
        return f"Times are by the recorders' own clocks ({which}); --time_zone converts them."


def _disagree(noted: datetime, named: datetime) -> bool:
    """Whether two readings differ by more than a time zone could explain."""
    apart = abs((noted.replace(tzinfo=None) - named.replace(tzinfo=None)).total_seconds())
    return apart > 14 * 3600 or (apart + _NAME_ROUNDING) % _ZONE_STEP > 2 * _NAME_ROUNDING
