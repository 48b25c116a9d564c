"""What Prometheus is told."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from kg import UnavailableError
from kg.runtime.store import Store

MEDIA_TYPE = "text/plain; version=0.0.4"

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._registry = CollectorRegistry()
        requests = Histogram(
            "catagraph_request_seconds",
            "How long requests took.",
            ["method", "route", "status"],
            buckets=_BUCKETS,
            registry=self._registry,
        )
        self.requests = lru_cache(None)(requests.labels)
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        store, ledger = self._store, self._store.ledger
        head, webhooks, topics, is_up = ledger.high_water_mark.sequence, [], [], False
        if not store.trouble:
            with suppress(UnavailableError):
                webhooks, topics = ledger.webhooks.all(), ledger.outboxes.all()
                head, is_up = ledger.head, True
        yield GaugeMetricFamily("catagraph_ledger_up", "Whether the ledger answers.", is_up)
        yield GaugeMetricFamily("catagraph_sequence", "The number of the last change.", head)
        for name, text, label, values in (
            (
                "projection_lag",
                "Changes that a projection has yet to take in.",
                "projection",
                {"graph": head - store.graph.sequence, "search": head - store.search.sequence},
            ),
            (
                "webhook_lag",
                "Changes that a webhook has yet to be served.",
                "webhook",
                {webhook.name: head - webhook.delivered for webhook in webhooks},
            ),
            (
                "webhook_failures",
                "Deliveries that have failed in a row.",
                "webhook",
                {webhook.name: webhook.failures for webhook in webhooks},
            ),
            (
                "kafka_lag",
                "Changes that have yet to be published to a topic.",
                "topic",
                {each.topic: head - each.delivered for each in topics},
            ),
            (
                "kafka_failures",
                "Tries to publish that have failed in a row.",
                "topic",
                {each.topic: each.failures for each in topics},
            ),
        ):
            gauge = GaugeMetricFamily(f"catagraph_{name}", text, labels=[label])
            for key, value in values.items():
                gauge.add_metric([key], max(0, value))
            yield gauge
