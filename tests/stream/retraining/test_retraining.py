from collections import Counter

from nulog_model.training.sample import LINES_PER_SHAPE, SampledLine
from nulog_stream.config.settings import RetrainSettings
from nulog_stream.retraining.sampler import Sampler
from nulog_stream.retraining.schedule import Schedule


def schedule(**state):
    settings = RetrainSettings(interval_seconds=900, new_lines=1000, min_gap_seconds=60)
    return Schedule(settings, started_at=1000, **state)


def test_the_interval_counts_only_while_lines_arrive():
    assert schedule().reason(9999) is None
    assert schedule(sampled=True).reason(1899) is None
    assert schedule(sampled=True).reason(1900) == "interval"


def test_many_new_lines_retrain_early_but_keep_the_gap():
    assert schedule(sampled=True, new_lines=1000).reason(1001) == "new lines"
    assert schedule(sampled=True, new_lines=1000, last_retrain=1500).reason(1559) is None
    assert schedule(sampled=True, new_lines=1000, last_retrain=1500).reason(1560) == "new lines"


def test_a_shape_is_sampled_a_few_times_in_each_window():
    now = 0
    sampler = Sampler(100, clock=lambda: now)
    lines = [SampledLine(f"tick {number}") for number in range(5)]

    def sampled():
        sampler.offer(lines.__getitem__, [("cart", b"tick")] * 5, [True] * 5)
        return len(sampler.take()[0])

    assert [sampled() for _ in range(4)] == [5, LINES_PER_SHAPE - 5, 0, 0]
    now = 100
    assert [sampled(), sampled()] == [0, 5]


def test_known_shapes_are_all_sampled_at_once_and_their_repeats_at_a_steady_pace():
    sampler = Sampler(900, clock=lambda: 0)
    lines = [SampledLine(f"shape {number}") for number in range(300)] * 10
    keys, new = [(None, line.encode()) for line in lines], lines[299]

    def sampled():
        sampler.offer(lines.__getitem__, keys, [line == new for line in lines])
        return Counter(sampler.take()[0])

    first = sampled()
    assert (len(first), first[new], first.total()) == (300, LINES_PER_SHAPE, 299 + 250 + first[new])
    whole = sum((sampled() for _ in range(10)), first)
    assert whole == dict.fromkeys(lines, LINES_PER_SHAPE)
