"""What the server tells Prometheus."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Info, ProcessCollector

_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    """One server's metrics, with those of its process."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "sed_tf_requests", "HTTP requests answered.", ["path", "status"], registry=registry
        )
        self.latency = Histogram(
            "sed_tf_request_seconds",
            "Time to answer, with the upload and the wait.",
            ["path"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.audio = Counter("sed_tf_audio_seconds", "Audio searched.", registry=registry)
        self.events = Counter("sed_tf_events", "Events found.", ["event_label"], registry=registry)
        self.in_progress = Gauge(
            "sed_tf_requests_in_progress", "Uploading, waiting or running.", registry=registry
        )
        self.streams = Gauge("sed_tf_streams", "Open live streams.", registry=registry)
        self.model = Info("sed_tf_model", "The model in service.", registry=registry)
        self.stale = Gauge(
            "sed_tf_model_stale", "1 if the folder's model cannot be loaded.", registry=registry
        )
