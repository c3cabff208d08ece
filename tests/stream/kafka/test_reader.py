import asyncio
import time

from aiokafka import TopicPartition

from nulog_stream.kafka.reader import Reader


def test_an_answer_read_after_a_freeze_does_not_vouch_for_the_time_in_between(deployment):
    def freeze():
        """The broker answers the open fetch, with nothing. Only then do lines arrive."""
        time.sleep(1.5)
        sent_at = time.time() * 1000
        deployment.send([b"line"] * 3)
        return sent_at

    async def read():
        async with Reader(deployment.settings, lambda: asyncio.sleep(0)) as reader:
            while len(await reader.ends_reached()) < 3:
                await reader.next_batch({})
            sent_at, claims = freeze(), []
            # Look at every turn of the loop, since the next answer soon follows the stale one.
            for _ in range(1000):
                await asyncio.sleep(0)
                claims += (await reader.ends_reached()).values()
            while not claims or claims[-1].time_ms < sent_at:
                claims += (await reader.ends_reached()).values()
                await reader.next_batch({})
            return [claim.offset for claim in claims if claim.time_ms >= sent_at]

    assert set(asyncio.run(read())) == {1}


def test_a_partition_with_a_quota_gives_no_more_and_loses_nothing(deployment):
    limited = TopicPartition(deployment.topics.input, 0)

    async def read():
        batches = []
        async with Reader(deployment.settings, lambda: asyncio.sleep(0)) as reader:
            while len(await reader.ends_reached()) < 3:
                await reader.next_batch({})
            deployment.send([b"line"] * 3000)
            while sum(len(messages) for one in batches for messages in one.values()) < 3000:
                batches.append(await reader.next_batch({limited: 30}))
        return batches

    batches = asyncio.run(read())
    own = [[message.offset for message in batch.get(limited, ())] for batch in batches]
    assert max(map(len, own)) == 30
    assert [offset for offsets in own for offset in offsets] == list(range(1000))


def test_partitions_with_quotas_cannot_crowd_out_another(deployment):
    deployment.settings.batch.max_messages = 100
    quotas = {TopicPartition(deployment.topics.input, number): 90 for number in (0, 1)}
    deployment.send([b"line"] * 3000)

    async def read():
        async with Reader(deployment.settings, lambda: asyncio.sleep(0)) as reader:
            while not await reader.next_batch({}):
                pass
            batches = [await reader.next_batch(quotas) for _ in range(8)]
            return {place.partition for batch in batches for place in batch}

    assert asyncio.run(read()) == {0, 1, 2}
