"""librdkafka's mock cluster, and an admin client for the calls that it lacks."""

import ctypes
import logging
import re
from concurrent.futures import Future

from confluent_kafka import (
    Consumer,
    ConsumerGroupTopicPartitions,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
    admin,
    cimpl,
)

FAKE = "kafka://127.0.0.1:1"
DEFAULT, OWN = admin.ConfigSource.DEFAULT_CONFIG, admin.ConfigSource.DYNAMIC_TOPIC_CONFIG


class MockCluster(logging.Handler):
    """The mock cluster runs inside a producer, whose log lists each request."""

    def __init__(self):
        super().__init__()
        self._requests, self._clock = [], 1_700_000_000_000
        (logger := logging.Logger("mock")).addHandler(self)
        self._producer = Producer({"test.mock.num.brokers": 1, "debug": "mock", "logger": logger})
        [broker] = self._producer.list_topics(timeout=10).brokers.values()
        self.location = f"kafka://{broker.host}:{broker.port}"
        self.url = f"{self.location}?skip=settings,consumers"

    def emit(self, record):
        self._requests += re.findall(r"Received (\w+)Request", record.getMessage())

    def requests(self):
        """The requests received since the last call."""
        while self._producer.poll(0.05):
            pass
        seen, self._requests = set(self._requests), []
        return seen

    def send(self, topic, *messages, **more):
        for message in messages:
            self._clock += 1
            place = {"partition": self._clock % 2, "timestamp": self._clock}
            self._producer.produce(topic, message, **place, **more)
        assert self._producer.flush(20) == 0

    def topics(self):
        return set(self._producer.list_topics(timeout=10).topics)


class Broker:
    """The same mock, through librdkafka's C interface, which can also make it fail."""

    def __init__(self, topic):
        self._library, self._topic = ctypes.CDLL(cimpl.__file__), topic
        self._client = self._call("new", 0, self._quiet(), None, ctypes.c_size_t(0))
        self._cluster = self._call("mock_cluster_new", self._client, 1)
        self._mock("topic_create", topic.encode(), 3, 1)
        self._address = ctypes.string_at(self._mock("cluster_bootstraps")).decode()
        self.url = f"kafka://{self._address}?timeout=1"
        settings = {"group.id": "test", "fetch.wait.max.ms": 20, "reconnect.backoff.max.ms": 200}
        self._consumer = Consumer({"bootstrap.servers": self._address, "log_level": 0} | settings)
        self._consumer.assign([TopicPartition(topic, number, 0) for number in range(3)])
        self._messages = []

    def _quiet(self):
        settings = self._call("conf_new")
        self._call("conf_set", settings, b"log_level", b"0", None, ctypes.c_size_t(0))
        return settings

    def _call(self, name, *arguments):
        function = getattr(self._library, f"rd_kafka_{name}")
        function.restype = ctypes.c_void_p
        return ctypes.c_void_p(function(*arguments))

    def _mock(self, name, *arguments):
        return self._call(f"mock_{name}", self._cluster, *arguments)

    def close(self):
        self._consumer.close()
        self._mock("cluster_destroy")
        self._call("destroy", self._client)

    def stop(self):
        """Drops the broker's connections, and accepts no new ones."""
        self._mock("broker_set_down", 1)

    def start(self):
        self._mock("broker_set_up", 1)

    def refuse(self, *codes):
        """Sets the errors that the next produce requests get."""
        errors = (ctypes.c_int * len(codes))(*codes)
        self._mock("push_request_errors_array", 0, ctypes.c_size_t(len(codes)), errors)

    def messages(self):
        """Every message consumed so far."""
        self._messages += [each for each in self._consumer.consume(1000, 0.05) if not each.error()]
        return self._messages


def refusal(code=KafkaError.TOPIC_AUTHORIZATION_FAILED):
    return KafkaException(KafkaError(code))


class FakeAdmin:
    """Answers with the client's own classes. `refused` has errors by call and name."""

    def __init__(self, settings_of, **groups):
        self.settings_of, self.committed, self.assigned = settings_of, groups, {}
        self.refused, self.asked, self.hidden = {}, [], set()

    def __call__(self, configuration):
        self.configuration = configuration
        return self

    def _future(self, call, name, timeout, answer):
        assert timeout > 0
        self.asked.append((call, name))
        future, error = Future(), self.refused.get((call, name))
        if error is None:
            future.set_result(answer)
        elif error != "silence":
            future.set_exception(error)
        return future

    def list_topics(self, *, timeout):
        cluster = admin.ClusterMetadata()
        for name in self.settings_of.keys() - self.hidden:
            topic = cluster.topics[name] = admin.TopicMetadata()
            if error := self.refused.get(("topic", name)):
                topic.error = error.args[0]
            for number in () if error else range(6):
                topic.partitions[number] = admin.PartitionMetadata()
                topic.partitions[number].replicas = [1, 2, 3, 4][: 3 if number else 4]
        return cluster

    def describe_topics(self, topics, *, request_timeout):
        """A crawl describes only the topics that the cluster does not list."""
        futures = {name: Future() for name in topics.topic_names}
        for name, future in futures.items():
            gone = refusal(KafkaError.UNKNOWN_TOPIC_OR_PART)
            future.set_exception(refusal() if name in self.hidden else gone)
        return futures

    def describe_configs(self, resources, *, request_timeout):
        def entries(name):
            own = self.settings_of[name]
            usual = {"retention.ms": "604800000", "cleanup.policy": "delete", "flush.ms": "9"}
            return {
                key: admin.ConfigEntry(
                    key, value, (OWN if key in own else DEFAULT).value, is_sensitive="secret" in key
                )
                for key, value in (usual | own).items()
            }

        return {
            each: self._future("settings", each.name, request_timeout, entries(each.name))
            for each in resources
        }

    def list_consumer_groups(self, *, request_timeout):
        names = [n for n in self.committed | self.assigned if ("listed", n) not in self.refused]
        errors = [error.args[0] for (call, _), error in self.refused.items() if call == "listed"]
        valid = [admin.ConsumerGroupListing(name, False) for name in names]
        return self._future(
            "groups", None, request_timeout, admin.ListConsumerGroupsResult(valid, errors)
        )

    def describe_consumer_groups(self, names, *, request_timeout):
        def described(name):
            held = admin.MemberAssignment(
                [TopicPartition(t, 0) for t in self.assigned.get(name, ())]
            )
            members = [admin.MemberDescription("m", "c", "h", held)]
            return admin.ConsumerGroupDescription(name, False, members, "range", None, None)

        return {n: self._future("members", n, request_timeout, described(n)) for n in names}

    def list_consumer_group_offsets(self, requests, *, request_timeout):
        [name] = [each.group_id for each in requests]
        offsets = [TopicPartition(topic, 0, 7) for topic in self.committed.get(name, ())]
        answer = ConsumerGroupTopicPartitions(name, offsets or None)
        return {name: self._future("offsets", name, request_timeout, answer)}


def consumers(catalog, topic):
    return sorted(each["name"] for each in catalog.get(f"topic:{topic}").get("consumers", ()))


def fields(catalog, topic):
    schema = catalog.get(f"topic:{topic}").get("messageSchema", {})
    return [each["name"] for each in schema.get("schemaFields", ())]


def problems(report):
    return "\n".join(each.message for each in report.refused)
