"""`sed-tf serve`, through real connections."""

import http.client
import io
import json
import shutil
import socket
import subprocess
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from browsers import PATIENCE_MS, chromium  # noqa: F401
from encoded import by_ffmpeg, by_soundfile
from helpers import COMMAND, ROOT, refused
from servers import MODEL, received, rows, serving, wait_until
from sounds import random_events, render
from websockets.exceptions import InvalidStatus

from sed_tf import Detector, Overrides

OTHER_MODEL = ROOT / "tests/stored/model-1-accurate"


def tones(seed=0, seconds=8, rate=8000):
    return render(random_events(seed, seconds), seconds, rate, seed=seed)


def wav(samples, rate=8000):
    return by_soundfile(samples, rate, "WAV")


def pcm(samples):
    return (samples * 32767).astype("<i2")


WAV = wav(tones())


@pytest.fixture(scope="module")
def stored():
    return Detector(MODEL)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    flags = "--max_megabytes=1", "--max_seconds=10", "--max_waiting=1", "--workers=1"
    with serving(
        tmp_path_factory.mktemp("strict"), *flags, "--max_streams=1", "--idle_seconds=3"
    ) as running:
        yield running


def refusal(answer, status):
    assert answer.status_code == status, answer.text
    return answer.json()["detail"]


def start_upload(server, body):
    """A connection that has sent all of a request but its last byte."""
    connection = http.client.HTTPConnection(server.base_url.host, server.base_url.port, timeout=60)
    connection.request("POST", "/detect", body[:-1], {"Content-Length": str(len(body))})
    return connection


def test_the_answer_is_what_the_detect_command_prints(server, tmp_path):
    (tmp_path / "a.wav").write_bytes(WAV)
    command = [*COMMAND, "detect", f"--model={MODEL}", "--format=jsonl", tmp_path / "a.wav"]
    lines = map(json.loads, subprocess.check_output(command).splitlines())
    printed = [{key: line[key] for key in line.keys() - {"filename"}} for line in lines]
    assert len(printed) > 3 and server.detect(WAV).json() == {"events": printed}
    assert server.base_url.host == "127.0.0.1"


@pytest.mark.parametrize(
    "encode",
    [
        lambda x, rate: by_soundfile(np.stack([x, x], 1), rate, "WAV", "PCM_24"),
        lambda x, rate: by_soundfile(x, rate, "FLAC"),
        lambda x, rate: by_soundfile(x, rate, "MP3"),
        lambda x, rate: by_soundfile(x, rate, "OGG"),
        lambda x, rate: by_ffmpeg(x, rate, "mp4", "aac", picture=True),
    ],
)
@pytest.mark.parametrize("rate", [11025, 48000])
def test_any_form_and_rate(server, stored, encode, rate):
    body = encode(tones(1, rate=rate), rate)
    assert server.detect(body).json()["events"] == rows(stored.detect(body)) != []


def test_a_large_upload_of_unknown_length(server, stored):
    body = wav(tones(2, 60, 48000), 48000)
    pieces = (body[first : first + 100_000] for first in range(0, len(body), 100_000))
    assert server.detect(pieces).json() == {"events": rows(stored.detect(body))}


def test_each_of_32_clients_gets_its_own_answer(server, stored):
    bodies = [wav(tones(seed)) for seed in range(32)]
    with ThreadPoolExecutor(32) as pool:
        answers = list(pool.map(lambda body: server.detect(body).json()["events"], bodies * 2))
    assert answers == [rows(stored.detect(body)) for body in bodies] * 2


def test_parameters_apply_to_one_request(server, stored):
    stereo = wav(np.stack([tones(3), tones(4)], 1))
    left, right = (rows(stored.detect(stereo, channel=number)) for number in (1, 2))
    assert server.detect(stereo, channel="right").json()["events"] == right != left
    assert server.detect(stereo, channel="each").json()["events"] == [
        row | {"channel": number} for number, own in ((1, left), (2, right)) for row in own
    ]
    rules = {"class_thresholds": "low=1", "min_event_seconds": 0.8}
    changed = rows(Detector(MODEL, Overrides(**rules)).detect(WAV))
    assert server.detect(WAV, **rules).json()["events"] == changed
    assert server.detect(WAV).json()["events"] == rows(stored.detect(WAV)) != changed


@pytest.mark.parametrize(
    ("body", "query", "cause"),
    [
        (b"", {}, "empty"),
        (b"not audio" * 100, {}, "format is unknown"),
        (WAV[:30], {}, "cannot be read"),
        (by_soundfile(np.full(8000, np.nan), 8000, "WAV", "FLOAT"), {}, "NaN"),
        (wav(tones(rate=200), 200), {}, "holds nothing above 100 Hz"),
        (WAV, {"channel": 2}, "channel"),
        (WAV, {"treshold": 0.5}, "no parameter is named 'treshold'"),
        (WAV, {"threshold": "high"}, "threshold=high"),
        (WAV, {"threshold": 2}, "too high"),
        (WAV, {"threshold": [0.2, 0.3]}, "give only one"),
        (WAV, {"class_thresholds": "owl=0.5"}, "no such class"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(server, body, query, cause):
    assert cause in refusal(server.detect(body, **query), 400)


def test_a_request_may_allow_a_low_rate(server):
    body = wav(tones(rate=200), 200)
    assert server.detect(body, allow_low_rate="true").status_code == 200
    assert "?allow_low_rate=true" in refusal(server.detect(body), 400)


def test_a_form_is_refused_with_the_remedy(server):
    assert "--data-binary" in refusal(server.post("/detect", files={"file": io.BytesIO(WAV)}), 415)


def test_a_client_is_told_that_its_file_was_cut_short(server):
    answer = server.detect(WAV[: len(WAV) // 2]).json()
    assert answer["events"] and "using the 4.0 s that it holds" in answer["warnings"][0]
    assert "that it holds" not in server.log.read_text()


def test_a_stream_is_told_that_its_input_is_dead(server):
    with server.socket("sample_rate=8000&dead_seconds=1") as stream:
        stream.send(bytes(32_000))
        line = json.loads(stream.recv(60))
    assert line["type"] == "warning" and "digital silence for 1 s" in line["detail"]


def test_a_playlist_opens_no_file_or_address(server, tmp_path):
    (tmp_path / "a.wav").write_bytes(WAV)
    with socket.create_server(("127.0.0.1", 0)) as trap:
        url = f"http://127.0.0.1:{trap.getsockname()[1]}/a.wav"
        for place in (tmp_path / "a.wav", f"file://{tmp_path}/a.wav", url):
            for text in (
                f"{place}",
                f"ffconcat version 1.0\nfile '{place}'\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:8\n#EXTINF:8,\n{place}\n#EXT-X-ENDLIST\n",
            ):
                assert "cannot be read" in refusal(server.detect(text.encode()), 400)
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()


def test_size_is_refused_before_the_body_comes(strict):
    connection = http.client.HTTPConnection(strict.base_url.host, strict.base_url.port, timeout=60)
    connection.request("POST", "/detect", headers={"Content-Length": str(10**10)})
    answer = connection.getresponse()
    assert answer.status == 413 and b"limit of 1 MB" in answer.read()
    connection.close()
    assert "limit of 1 MB" in refusal(strict.detect(iter([bytes(600_000)] * 2)), 413)


def test_a_refusal_reaches_a_client_that_reads_only_after_sending(strict):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError, match="413"):
        opener.open(f"{strict.url}detect", bytes(30_000_000))


def test_length_is_limited_however_small_the_file(strict):
    assert strict.detect(wav(tones(seconds=10))).status_code == 200
    long = by_soundfile(np.zeros(8000 * 600, np.int16), 8000, "FLAC")
    assert "600 s, over the limit of 10 s" in refusal(strict.detect(long), 413)
    dense = by_soundfile(np.zeros((500_000 * 3, 8), np.int16), 500_000, "FLAC")
    assert "3 s, over the limit of 2.5 s" in refusal(strict.detect(dense), 413)


def test_a_full_server_refuses_and_then_recovers(strict):
    stalled, leaving = start_upload(strict, WAV), start_upload(strict, WAV)
    wait_until(lambda: strict.metric("sed_tf_requests_in_progress") == 2)
    answer = strict.detect(WAV)
    assert "1 waiting" in refusal(answer, 503) and answer.headers["retry-after"]
    assert strict.get("/health").json() == {"status": "ok"}
    leaving.close()
    assert stalled.getresponse().status == 408
    stalled.close()
    wait_until(lambda: strict.metric("sed_tf_requests_in_progress") == 0)
    assert strict.detect(WAV).status_code == 200


def test_work_stops_when_its_client_leaves(server):
    before = server.metric("sed_tf_audio_seconds_total")
    body = by_soundfile(np.tile(pcm(tones()), 400), 8000, "WAV")
    connection = start_upload(server, body)
    connection.send(body[-1:])
    connection.close()
    wait_until(lambda: server.metric("sed_tf_requests_total", path="/detect", status="499"))
    assert server.metric("sed_tf_audio_seconds_total") == before


def test_information_and_metrics(server):
    def counts():
        return np.array(
            [
                server.metric("sed_tf_requests_total", path="/detect", status="200"),
                server.metric("sed_tf_requests_total", path="/detect", status="400"),
                server.metric("sed_tf_request_seconds_count", path="/detect"),
                server.metric("sed_tf_audio_seconds_total"),
                server.metric("sed_tf_events_total", event_label="low"),
            ]
        )

    before, answer, _ = counts(), server.detect(WAV), server.detect(b"")
    low = sum(event["event_label"] == "low" for event in answer.json()["events"])
    assert counts() - before == pytest.approx([1, 1, 2, 8, low]) and low
    model = server.get("/model").json()
    assert model["classes"] == ["high", "low", "mid"] and model["sample_rate"] == 8000
    assert model["id"] == answer.headers["x-model"] and model["limits"]["max_seconds"] == 3600
    assert server.metric("sed_tf_model_info", id=model["id"]) == 1


def ends(lines):
    events = ({k: v for k, v in line.items() if k != "type"} for line in lines if "offset" in line)
    return sorted(events, key=lambda event: (event["onset"], event["offset"], event["event_label"]))


@pytest.mark.parametrize("as_wav", [False, True])
def test_a_stream_gives_the_events_of_detect_while_it_is_open(server, stored, as_wav):
    samples = pcm(tones(5, 30, 16000))
    data = wav(samples, 16000) if as_wav else samples.tobytes()
    with server.socket("" if as_wav else "sample_rate=16000") as stream:
        for first in range(0, len(data), 7001):  # Messages end inside samples.
            stream.send(data[first : first + 7001])
        lines = [json.loads(stream.recv(60))]
        stream.send("end")
        lines += received(stream)
        assert stream.close_code == 1000
    assert ends(lines) == rows(stored.detect(samples, 16000))
    assert sum(line["type"] == "start" for line in lines) == len(ends(lines)) > 10


@pytest.mark.parametrize(
    ("query", "messages", "cause"),
    [
        ("", [pcm(tones()).tobytes()], "give ?sample_rate="),
        ("sample_rate=8000&encoding=mp3", [], "choose from"),
        ("rate=8000", [], "no parameter is named"),
        ("sample_rate=8000", ["hello"], "binary messages"),
        ("sample_rate=8000", [by_soundfile(tones(), 8000, "FLAC")], "not PCM or WAV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_stream_is_told_why(server, query, messages, cause):
    with server.socket(query) as stream:
        for message in messages:
            stream.send(message)
        (line,) = received(stream)
        assert line["type"] == "error" and cause in line["detail"] and stream.close_code == 1008


def test_streams_are_limited_and_an_idle_one_ends_its_events(strict, stored):
    samples = pcm(tones())
    with strict.socket("sample_rate=8000&source=roof") as stream:
        stream.send(samples.tobytes())
        with pytest.raises(InvalidStatus, match="503"):
            strict.socket("sample_rate=8000")
        *lines, last = received(stream)
    assert "sent nothing for 3 s" in last["detail"]
    assert ends(lines) == [row | {"source": "roof"} for row in rows(stored.detect(samples, 8000))]
    wait_until(lambda: strict.metric("sed_tf_streams") == 0)
    with strict.socket("sample_rate=8000") as stream:  # This one leaves without a word.
        stream.send(samples.tobytes())
    wait_until(lambda: strict.metric("sed_tf_streams") == 0)


def test_other_sites_are_refused_without_a_token(server):
    assert "other sites" in refusal(server.detect(WAV, {"Origin": "http://site.invalid"}), 403)
    assert "another host" in refusal(server.detect(WAV, {"Host": "site.invalid:80"}), 403)
    assert server.detect(WAV, {"Host": "[::1]:9", "Origin": "http://[::1]:9"}).status_code == 200
    with pytest.raises(InvalidStatus, match="403"):
        server.socket("sample_rate=8000", origin="http://site.invalid")


def test_a_token_guards_all_but_health_and_the_manual(tmp_path):
    with serving(tmp_path, environment={"SED_TF_TOKEN": "s3cret"}) as server:
        for headers in ({}, {"Authorization": "Bearer s3cre"}, {"Authorization": b"Bearer \xe9"}):
            assert "token" in refusal(server.detect(WAV, headers), 401)
            for path in ("/model", "/metrics", "/model?token=s3cret"):
                assert server.get(path, headers=headers).status_code == 401
        with pytest.raises(InvalidStatus, match="401"):
            server.socket("sample_rate=8000&token=wrong")
        right = {"Authorization": "bearer s3cret"}
        assert server.detect(WAV, right | {"Host": "proxy.invalid"}).json()["events"]
        for query, headers in (("token=s3cret", {}), ("", right)):
            with server.socket(query, additional_headers=headers) as stream:
                stream.send(WAV)
                stream.send("end")
                assert ends(received(stream))
        assert server.get("/health").is_success and server.get("/docs").is_success
        assert server.get("/openapi.json").json()["paths"]["/detect"]["post"]["security"]
    assert "s3cret" not in server.log.read_text()


def test_a_server_that_cannot_start_says_why(server, tmp_path):
    (tmp_path / "token").write_text("\n")
    model = f"--model={MODEL}"
    assert "is empty" in refused("serve", model, f"--token_file={tmp_path}/token")
    assert "give another" in refused("serve", model, f"--port={server.base_url.port}")
    assert "no finished model" in refused("serve", f"--model={tmp_path}")


def test_a_new_model_is_taken_up_and_no_request_is_lost(tmp_path, stored):
    folder, done = shutil.copytree(MODEL, tmp_path / "model"), threading.Event()

    def client():
        answers = []
        while not done.wait(0.1):
            answers.append(server.detect(WAV))
        return answers

    with serving(tmp_path, model=folder) as server, ThreadPoolExecutor(3) as pool:
        old = server.detect(WAV).headers["x-model"]
        clients = [pool.submit(client) for _ in range(3)]
        try:
            with server.socket() as stream:
                stream.send(WAV[:50_000])
                shutil.copy(OTHER_MODEL / "model.json", folder)  # A copy that is half done.
                wait_until(lambda: server.get("/model").json()["reload_problem"])
                assert server.metric("sed_tf_model_stale") == 1
                assert server.detect(WAV).headers["x-model"] == old
                shutil.copytree(OTHER_MODEL, folder, dirs_exist_ok=True)
                wait_until(lambda: server.metric("sed_tf_model_stale") == 0)
                shutil.rmtree(folder)
                last = server.detect(WAV)
                stream.send(WAV[50_000:])
                stream.send("end")
                assert ends(received(stream)) == rows(stored.detect(WAV))
        finally:
            done.set()
        answers = [last, *(answer for each in clients for answer in each.result())]
    new = last.headers["x-model"]
    expected = {old: rows(stored.detect(WAV)), new: rows(Detector(OTHER_MODEL).detect(WAV))}
    assert expected[old] != expected[new]
    assert all(a.json()["events"] == expected[a.headers["x-model"]] for a in answers)


def test_a_stop_waits_for_requests_in_progress(tmp_path, stored):
    with serving(tmp_path) as server:
        connection = start_upload(server, WAV)
        wait_until(lambda: server.metric("sed_tf_requests_in_progress") == 1)
        with server.socket() as stream:
            stream.send(WAV)
            first = json.loads(stream.recv(60))
            server.process.terminate()
            assert ends([first, *received(stream)]) == rows(stored.detect(WAV))
            assert stream.close_code == 1012
        connection.send(WAV[-1:])
        assert json.load(connection.getresponse())["events"] == rows(stored.detect(WAV))
        server.process.wait(60)


def test_a_model_with_an_encoder_is_served_from_memory(with_yamnet, tmp_path):
    body = (with_yamnet.audio / "r00.wav").read_bytes()
    expected = rows(Detector(with_yamnet.model).detect(body))
    with serving(tmp_path, model=shutil.copytree(with_yamnet.model, tmp_path / "model")) as server:
        shutil.rmtree(tmp_path / "model")
        assert server.detect(body).json()["events"] == expected != []
        with server.socket() as stream:
            stream.send(body)
            stream.send("end")
            assert ends(received(stream)) == expected


def test_the_openapi_page_detects_without_the_internet(server, stored, chromium):  # noqa: F811
    tab, outside = chromium.new_page(), []
    tab.set_default_timeout(PATIENCE_MS)
    tab.route(
        lambda url: not url.startswith(server.url),
        lambda route: (outside.append(route.request.url), route.abort()),
    )
    tab.goto(server.url)
    tab.click(".opblock-post .opblock-summary")
    tab.click(".try-out__btn")
    tab.set_input_files("input[type=file]", {"name": "a", "mimeType": "audio/wav", "buffer": WAV})
    tab.click("button.execute")
    shown = tab.inner_text(".live-responses-table .highlight-code code")
    assert json.loads(shown) == {"events": rows(stored.detect(WAV))} and not outside
