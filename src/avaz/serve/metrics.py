"""What Prometheus can read. No label takes its value from a request."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

_SECONDS = (0.005, 0.01, 0.02, 0.035, 0.05, 0.075, 0.1, 0.2, 0.5, 1, 2, 5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.first_audio = Histogram(
            "avaz_first_audio_seconds",
            "From a stream's text to its first 200 ms of sound",
            ["api"],
            buckets=_SECONDS,
            registry=registry,
        )
        self.queue_wait = Histogram("avaz_queue_seconds", "The wait for a seat", buckets=_SECONDS, registry=registry)
        self.requests = Counter("avaz_requests", "Admitted texts, by their end", ["api", "outcome"], registry=registry)
        self.refusals = Counter("avaz_refusals", "Errors given to clients", ["code"], registry=registry)
        self.underruns = Counter("avaz_underruns", "Times that a listener would have run dry", registry=registry)
        self.audio = Counter("avaz_audio_seconds", "Audio made", ["voice"], registry=registry)
        self.queue = Gauge("avaz_queue", "Requests that wait for a seat", registry=registry)
        self.streams = Gauge("avaz_streams", "Requests that hold a seat", registry=registry)
        self.load = Gauge("avaz_load", "The share of the machine promised to them", registry=registry)
        self.connections = Gauge("avaz_connections", "Open connections", registry=registry)
        self.engine_requests = Gauge("avaz_engine_requests", "Texts open in the engines", registry=registry)
        self.capacity = Gauge("avaz_capacity", "The engine's speed in times real time", ["voice"], registry=registry)
