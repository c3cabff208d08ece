import asyncio

from kafka import TopicPartition
from prometheus_client import REGISTRY

from nulog_stream.kafka.messages import Message
from nulog_stream.kafka.writer import PRODUCER_LIFETIME, Writer


def messages(numbers, padding=0):
    return [Message(b"%d" % number + b" " * padding) for number in numbers]


def test_a_producer_retires_before_its_sequence_numbers_wrap(deployment):
    topic = deployment.topics.input

    async def write():
        async with Writer(deployment.settings.kafka, lifetime=100) as writer:
            for start in range(0, 300, 50):
                await writer.write({(topic, 0): messages(range(start, start + 50))})

    asyncio.run(write())
    assert deployment.read(topic).to_end() == list(range(300))
    (state,) = deployment.admin.describe_producers([TopicPartition(topic, 0)]).values()
    assert [producer.last_sequence for producer in state.active_producers] == [99, 99, 99]
    assert PRODUCER_LIFETIME < 2**31


def test_after_a_refused_batch_writing_resumes_from_the_first_unacknowledged_message(deployment):
    topic = deployment.topics.input
    failures = REGISTRY.get_sample_value("nulog_write_failures_total")
    refused = []

    async def write():
        async with Writer(deployment.settings.kafka) as writer:
            await writer.write({(topic, 0): messages(range(10))})
            # The writer still believes in the old limit, so the broker refuses its next batch.
            deployment.configure(topic, {"max.message.bytes": "2000"})
            await asyncio.sleep(1)
            large = messages(range(10, 50), 300) + messages([-1], 3000) + messages(range(50, 60))
            outgoing = {(topic, 0): large, (topic, 1): messages([1000])}
            await writer.write(outgoing, lambda message, limit: refused.append(int(message.value)))

    asyncio.run(write())
    written = deployment.read(topic).to_end()
    assert [number for number in written if number != 1000] == list(range(60))
    assert written.count(1000) == 1
    assert refused == [-1]
    assert REGISTRY.get_sample_value("nulog_write_failures_total") > failures
