"""Local and remote paths, and output that survives kills and second runs."""

from sed_tf.storage.paths import as_path, fetched, files_under, is_remote, open_binary, readers

__all__ = ["as_path", "fetched", "files_under", "is_remote", "open_binary", "readers"]
