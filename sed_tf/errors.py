"""The error that users see."""


class SedError(Exception):
    """Bad input. The message is one line: where, what, and the remedy."""
