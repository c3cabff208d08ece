import threading
from collections import defaultdict

import pytest

from harness import number_of, numbered, until
from nulog_stream.changes.watch import Watch


class Traffic:
    """Numbered lines, sent without a break until `finish`."""

    def __init__(self, deployment):
        self._deployment = deployment
        self._stop = threading.Event()
        self._futures = []
        self._thread = threading.Thread(target=self._send)
        self._thread.start()

    def _send(self):
        deployment = self._deployment
        with deployment.producer(metadata_max_age_ms=1000) as producer:
            while not self._stop.wait(0.05) and len(self._futures) < 200_000:
                count = len(producer.partitions_for(deployment.topics.input))
                for number in range(len(self._futures), len(self._futures) + 15):
                    value = numbered(number)
                    future = producer.send(deployment.topics.input, value, partition=number % count)
                    self._futures.append(future)
            producer.flush()

    def stop(self):
        self._stop.set()
        self._thread.join()

    def finish(self):
        """Check that every number arrived, and repeats only under one id. Returns the repeats."""
        self.stop()
        assert all(future.succeeded() for future in self._futures)
        until(lambda: self._deployment.committed() == len(self._futures))
        records = self._deployment.read().to_end()
        ids = defaultdict(set)
        for record in records:
            ids[number_of(record)].add((record["id"], record["received"]))
        assert sorted(ids) == list(range(len(self._futures)))
        assert all(len(seen) == 1 for seen in ids.values())
        self.uncounted = len(ids) - self._counted()
        return len(records) - len(ids)

    def _counted(self):
        """The lines that a monitor would count. It must know of every other as a hole."""
        watch = Watch(self._deployment.settings.monitor, text_ms=0)
        topic, ledger = self._deployment.read(self._deployment.topics.counts), watch.state.ledger
        starts, fed = {}, 0

        def has_every_offset():
            nonlocal fed
            topic.poll()
            for message, value in zip(topic.messages[fed:], topic.values[fed:], strict=True):
                watch.feed(message.value)
                starts.setdefault(value.get("partition"), value.get("first", 0))
            fed = len(topic.messages)
            return sum(one.next_offset for one in ledger.positions.values()) == len(self._futures)

        until(has_every_offset)
        assert watch.state.lines + ledger.uncounted + sum(starts.values()) == len(self._futures)
        return watch.state.lines


@pytest.fixture
def traffic():
    started = []

    def start(deployment):
        started.append(Traffic(deployment))
        return started[-1]

    yield start
    for one in started:
        one.stop()
