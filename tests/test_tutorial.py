import os
import re
import subprocess
import sys
from pathlib import Path

import soundfile
from helpers import ROOT
from sounds import event_f1, make_corpus, random_events, render

from sed_tf.labels import read_labels


def test_the_tutorials_commands(tmp_path):
    corpus = make_corpus(tmp_path / "source", 10)
    folder = corpus.audio.rename(tmp_path / "recordings")
    for name, events in corpus.table.items():
        rows = (f"{onset:f}\t{offset:f}\t{label}\n" for onset, offset, label, _ in events)
        (folder / name).with_suffix(".txt").write_text("".join(rows))
    (tmp_path / "new").mkdir()
    events = random_events(77, 30)
    soundfile.write(tmp_path / "new/night.flac", render(events, 30, 16000), 16000)
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = "".join(blocks).replace("--max_minutes=10", "--max_frames=300000")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert event_f1(events, read_labels(tmp_path / "events.tsv").events["night.flac"], 0.1) > 0.85
    assert "event_onsets" in done.stdout and (tmp_path / "report/index.html").exists()
    assert (tmp_path / "tracks/night.flac.detections.txt").read_text()
