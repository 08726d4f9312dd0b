"""The ordinary way to do each job, with librosa and PyTorch, on all the cores.

python -m experiments.bench.peers features|detect OUT AUDIO...
python -m experiments.bench.peers train NETWORKS
"""

import multiprocessing
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

BATCH, FRAMES, BANDS, CLASSES = 600, 100, 40, 61


def log_mel(path: str, bands: int) -> np.ndarray:
    import librosa

    wave, rate = librosa.load(path, sr=None)
    if rate != 44100:
        wave = librosa.resample(wave, orig_sr=rate, target_sr=44100)
    mels = librosa.feature.melspectrogram(y=wave, sr=44100, hop_length=1024, n_mels=bands, power=1)
    return np.asarray(np.log(mels.T + 1e-8))


def blstm() -> tuple[Any, Any]:
    import torch

    stack = torch.nn.LSTM(BANDS, 100, 4, batch_first=True, bidirectional=True)
    return stack, torch.nn.Linear(200, CLASSES)


def features(out: str, path: str) -> None:
    np.save(Path(out, Path(path).name), log_mel(path, 64))


def detect(out: str, path: str) -> None:
    import torch

    (stack, head), x = blstm(), log_mel(path, BANDS)
    x = np.pad(x, ((0, -len(x) % FRAMES), (0, 0))).reshape(-1, FRAMES, BANDS)
    with torch.inference_mode():
        active = torch.cat([head(stack(part)[0]) > 0 for part in torch.from_numpy(x).split(64)])
    np.save(Path(out, Path(path).name), np.packbits(active.numpy()))


def train(networks: int) -> None:
    """Prints frames a second. Several networks train one after another, so the rate is the same."""
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.backends.cuda.matmul.allow_tf32 = True
    stack, head = (part.to(device) for part in blstm())
    optimizer = torch.optim.RMSprop([*stack.parameters(), *head.parameters()], 0.005, 0.9)
    x = torch.randn(BATCH, FRAMES, BANDS, device=device)
    y = (torch.rand(BATCH, FRAMES, CLASSES, device=device) < 0.03).float()
    for steps in (2, 100 * networks if device == "cuda" else 8):
        started = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
                logits = head(stack(x)[0])
            loss = (logits.float().sigmoid() - y).square().sum(-1).mean().sqrt()
            loss.backward()
            optimizer.step()
        loss.item()
    print(steps * BATCH * FRAMES / (time.perf_counter() - started))


def main(job: str, first: str, *paths: str) -> None:
    if job == "train":
        return train(int(first))
    work = {"features": features, "detect": detect}[job]
    Path(first).mkdir(exist_ok=True)
    if len(paths) == 1 and not Path(paths[0]).is_dir():
        return work(first, paths[0])
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with multiprocessing.get_context("spawn").Pool() as pool:
        pool.starmap(work, [(first, str(path)) for path in sorted(Path(paths[0]).iterdir())])
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
