from itertools import islice
from math import exp
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import rebuilt, squeeze
from nulog_model import Parser
from nulog_model.training import admission, learning
from nulog_model.training.sample import SampledLine
from nulog_stream.demo.shop import demo_lines
from nulog_stream.retraining.template_topic import describe
from strategies import lines

NAMES = ["ana", "Li Wei", "bo", "Mary Ann Lee", "dmitri", "hana", "Kofi", "noor", "mark", "june"]
WORDS = "billing search export refunds shipping images reviews audit coupons stock alerts".split()
CYRILLIC = "Анна Борис Вера Глеб Дарья Егор Жанна Иван Лидия".split()
# Lines, and the templates that they should get.
EVENTS = {
    "names": ([f"login by {name} accepted" for name in NAMES], ["login by <*> accepted"]),
    "everyday words": (
        [f"the scheduler skipped {word} because it is still busy" for word in WORDS],
        ["the scheduler skipped <*> because it is still busy"],
    ),
    "meaningful words": (
        [
            f"[vm: 4f1c9a2{n}] VM {verb} (power event)"
            for n in range(9)
            for verb in ("Started", "Paused")
        ],
        ["[vm: <*>] VM Paused (power event)", "[vm: <*>] VM Started (power event)"],
    ),
    "lists": (["evicted [4, 9]", "evicted [4, 9, 12, 30]", "evicted [7]"], ["evicted [<*>]"]),
    "empty values": (
        ["mail refused: sender= code=5", "mail refused: sender=a@b.example code=4"],
        ["mail refused: sender=<*> code=<*>"],
    ),
    "optional values": (
        ["peer 10.0.0.1 () left", "peer 10.0.0.2 (db.example.com) left"],
        ["peer <*> (<*>) left"],
    ),
    "units": (
        ["snapshot written, size 11.6 KB", "snapshot written, size 3.1 MB"],
        ["snapshot written, size <*>"],
    ),
    "dates": (
        ["lease ends at Sun Jul 17 15:09:16 2005", "lease ends at Mon Aug  1 09:00:55 2005"],
        ["lease ends at <*>"],
    ),
    "a URL": (["fetched http://db.example:8443/a?b=1 in 0.25."], ["fetched <*> in <*>."]),
    "Chinese": (
        ["订单 8841 处理完成,耗时300ms", "订单 17 处理完成,耗时9ms"],
        ["订单 <*> 处理完成,耗时<*>"],
    ),
    "Chinese without spaces": (["订单8841处理完成", "订单17处理完成"], ["订单<*>处理完成"]),
    "commas": (["put,eu-1,412,ok", "put,eu-2,77,ok"], ["put,<*>,<*>,ok"]),
    "the order of values": (
        ["PUT /cart (200) 3.5ms", "PUT /cart (503) 1.2s", "PUT /stock 7.1ms 201"] * 2,
        ["PUT <*> (<*>) <*>", "PUT <*> <*> <*>"],
    ),
    "a further parameter": (
        ["shard 1 holds 20", "shard 1 holds 20 30"],
        ["shard <*> holds <*>", "shard <*> holds <*> <*>"],
    ),
    "a further key": (
        ["woke up id=1 n=2", "woke up id=1 by=ana n=2"],
        ["woke up id=<*> by=<*> n=<*>", "woke up id=<*> n=<*>"],
    ),
    "stray marks": (["no file /srv/a", "no file /srv/b..", "no file -"], ["no file <*>"]),
    "wrapped errors": (
        [
            "failed to renew lease: dial tcp 10.0.0.1:80: connect: connection refused",
            "failed to renew lease: reading body: unexpected EOF",
        ],
        ["failed to renew lease: <*>"],
    ),
    "the system's errors": (
        ["cannot open /a: Permission denied", "cannot open /b: No such file or directory"],
        ["cannot open <*>: No such file or directory", "cannot open <*>: Permission denied"],
    ),
    "a sentence after a value": (
        [f"cannot load /a: invalid or missing image, {why}" for why in ("Bad address", "Is busy")]
        + ["cannot load /b"],
        [
            "cannot load <*>",
            "cannot load <*>: invalid or missing image, Bad address",
            "cannot load <*>: invalid or missing image, Is busy",
        ],
    ),
    "few users": (
        [f"sudo refused for {name} on 10.1.1.1" for name in ("root", "postgres")],
        ["sudo refused for <*> on <*>"],
    ),
    "names in another script": (
        [f"пользователь {name} удалил 3 файла" for name in CYRILLIC],
        ["пользователь <*> удалил <*> файла"],
    ),
    "bars": (["put|eu-1|412|ok", "put|eu-2|77|ok"], ["put|<*>|<*>|ok"]),
}
ALL_LINES = [line for event_lines, _ in EVENTS.values() for line in event_lines] * 5


@pytest.fixture(scope="module")
def learned():
    return Parser("cpu").fit(ALL_LINES)


@pytest.fixture
def no_finetuning(monkeypatch):
    monkeypatch.setattr(learning, "finetune", lambda base, *_: base)


def templates(parser, lines):
    return sorted({parsed.template for parsed in parser.parse(lines)})


@pytest.mark.parametrize("kind", EVENTS)
def test_each_event_gets_one_template(learned, kind):
    event_lines, expected = EVENTS[kind]
    assert templates(learned, event_lines) == expected


def test_a_value_of_several_words_is_one_parameter_seen_before_or_not(learned):
    parsed = learned.parse(["login by Li Wei accepted", "login by Zoe van Dam accepted"])
    assert [one.params for one in parsed] == [["Li Wei"], ["Zoe van Dam"]]


def test_an_unseen_event_is_not_swallowed_by_its_neighbour(learned):
    unseen = ["[vm: 4f1c9a20] VM Stopped (power event)", "login by ana rejected"]
    stopped, rejected = learned.parse(unseen)
    assert "Stopped" in stopped.template
    assert "rejected" in rejected.template


def test_masked_prediction_learns_which_word_never_varies():
    seen = [f"cache {name} attached to shard0 in 5 ms" for name in WORDS] * 8
    network = Parser("cpu").fit(seen).bundle.judge
    words = [f" {word}" for word in "cache audit attached to shard0 in \udcff ms".split()]
    constant, varying = network.surprises([(words, 4), (words, 1)])
    assert exp(-constant) > 0.8
    assert exp(-varying) < 0.3


def test_finetuning_leaves_the_parameter_head_as_it_was(base, trained):
    words = [f" {word}" for word in "nobody has seen this line on host7".split()]
    (before,), (after,) = (parser.bundle.judge.read([words]) for parser in (base, trained))
    assert after == before


def test_the_order_of_the_lines_changes_nothing(learned):
    shuffled = Random(1).sample(ALL_LINES, len(ALL_LINES))
    assert Parser("cpu").fit(shuffled).parse(ALL_LINES) == learned.parse(ALL_LINES)


def test_a_retrain_on_like_traffic_keeps_every_id_and_forgets_nothing(trained):
    later = list(islice(demo_lines(5), 2000))
    retrained = Parser(bundle=trained.bundle).fit(line for line in later if "login" not in line)
    assert retrained.version != trained.version
    assert retrained.parse_batch(later).templates == trained.parse_batch(later).templates
    assert not any(retrained.parse_batch(later).are_new)


def test_a_replacement_is_recorded_even_when_the_old_lines_are_gone(no_finetuning):
    before, *after = (f"the scheduler skipped {word} because it is still busy" for word in WORDS)
    parser = Parser("cpu").fit([before])
    (old,) = parser.parse([before])
    (new,) = parser.fit(after).parse([before])
    assert (old.params, new.params) == ([], ["billing"])
    successors = {entry.template.id: entry.replaced_by for entry in parser.catalog.entries}
    assert successors == {old.template_id: new.template_id, new.template_id: None}


def test_past_the_cap_the_longest_unseen_go_first(no_finetuning, monkeypatch):
    monkeypatch.setattr(admission, "MAX_TEMPLATES", 2)
    parser = Parser("cpu").fit(["the disk is full"]).fit(["shutting down now"]).fit(["hello"])
    assert {entry.template.text for entry in parser.catalog.active} == {
        "shutting down now",
        "hello",
    }


def coined(count, seed=0):
    random = Random(seed)
    return ["".join(random.choices("ghjklmnpqrstvwz", k=7)) for _ in range(count)]


@pytest.mark.parametrize("words", [("shipped", "returned"), ("OK", "FAILED")])
def test_odd_lines_do_not_merge_busy_events(no_finetuning, words):
    busy = [f"Parcel {number} {word}" for number in range(50) for word in words]
    parser = Parser("cpu").fit([*busy, *(f"Parcel 7 {word}" for word in coined(25))])
    assert templates(parser, busy) == sorted(f"Parcel <*> {word}" for word in words)


def test_a_dozen_busy_words_in_one_place_are_values(no_finetuning):
    busy = [f"the mover emptied {word} and sleeps now" for word in WORDS] * 20
    assert templates(Parser("cpu").fit(busy), busy) == ["the mover emptied <*> and sleeps now"]


def test_a_service_gets_the_same_templates_alone_as_in_a_crowd(no_finetuning, tmp_path):
    many = [f"the scheduler skipped {word} because it is still busy" for word in WORDS]
    alone = {"one": Parser("cpu").fit(many[:1], service="one"), "many": Parser("cpu").fit(many)}
    crowd = [SampledLine.of(many[0], "one"), *(SampledLine.of(line, "many") for line in many)]
    Parser("cpu").fit(crowd).save(tmp_path / "model")
    parser = Parser.load(tmp_path / "model", "cpu")
    for service, expected in alone.items():
        found, wanted = (one.parse_batch(many, [service] * len(many)) for one in (parser, expected))
        assert found.templates == wanted.templates
    assert parser.parse(many[:1], "one")[0].params == []
    assert parser.parse(many[:1], "many")[0].params == ["billing"]
    # A service that is new gets drafts, and a line of no service the best of all.
    assert all(parser.parse_batch(many, ["new"] * len(many)).are_new)
    assert not any(parser.parse_batch(many).are_new)


def test_a_service_takes_over_a_template_that_serves_all(no_finetuning):
    before, *after = (f"the scheduler skipped {word} because it is still busy" for word in WORDS)
    parser = Parser("cpu").fit([before])
    (old,) = parser.parse([before], "cron")
    (new,) = parser.fit([before, *after], service="cron").parse([before], "cron")
    assert parser.catalog.latest[old.template_id].replaced_by == new.template_id
    assert parser.parse([before], "other")[0].template_id == old.template_id


def test_a_draft_that_is_replaced_leaves_its_id_and_not_its_text(base, no_finetuning):
    seen = [f"the scheduler skipped {word} because it is still busy" for word in WORDS]
    parser = Parser(bundle=base.bundle).fit(seen)
    ((final, described),) = describe(parser).items()
    drafts = {parsed.template_id for parsed in base.parse(seen)} - {final}
    assert set(described["replaces"]) == drafts != set()
    assert b"skipped billing" not in parser.bundle.to_bytes()


def test_a_flood_neither_enters_the_catalog_nor_evicts_from_it(no_finetuning, monkeypatch):
    monkeypatch.setattr(admission, "FLOOD", 20)
    monkeypatch.setattr(admission, "MAX_TEMPLATES", 10)
    random = Random(0)
    flood = [" ".join(random.sample(WORDS, 7)) + " failed" for _ in range(60)]
    parser = Parser("cpu").fit(["the disk is full"]).fit(flood)
    assert [entry.template.text for entry in parser.catalog.entries] == ["the disk is full"]
    assert not any(parser.fit(flood * 2).parse_batch(["the disk is full"]).are_new)


@settings(max_examples=60)
@given(st.lists(st.lists(lines, min_size=1, max_size=12), min_size=1, max_size=2))
@pytest.mark.slow
def test_every_line_that_was_learned_is_catalogued_and_rebuilds(base, no_finetuning, samples):
    parser = Parser(bundle=base.bundle)
    for sample in samples:
        seen = [line for line in sample if line.strip()]
        assert not any(parser.fit(seen).parse_batch(seen).are_new)
        for line, parsed in zip(seen, parser.parse(seen), strict=True):
            assert rebuilt(parsed.template, parsed.params) == squeeze(line)
