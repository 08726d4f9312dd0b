"""The description of an encoder, which features and models store as JSON."""

import dataclasses
from typing import NamedTuple


class Grid(NamedTuple):
    """The windows on which an encoder hears a recording, in samples at its own rate.

    Window `k` is centred on hop `k`, with zeros outside the recording, and gives `steps`
    embeddings that share that hop evenly. Of a network's outputs along time, the middle
    `steps * pooling` are kept and averaged in groups of `pooling`.
    """

    sample_rate: int
    window_samples: int
    hop_samples: int
    steps: int = 1
    pooling: int = 1

    @property
    def lead_samples(self) -> int:
        """The samples that a window holds before its hop."""
        return (self.window_samples - self.hop_samples) // 2

    @property
    def step_seconds(self) -> float:
        """Embedding `i` describes this much time, from `i * step_seconds`."""
        return self.hop_samples / self.steps / self.sample_rate

    @property
    def delay_seconds(self) -> float:
        """The longest wait from a sample to its embedding."""
        return (self.window_samples - self.lead_samples) / self.sample_rate

    def step_count(self, seconds: float) -> int:
        """How many embeddings a recording gives: those whose middle it reaches, and one or more."""
        return max(int(seconds / self.step_seconds + 0.5), 1)


class Converted(NamedTuple):
    """A network that is ready to store: the bytes of an `onnx` or `tflite` file, and its grid."""

    network: bytes
    file_type: str
    grid: Grid


@dataclasses.dataclass(frozen=True)
class Encoder:
    """Names an encoder and says what it gives.

    `content_hash` covers the makers' weights and the way they are run, so encoders with equal
    hashes give equal embeddings. `checksum` covers the stored file, whose last bits may depend on
    the machine that converted it.
    """

    name: str = dataclasses.field(compare=False)
    content_hash: str
    grid: Grid
    dimensions: int
    file_type: str
    checksum: str = dataclasses.field(compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "grid", Grid(*self.grid))  # JSON gives a list.

    @property
    def file_name(self) -> str:
        """The name of its network in a folder of features or a model."""
        return f"encoder-{self.content_hash}.{self.file_type}"

    def describe(self) -> str:
        """One line for people."""
        return (
            f"{self.name} ({self.content_hash[:8]}), {self.dimensions} values every "
            f"{1000 * self.grid.step_seconds:.4g} ms, up to {self.grid.sample_rate // 2} Hz"
        )
