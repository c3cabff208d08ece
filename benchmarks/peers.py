"""What we are measured against. Run as a script, each is a whole process of its own."""

import asyncio
import re
import sys

import orjson
from drain3 import TemplateMiner
from drain3.drain import Drain
from drain3.masking import MaskingInstruction
from drain3.template_miner_config import TemplateMinerConfig

IS_VALUE = re.compile(r"[\d/]").search


def drain3():
    """Drain3 by its documented calls. The one mask makes it ten times faster than with none."""
    config = TemplateMinerConfig()
    config.masking_instructions = [MaskingInstruction(r"(?<!\S)\S*[\d/]\S*", "VALUE")]
    miner = TemplateMiner(config=config)

    def parse(number, line):
        result = miner.add_log_message(line)
        template = result["template_mined"]
        params = miner.extract_parameters(template, line, exact_matching=False) or ()
        return as_json(number, line, template, result["cluster_id"], [one.value for one in params])

    return parse


def drain3_tree():
    """Drain3 stripped for speed: its tree alone, with parameters taken by position."""
    tree = Drain()

    def parse(number, line):
        words = line.split()
        masked = " ".join(["<VALUE>" if IS_VALUE(word) else word for word in words])
        cluster, _ = tree.add_log_message(masked)
        slots = zip(words, cluster.log_template_tokens, strict=True)
        params = [word for word, token in slots if token in ("<*>", "<VALUE>")]
        return as_json(number, line, cluster.get_template(), cluster.cluster_id, params)

    return parse


def as_json(number, line, template, template_id, params):
    return orjson.dumps(
        {
            "id": f"mix:{number}",
            "message": line,
            "template": template,
            "template_id": template_id,
            "params": params,
        }
    )


def parse_file(path):
    parse = drain3()
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        for number, line in enumerate(file, 1):
            sys.stdout.buffer.write(parse(number, line.rstrip("\n")) + b"\n")


def consume_with_drain3(address, source, target):
    from kafka import KafkaConsumer, KafkaProducer

    parse = drain3()
    options = {"group_id": target, "auto_offset_reset": "earliest", "enable_auto_commit": False}
    consumer = KafkaConsumer(source, bootstrap_servers=address, **options)
    producer = KafkaProducer(bootstrap_servers=address, linger_ms=20, batch_size=512 << 10)
    while True:
        for messages in consumer.poll(timeout_ms=250, max_records=2000).values():
            for one in messages:
                producer.send(
                    target, parse(one.offset, one.value.decode()), partition=one.partition
                )
        producer.flush()
        consumer.commit()


async def copy(address, source, target):
    """Our client with our guarantees, and no parsing at all."""
    from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
    from aiokafka.producer.message_accumulator import BatchBuilder

    options = {"group_id": target, "auto_offset_reset": "earliest", "enable_auto_commit": False}
    async with (
        AIOKafkaConsumer(source, bootstrap_servers=address, **options) as consumer,
        AIOKafkaProducer(bootstrap_servers=address, enable_idempotence=True) as producer,
    ):
        while True:
            fetched = await consumer.getmany(timeout_ms=250, max_records=2000)
            for place, messages in fetched.items():
                batch = BatchBuilder(1 << 20, 0)
                for one in messages:
                    batch.append(timestamp=one.timestamp, key=one.key, value=one.value)
                await (await producer.send_batch(batch, target, partition=place.partition))
            if fetched:
                await consumer.commit()


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    if name == "copy":
        asyncio.run(copy(*arguments))
    else:
        {"file": parse_file, "consumer": consume_with_drain3}[name](*arguments)
