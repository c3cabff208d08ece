import os

from nulog_stream.records.topics import ensure_topics
from nulog_stream.retraining.model_topic import KEPT_VERSIONS, open_models


def current(settings):
    with open_models(settings) as topic:
        return topic.chain.data


def test_a_trainer_that_woke_late_cannot_replace_its_successors_model(deployment):
    settings = deployment.settings
    ensure_topics(settings)
    larger_than_a_message = os.urandom(3 << 20)
    with open_models(settings) as frozen, open_models(settings) as successor:
        assert successor.publish(larger_than_a_message, "b", 0, "test")
        assert not frozen.publish(b"stale", "a", 0, "test")
    assert current(settings) == larger_than_a_message


def test_old_versions_are_trimmed_and_the_current_one_stays(deployment):
    settings = deployment.settings
    ensure_topics(settings)
    with open_models(settings) as topic:
        for number in range(KEPT_VERSIONS + 2):
            topic.publish(b"%d" % number, str(number), 0, "test")
            topic.trim()
    with open_models(settings) as topic:
        assert [published.version for published in topic.chain.history] == list("23456")
        assert topic.chain.data == b"6"
