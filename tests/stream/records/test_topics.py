from nulog_stream.records.topics import ensure_topics


def test_created_topics_follow_the_input_and_raw_lines_do_not_outlive_it(deployment):
    topics = deployment.topics
    deployment.configure(topics.input, {"retention.ms": "3600000"})
    ensure_topics(deployment.settings)
    ensure_topics(deployment.settings)

    (output,) = deployment.admin.describe_topics([topics.output])
    assert len(output["partitions"]) == 3
    sample = deployment.configuration(topics.sample)
    assert int(sample["retention.ms"]) + int(sample["segment.ms"]) <= 3_600_000
    for topic, share in ((topics.counts, 3), (topics.monitor_state, 3), (topics.alerts, 1)):
        kept = deployment.configuration(topic)
        assert "delete" in kept["cleanup.policy"]
        assert int(kept["retention.ms"]) + int(kept["segment.ms"]) <= 3_600_000 // share
    assert deployment.configuration(topics.dead)["retention.ms"] == "3600000"
    assert deployment.configuration(topics.templates)["cleanup.policy"] == "compact"
    assert deployment.configuration(topics.models)["retention.ms"] == "-1"
