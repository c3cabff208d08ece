"""What we are measured against. Run as a script, each is a whole process of its own."""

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


def relay(address, source, target, convert):
    """Read, convert and write with confluent-kafka, and commit only what has been written."""
    from confluent_kafka import Consumer, Producer

    group = {
        "group.id": f"{target}-group",
        "auto.offset.reset": "earliest",
        "enable.auto.commit": False,
    }
    consumer = Consumer({"bootstrap.servers": address} | group)
    producer = Producer({"bootstrap.servers": address, "enable.idempotence": True})
    consumer.subscribe([source])
    while True:
        if messages := consumer.consume(2000, 0.02):
            for message in messages:
                producer.produce(target, convert(message), message.key(), message.partition())
            producer.flush()
            consumer.commit(asynchronous=False)


def copy(*route):
    relay(*route, lambda message: message.value())


def mine(*route):
    parse = drain3()
    relay(*route, lambda message: parse(message.offset(), orjson.loads(message.value())["log"]))


def mine_bare(*route):
    parse = drain3()
    relay(*route, lambda message: parse(message.offset(), message.value().decode()))


if __name__ == "__main__":
    name, *arguments = sys.argv[1:]
    {"file": parse_file, "copy": copy, "mine": mine, "mine-bare": mine_bare}[name](*arguments)
