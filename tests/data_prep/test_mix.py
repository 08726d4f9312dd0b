"""The mixer, checked from its output: each test clip is a tone that can be found again."""

import csv
import shutil

import numpy as np
import pytest
import soundfile
from helpers import SHARED, needs_shared, refused, sed_tf
from pytest import approx

from data_prep.demo_sounds import DemoSettings, write_demo_sounds
from data_prep.mixtures import MixSettings, mix
from data_prep.mixtures.clips import activity, assign_splits, find_clips
from sed_tf.errors import SedError
from sed_tf.events import to_roll
from sed_tf.labels import read_labels

RATE, CLASSES = 8000, ["low", "mid", "top"]
SMALL = MixSettings(minutes=2, recording_seconds=8, polyphony=1.2)


def tone(path, hertz, seconds=0.6, rate=RATE, pause=0.2):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = 0.3 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate)) / rate)
    soundfile.write(path, np.pad(wave, int(pause * rate)), rate)


def pitch(label, take):
    return 400 + 1000 * CLASSES.index(label) + 100 * take


@pytest.fixture
def clips(tmp_path):
    for label in CLASSES:
        for take in range(5):
            rate = 22050 if take == 4 else RATE
            tone(tmp_path / "clips" / label / f"{take}.wav", pitch(label, take), rate=rate)
    return tmp_path / "clips"


def recordings(out):
    with (out / "splits.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            yield row, soundfile.read(out / "audio" / row["filename"])[0]


def spectrogram(samples):
    """Amplitudes [frames of 25 ms, bins of 40 Hz]."""
    return np.abs(np.fft.rfft(samples.reshape(-1, 200) * np.hanning(200))) / 50


def pitches(out):
    """Split -> the multiples of 100 Hz that sound in it."""
    found = {}
    for row, samples in recordings(out):
        frames = np.abs(np.fft.rfft(samples.reshape(-1, 1600) * np.hanning(1600))) / 400
        loud = np.flatnonzero(frames.max(axis=0)[::20] > 0.007) * 100
        found.setdefault(row["split"], set()).update(loud.tolist())
    return found


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def test_activity_is_energy_above_a_share_of_the_mean():
    # Energies of 1, 0, 0.09 and 0.01 for a second each: the threshold is 0.15 * 0.275 = 0.041.
    samples = np.repeat([1, 0, 0.3, 0.1], RATE) * np.resize([1, -1], 4 * RATE)
    assert activity(samples, RATE, 0.15)[0] == approx(np.array([[0, 1.025], [2, 3]]))
    assert activity(samples + 5, RATE, 0.15, 1.0)[0] == approx(np.array([[0, 3]]))
    for silent in (np.zeros(0), np.ones(1), np.zeros(RATE)):
        assert activity(silent, RATE, 0.15)[1] == 0
    assert activity(samples[:2], RATE, 0.15)[0].tolist() == [[0, 2 / RATE]]


@pytest.mark.parametrize("seed", range(3))
def test_labels_say_what_sounds(clips, tmp_path, seed):
    settings = SMALL.replace(seed=seed, max_polyphony=2, min_level_db=-26, max_level_db=-26)
    mix(clips, tmp_path / "out", settings)
    events, rolls, levels = read_labels(tmp_path / "out/labels.tsv").events, [], []
    for row, samples in recordings(tmp_path / "out"):
        roll = to_roll(events[row["filename"]], CLASSES, 320, 0.025)
        bands = np.sqrt((spectrogram(samples)[:, 5:80] ** 2).reshape(-1, 3, 25).sum(axis=2) / 3)
        # A tone has an RMS of 0.05, and its hard edges splash a tenth of that into other bands.
        assert bands[~roll].max() < 0.01 and (bands[roll] > 0.005).mean() > 0.88
        rolls.append(roll)
        levels.append(bands[roll])
    polyphony = np.concatenate(rolls).sum(axis=1)
    assert len(rolls) == 15 and polyphony.max() == 2 and polyphony.mean() == approx(1.2, abs=0.04)
    assert 20 * np.log10(np.median(np.concatenate(levels))) == approx(-26, abs=0.5)
    heard = pitches(tmp_path / "out")
    assert [len(heard[split]) for split in ("train", "val", "test")] == [9, 3, 3]
    assert len(set.union(*heard.values())) == 15


@pytest.mark.parametrize(
    ("table", "header", "folder"),
    [
        ("clips.tsv", "filename\tevent_label\tsource", "."),
        ("meta/esc50.csv", "filename,category,src_file", "audio"),
        ("metadata/UrbanSound8K.csv", "slice_file_name,class,fsID", "audio/fold1"),
    ],
)
def test_sources_and_copies_stay_in_one_split(tmp_path, table, header, folder):
    root, rows = tmp_path / "clips", [header]
    for label in CLASSES:
        for take in range(6):
            # Take 5 is a copy of take 0 under another source; each source spans the classes.
            tone(root / folder / f"{label}{take}.wav", pitch(label, take % 5))
            cells = [f"{label}{take}.wav", label, str(take)]
            rows.append(("," if "," in header else "\t").join(cells))
    (root / table).parent.mkdir(exist_ok=True)
    (root / table).write_text("\n".join(rows))
    for seed, place in enumerate((root, root / table)):
        mix(place, tmp_path / "out", SMALL.replace(seed=seed))
        takes = [{(p - 400) % 1000 for p in heard} for heard in pitches(tmp_path / "out").values()]
        assert len(takes) == 3 and sum(map(len, takes)) == len(set.union(*takes)) == 5


def test_given_splits_are_kept_unless_they_leak(clips, tmp_path, caplog):
    shutil.copy(clips / "low/0.wav", clips / "low/copy.wav")
    splits = ["train", "train", "test", "test", "val"]
    rows = [f"{c}/{take}.wav,{c},{split}" for c in CLASSES for take, split in enumerate(splits)]
    (clips / "clips.csv").write_text(
        "\n".join(["file,label,split", *rows, "low/copy.wav,low,test"])
    )
    mix(clips, tmp_path / "out", SMALL)
    assert pitches(tmp_path / "out")["test"] == {pitch(c, t) for c in CLASSES for t in (2, 3)}
    assert "copy.wav" in caplog.text


def test_file_names_reveal_sources(tmp_path):
    for name in ("1-100032-A-0", "2-100032-B", "7061-6-0-1", "bark-1"):
        tone(tmp_path / "dog" / f"{name}.wav", 400)
    assert [clip.source for clip in find_clips(tmp_path)] == ["100032", "100032", "7061", ""]


def test_backgrounds_give_contexts_and_do_not_cross_splits(clips, tmp_path):
    for take in range(3):
        tone(tmp_path / f"scenes/park/{take}.wav", 3000 + 100 * take, 3, pause=0)
    # One recording whose pitch changes where the splits divide it.
    hertz = np.repeat([3500, 3500, 3500, 3600, 3700], 2 * RATE)
    soundfile.write(tmp_path / "scenes/bus.wav", np.sin(2 * np.pi * hertz.cumsum() / RATE), RATE)
    settings = SMALL.replace(backgrounds=str(tmp_path / "scenes"), background_db=-35, noise_db=-60)
    mix(clips, tmp_path / "out", settings)
    pairs = {(row["split"], row["context"]) for row, _ in recordings(tmp_path / "out")}
    assert len(pairs) == 6 and {context for _, context in pairs} == {"park", "bus"}
    hums = [{p for p in heard if p >= 3000} for heard in pitches(tmp_path / "out").values()]
    assert [len(own) for own in hums] == [2, 2, 2] and len(set.union(*hums)) == 6


def test_a_seed_gives_one_corpus_and_replaces_an_earlier_one(clips, tmp_path):
    mix(clips, tmp_path / "a", SMALL)
    mix(clips, tmp_path / "b", SMALL.replace(seed=1, minutes=3))
    assert (tmp_path / "a/labels.tsv").read_text()[:200] not in (
        tmp_path / "b/labels.tsv"
    ).read_text()
    mix(clips, tmp_path / "b", SMALL)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_loud_mixtures_do_not_clip(clips, tmp_path):
    mix(clips, tmp_path / "out", SMALL.replace(minutes=0.1, min_level_db=0, max_level_db=0))
    assert all(np.abs(x).max() == approx(0.99, abs=1e-3) for _, x in recordings(tmp_path / "out"))


def test_few_and_silent_clips_are_reported(tmp_path, caplog):
    tone(tmp_path / "clips/hum/long.wav", 400, seconds=20)
    tone(tmp_path / "clips/hum/mute.wav", 0)
    mix(tmp_path / "clips", tmp_path / "out", SMALL.replace(polyphony=0.5))
    assert pitches(tmp_path / "out") == {"train": {400}}
    assert "silent: 1 (mute.wav)" in caplog.text and "left for test: hum" in caplog.text


def test_mistakes_are_refused(clips, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(SedError, match="at most 3 classes"):
        mix(clips, out, SMALL.replace(polyphony=3))
    with pytest.raises(SedError, match="lies inside"):
        mix(clips, clips / "out")
    with pytest.raises(SedError, match="outside any class folder"):
        mix(clips / "low", out)
    with pytest.raises(SedError, match="nothing to train on"):
        MixSettings(val_share=0.5, test_share=0.5)
    (clips / "low/broken.wav").write_text("not audio")
    with pytest.raises(SedError, match="broken.wav: cannot be read"):
        mix(clips, out)
    (out / "labels.tsv").write_text("mine")
    assert "holds other files" in refused("mix", f"--clips={clips}", f"--out={out}")
    assert (out / "labels.tsv").read_text() == "mine"


def test_demo_sounds_are_seeded_varied_and_sharp(tmp_path):
    for name in "ab":
        write_demo_sounds(tmp_path / name, DemoSettings(clips_per_class=5))
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert len(set(contents(tmp_path / "a").values())) > 40
    for path in (tmp_path / "a").glob("*/*.wav"):
        samples, rate = soundfile.read(path)
        ((onset, offset),) = activity(samples, rate, 0.15, 0.2)[0]
        assert (onset, offset) == approx((0.1, len(samples) / rate - 0.1), abs=0.11)
    sed_tf("mix", f"--clips={tmp_path / 'a'}", f"--out={tmp_path / 'out'}", "--minutes=1")
    assert len(read_labels(tmp_path / "out/labels.tsv").classes) == 8
    assert soundfile.info(tmp_path / "out/audio/test_0000.wav").samplerate == 16000


@needs_shared
def test_a_real_clip_table_keeps_its_splits():
    clips = find_clips(SHARED / "clips")
    hashes, random = {clip.path: [clip.path] for clip in clips}, np.random.default_rng(0)
    assert len(clips) == 1018 and len({clip.label for clip in clips}) == 30
    assert set(assign_splits(clips, hashes, SMALL.shares, random)) == set(clips)
