"""Local and remote paths, and output that survives kills and second runs."""

from sed_tf.storage.digests import digest, file_digest, stamp
from sed_tf.storage.files import replacing, stored, write_json
from sed_tf.storage.folders import LOCK, claim, claim_local, locked, own
from sed_tf.storage.journals import Journal, journal
from sed_tf.storage.paths import (
    absolute_name,
    as_path,
    files_under,
    is_path,
    is_remote,
    local_path,
    names_in,
)
from sed_tf.storage.remote import fetched, mirrored, open_binary, readers

__all__ = [
    "Journal",
    "LOCK",
    "absolute_name",
    "as_path",
    "claim",
    "claim_local",
    "digest",
    "fetched",
    "file_digest",
    "files_under",
    "is_path",
    "is_remote",
    "journal",
    "local_path",
    "locked",
    "mirrored",
    "names_in",
    "open_binary",
    "own",
    "readers",
    "replacing",
    "stamp",
    "stored",
    "write_json",
]
