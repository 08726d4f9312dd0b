"""Usage: sed-tf info MODEL_OR_FEATURES [--json]

Describes a model or a folder of features: its classes, its data, and how it was made.
"""

import json

from sed_tf.cli import options
from sed_tf.errors import SettingError

FLAGS = options.Flags()
_JSON = FLAGS.boolean("json", False, "Print one JSON object.")


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise SettingError("give one folder: sed-tf info MODEL_OR_FEATURES")
    from sed_tf.evaluation.info import format_info, info

    facts = info(arguments[0])
    print(json.dumps(facts) if _JSON.value else format_info(facts))
