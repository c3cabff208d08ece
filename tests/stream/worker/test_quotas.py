from nulog_stream.worker.quotas import Quotas


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def test_a_flooded_partition_gets_what_fits_its_share_of_time():
    quotas = Quotas(2000, Clock())
    quotas.note({"flood": (1000, 1000), "known": (1000, 1)}, seconds=0.5)
    assert quotas.current() == {"flood": 40}


def test_with_nothing_to_hold_up_a_flood_gets_large_batches():
    quotas = Quotas(2000, Clock())
    quotas.note({"flood": (2000, 2000)}, seconds=1)
    assert quotas.current() == {"flood": 500}


def test_a_quick_device_needs_no_quota():
    quotas = Quotas(2000, Clock())
    quotas.note({"flood": (1000, 1000), "known": (1000, 0)}, seconds=0.01)
    assert quotas.current() == {}


def test_a_quota_grows_back_once_the_flood_ends_and_lapses_when_its_partition_is_idle():
    quotas = Quotas(2000, clock := Clock())
    quotas.note({"a": (1000, 1000), "b": (1000, 1000), "known": (10, 0)}, seconds=1)
    steps = []
    while quota := quotas.current().get("a"):
        steps.append(quota)
        quotas.note({"a": (quota, 0)}, seconds=0.001)
    assert steps == [40, 80, 160, 320, 640, 1280]
    assert quotas.current() == {"b": 40}
    clock.now = 6
    assert quotas.current() == {}
