"""Plant credentials, retrain, and search every topic and the page."""

import base64
import json
import zlib
from contextlib import suppress
from dataclasses import replace

import pytest
from kafka import KafkaConsumer, TopicPartition

from harness import until
from nulog_model import Parser
from nulog_model.templates.catalog import Catalog, Entry
from nulog_stream.retraining import versions
from planted import LINES, SECRET

NAME = "Wendeline"


def holders(deployment, text):
    """The roles of the topics in which a message holds the text."""
    found = set()
    address = deployment.settings.kafka.bootstrap_servers
    with KafkaConsumer(bootstrap_servers=address, auto_offset_reset="earliest") as consumer:
        for role, topic in deployment.topics:
            places = [TopicPartition(topic, n) for n in consumer.partitions_for_topic(topic)]
            consumer.assign(places)
            ends, stored = consumer.end_offsets(places), []
            while any(consumer.position(place) < end for place, end in ends.items()):
                stored += [one for polled in consumer.poll(200).values() for one in polled]
            data = b"".join(opened(role, message.value or b"") for message in stored)
            beside = repr([(message.key, message.headers) for message in stored])
            found |= {role} if text.encode() in data or text in beside else set()
    return found


def opened(role, value):
    with suppress(zlib.error):
        return zlib.decompress(value)
    return base64.b64decode(json.loads(value)["value"]) if role == "dead" else value


@pytest.mark.parametrize(
    ("mask", "allowed"), [("[]", {"input", "output", "dead"}), ('["credentials"]', {"input"})]
)
def test_a_credential_reaches_no_other_topic(deployment, mask, allowed):
    deployment.env |= {"NULOG_MONITOR__WINDOW_SECONDS": "1", "NULOG_INPUT__MASK": mask}
    too_deep = f'{{"password": "{SECRET}", "a": {"[" * 300}{"]" * 300}}}'
    values = [line.encode() for line in [*LINES * 9, f"Thanks to {NAME} for this", too_deep]]
    deployment.send(values)
    with deployment.producer() as producer:
        headers = [("authorization", SECRET.encode())]
        producer.send(deployment.topics.input, b"ready", f"token={SECRET}".encode(), headers).get()
    monitor = deployment.monitor()
    deployment.start(retrain__enabled=True, retrain__new_lines=100).wait_for("published a model")
    until(lambda: monitor.status("lines") == len(values) and deployment.committed("-monitor"))

    assert holders(deployment, SECRET) == allowed
    assert holders(deployment, NAME).isdisjoint({"models", "templates"})
    listed = monitor.overview()["templates"]
    pages = [monitor.get(f"/api/templates/{row['template_id']}")[1] for row in listed]
    assert "REDACTED" in "".join(pages)
    assert SECRET not in "".join(pages)


def test_one_that_an_old_catalog_holds_is_gone_after_a_retrain(deployment, base):
    leaky = Entry((" opened", " with", " password", f" {SECRET}"), 1)
    Parser(bundle=replace(base.bundle, catalog=Catalog([leaky], b"key", 1), tokenizer=1)).save(
        "old"
    )
    versions.import_file(deployment.settings, "old", pinned=False)
    deployment.send([b"cache warmed"] * 9)
    worker = deployment.start(retrain__enabled=True, retrain__interval_seconds=1)
    worker.wait_for("published a model")

    assert holders(deployment, SECRET) == {"templates"}
    topic = deployment.read(deployment.topics.templates)
    values = topic.to_end()
    latest = {sent.key.decode(): value for sent, value in zip(topic.messages, values, strict=True)}
    assert latest.pop(leaky.template.id) is None
    heirs = [
        value["template"] for value in latest.values() if leaky.template.id in value["replaces"]
    ]
    assert heirs == ["opened with password <*>"]
