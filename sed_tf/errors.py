"""The errors that users see. Each message is one line: where, what, and the remedy."""


class SedError(Exception):
    """The base of every error that bad input causes."""


class SettingError(SedError):
    """A flag or argument is unknown, out of range, or can have no effect."""


class AudioError(SedError):
    """A recording cannot be read, or does not suit the model."""


class LabelError(SedError):
    """A table of labels, spans, splits or detections is unreadable or ambiguous."""


class DataError(SedError):
    """The data is readable but does not suit the job, such as an empty split or seen test audio."""


class StorageError(SedError):
    """A file or folder is missing, damaged, locked, or holds work that must not be replaced."""


class TrainingError(SedError):
    """Training or conversion ran, and gave no usable model."""


class WorkerError(SedError):
    """A worker process died, or a cluster did not finish its work."""
