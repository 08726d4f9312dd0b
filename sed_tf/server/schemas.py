"""The shapes of the server's answers, for its OpenAPI page."""

from pydantic import BaseModel, Field

from sed_tf.models.decoding import Rule


class Event(BaseModel):
    """One sound, with times in seconds from the start of the recording."""

    onset: float
    offset: float
    event_label: str
    confidence: float
    channel: int | None = Field(None, description="Only with `channel=each`.")


class Detections(BaseModel):
    events: list[Event]
    warnings: list[str] = Field([], description="Only if there are any, as for a damaged file.")


class Health(BaseModel):
    status: str = "ok"


class ModelInfo(BaseModel):
    id: str = Field(description="Changes with the model. Each answer has it as `X-Model`.")
    classes: list[str]
    sample_rate: int = Field(description="Audio at other rates is resampled.")
    min_sample_rate: int = Field(description="Under this, audio lacks bands that the model needs.")
    hop_seconds: float
    rules: dict[str, Rule] = Field(description="How each class's probabilities become events.")
    can_listen: bool
    trained: str | None
    validation_f1: float | None
    limits: dict[str, int | float]
    reload_problem: str | None = Field(description="Why the folder's model is not this one.")


class Refusal(BaseModel):
    detail: str = Field(description="The cause, and what to do.")
