import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from nulog_stream.changes.messages import OTHER
from nulog_stream.changes.tally import NEW_DRAFTS, OTHER_SERVICE, SERVICES
from simulation import MINUTE, START, Simulation, columns, id_of

KAFKA_LIMIT = 1 << 20


def rows_of(messages):
    return [row for message in messages for row in json.loads(message).get("rows", ())]


@given(st.lists(st.lists(st.tuples(st.integers(0, 5 * MINUTE), st.sampled_from("abc")))))
def test_each_line_is_counted_in_its_own_window(batches):
    stream = Simulation()
    for at, batch in enumerate(batches):
        stream.parse(batch, partition=at % 2)
    counted = Counter()
    for window, template_id, _, _, lines in rows_of(stream.tally.take()):
        counted[window, template_id] += lines
    assert counted == Counter(
        (time // MINUTE, id_of(text)) for batch in batches for time, text in batch
    )


def test_a_flood_is_cut_off_but_catalogued_templates_never_are():
    stream = Simulation()
    catalogued = [f"known {n}" for n in range(3000)]
    stream.retrain(catalogued)
    stream.parse([(START, f"junk {n}") for n in range(5000)])
    stream.parse([(START, text) for text in catalogued])
    lines = {row[1]: row[-1] for row in rows_of(stream.tally.take())}
    assert lines.pop(OTHER) == 5000 - NEW_DRAFTS // 2
    assert len(lines) == 3000 + NEW_DRAFTS // 2


def test_examples_of_many_known_templates_do_not_crowd_out_one_new_line():
    stream = Simulation()
    catalogued = [f"known {n}" for n in range(3000)]
    stream.retrain(catalogued)
    stream.parse([(START, text) for text in [*catalogued * 2, "failed once"]])
    assert id_of("failed once") in {row[1] for row in rows_of(stream.tally.take())}


def test_huge_batches_and_endless_services_still_fit_in_messages_and_add_up():
    stream = Simulation()
    texts = ["\x01" * 5000 + f" {n} " + "<*> " * 100 for n in range(50)]
    lines = columns([(START - at * MINUTE, texts[at % 50]) for at in range(20_000)])
    services = [f"{at} " + "\x01" * 500 for at in range(20_000)]
    stream.tally.add("raw/0", range(1), lines._replace(services=services), "model", ())
    messages = stream.tally.take()
    rows = rows_of(messages)
    assert max(map(len, messages)) < KAFKA_LIMIT
    assert sum(row[-1] for row in rows) == 20_000
    assert len({row[2] for row in rows} - {OTHER_SERVICE, None}) <= SERVICES
