from itertools import islice

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import rebuilt, squeeze
from nulog_model import ModelError, Parser
from nulog_model.network.transformer import Network
from nulog_stream.demo.shop import demo_lines
from strategies import batches, lines


def test_the_very_first_line_is_parsed_with_no_learning(base):
    (parsed,) = base.parse(["Took 9 seconds to create VM web-3"])
    assert parsed == (
        "Took <*> seconds to create VM <*>",
        "cec049d7d41b4525",
        ["9", "web-3"],
        ("seconds", "vm"),
        1.0,
        None,
    )


@pytest.mark.parametrize("name", ["katarzyna", "Obafemi", "webmaster"])
def test_a_persons_name_is_a_parameter_from_the_first_line(base, name):
    parsed = base.parse([f"login by {name} accepted", f"Invalid user {name}", "blocked by policy"])
    assert [one.params for one in parsed] == [[name], [name], []]


@given(batches)
def test_parameters_always_rebuild_the_line(base, trained, lines):
    for parser in (base, trained):
        for line, parsed in zip(lines, parser.parse(lines), strict=True):
            assert rebuilt(parsed.template, parsed.params) == squeeze(line)
            assert len(set(parsed.param_names)) == len(parsed.params)


@settings(max_examples=60)
@given(st.lists(batches, max_size=3))
@pytest.mark.slow
def test_the_memo_never_changes_an_answer(trained, batches):
    """`trained` keeps all that it was ever asked. The others forget, or never remember."""
    forgetful = Parser(bundle=trained.bundle, memo_bytes=8000)
    without = Parser(bundle=trained.bundle, memo_bytes=0)
    for batch in batches + batches:
        alone = [without.parse([line])[0] for line in batch]
        assert trained.parse(batch) == alone
        assert forgetful.parse(batch[::-1]) == alone[::-1]


@given(lines, st.randoms())
def test_a_remembered_shape_answers_for_other_numbers(trained, line, random):
    other = "".join(random.choice("0123456789abcdefx") if c.isdigit() else c for c in line)
    trained.parse([line])
    assert trained.parse([other]) == Parser(bundle=trained.bundle, memo_bytes=0).parse([other])


def test_a_batchs_unseen_shapes_go_to_the_network_together_and_once(base):
    parser = Parser(bundle=base.bundle)
    passes = []
    hook = parser.bundle.judge.network.parameter_head.register_forward_hook(
        lambda _, inputs, output: passes.append(len(output))
    )
    batch = [f"{verb} {number} files" for verb in ("read", "wrote") for number in range(50)]
    parser.parse(batch)
    parser.parse(batch)
    hook.remove()
    assert passes == [2]


def test_a_line_of_100_000_tokens_ends_in_one_parameter(base):
    line = "stop " * 100_000
    (parsed,) = base.parse([line])
    assert rebuilt(parsed.template, parsed.params) == line.strip()
    assert parsed.params[-1].count("stop") >= 100_000 - 512


def test_a_saved_model_answers_as_before(trained, tmp_path):
    trained.save(tmp_path / "model")
    loaded = Parser.load(tmp_path / "model", "cpu")
    unseen = [*islice(demo_lines(7), 200), "never seen by anyone before"]
    assert loaded.version == trained.version
    assert loaded.parse(unseen) == trained.parse(unseen)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_a_bundle_holds_no_raw_value(trained):
    data = trained.bundle.to_bytes()
    assert b"accepted" in data
    assert b"dmitri" not in data
    assert b"10.0." not in data


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "not a NuLog model"),
        (lambda data: data[:-1000], "cut short"),
        (lambda data: data[:-9000] + bytes([data[-9000] ^ 1]) + data[-8999:], "checksum"),
        (lambda data: data[:99_999] + bytes([data[99_999] ^ 1]) + data[100_000:], "checksum"),
    ],
)
def test_a_damaged_model_is_refused(base, tmp_path, damage, cause):
    (tmp_path / "model").write_bytes(damage(base.bundle.to_bytes()))
    with pytest.raises(ModelError, match=cause):
        Parser.load(tmp_path / "model")


def test_a_model_from_a_later_format_asks_for_an_upgrade(tmp_path, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("nulog_model.bundle.FORMAT", 99)
        Parser("cpu").keep_layouts({"cart": (("level",),)}).save(tmp_path / "model")
    with pytest.raises(ModelError, match="newer release"):
        Parser.load(tmp_path / "model")


def test_one_string_is_not_taken_for_its_characters(base):
    with pytest.raises(TypeError, match="list"):
        base.parse("one line")


def test_an_absent_gpu_is_an_error():
    with pytest.raises(ModelError, match="no such GPU"):
        Parser("cuda:99")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
def test_cuda_learns_and_agrees_with_the_cpu(tmp_path):
    on_gpu = Parser().fit(islice(demo_lines(), 2000))
    assert on_gpu.bundle.judge.network.device.type == "cuda"
    on_gpu.save(tmp_path / "model")
    unseen = [*islice(demo_lines(7), 500), "never seen by anyone before"]
    on_cpu = Parser.load(tmp_path / "model", "cpu")
    assert on_gpu.parse_batch(unseen).templates == on_cpu.parse_batch(unseen).templates
    assert abs(on_gpu.embed(unseen) - on_cpu.embed(unseen)).max() < 1e-3
    alerts = ["declined" in line for line in unseen]
    assert [
        one.anomaly >= 0.5 for one in on_gpu.fit_anomalies(unseen, alerts).parse(unseen)
    ] == alerts


def test_running_out_of_device_memory_shrinks_the_batch(base, monkeypatch):
    seen = list(islice(demo_lines(), 200))
    expected = base.parse(seen)
    forward = Network.forward

    def with_little_memory(network, features, **options):
        if len(features) > 12:
            raise torch.OutOfMemoryError
        return forward(network, features, **options)

    monkeypatch.setattr(Network, "forward", with_little_memory)
    assert Parser("cpu").parse(seen) == expected
    assert not any(Parser("cpu").fit(seen).parse_batch(seen).are_new)
