import pytest
from hypothesis import given
from hypothesis import strategies as st

from harness import rebuilt, squeeze
from nulog_model import ModelError, Parser
from nulog_model.templates.pins import Pin
from nulog_model.text.shape import Folded
from strategies import lines


def test_a_pin_wins_may_hold_a_number_and_is_saved(trained, tmp_path):
    parser = Parser(bundle=trained.bundle).pin(["GET <*> answered 503 in <*>"])
    parser.save(tmp_path / "model")
    requests = [f"GET /api/orders/1 answered {status} in 2.5 ms" for status in (200, 503)]
    usual, pinned = Parser.load(tmp_path / "model").parse(requests)
    assert usual == trained.parse(requests)[0]
    assert pinned.template == "GET <*> answered 503 in <*>"
    assert pinned.params == ["/api/orders/1", "2.5 ms"]
    assert parser.version != trained.version


@given(lines, st.integers(0, 30), st.integers(0, 8))
def test_the_shape_filter_never_hides_a_match(line, start, length):
    text = squeeze(line)
    template = f"{text[:start]}<*>{text[start + length :]}"
    if template.replace("<*>", "").strip():
        pin = Pin(template)
        assert rebuilt(pin.template.text, pin.params(line)) == text
        assert pin.may_match(Folded([line]).shapes[0])


def test_a_pin_that_would_take_every_line_is_refused():
    with pytest.raises(ModelError, match="no constant text"):
        Pin("<*> <*>")
