from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import rebuilt, squeeze
from nulog_model import Parser
from nulog_model.templates import pattern
from nulog_model.templates.catalog import Catalog, Entry
from nulog_model.templates.pattern import UNCOMMON, Slot, slots_of
from nulog_model.text.credentials import redact
from nulog_model.text.shape import Folded
from nulog_model.text.tokenizer import words_of_shape
from nulog_model.training import learning
from planted import LINES, ORDINARY, PLACES, SECRET
from strategies import pieces


@pytest.mark.parametrize("line", LINES)
def test_a_credential_is_a_parameter_and_can_be_redacted(base, line):
    (parsed,) = base.parse([line])
    assert SECRET not in parsed.template + redact(line)
    assert any(SECRET in param for param in parsed.params)


@pytest.mark.parametrize("line", LINES)
def test_a_redacted_line_teaches_what_the_line_would(line):
    plain, redacted = map(words_of_shape, Folded([line, redact(line)]).shapes)
    assert plain == redacted


@pytest.mark.parametrize("secret", ["p@ss,w0rd!", "a;b)c", "admin", "12345678", "Zoë's"])
def test_a_secret_may_hold_any_mark(secret):
    assert redact(f"with password {secret}, again") == "with password REDACTED, again"
    assert redact(f"(pwd={secret},user=ana)") == "(pwd=REDACTED,user=ana)"


@pytest.mark.parametrize("line", ORDINARY)
def test_ordinary_words_stay(line):
    assert redact(line) == line


@settings(max_examples=400)
@given(st.sampled_from(PLACES), st.lists(pieces, max_size=5).map("".join), pieces)
def test_whatever_stands_there_the_line_is_rebuilt(base, place, secret, before):
    (parsed,) = base.parse([line := before + place.format(secret)])
    assert rebuilt(parsed.template, parsed.params) == squeeze(line)


def test_no_hash_in_a_bundle_stands_for_a_name_and_one_line_makes_no_template(monkeypatch):
    monkeypatch.setattr(learning, "finetune", lambda base, *_: base)
    logins = [f"login by {name} accepted" for name in ("katarzyna", "obafemi", "root")]
    parser = Parser("cpu").fit([*logins, "Thanks to Wendeline for this"], least_lines=2)
    (entry,) = parser.catalog.entries
    assert slots_of(entry.pattern)[0].known <= {UNCOMMON, pattern._hash("root", parser.catalog.key)}
    assert not any(parser.parse_batch(logins).are_new)


def test_a_retrain_erases_what_an_old_catalog_must_not_hold(base, monkeypatch, tmp_path):
    monkeypatch.setattr(learning, "finetune", lambda base, *_: base)
    name = Slot(True, known=frozenset([pattern._hash("katarzyna", b"key")]))
    leaky = Entry((" login", " by", name, " with", " password", f" {SECRET}"), 1)
    old = replace(base.bundle, catalog=Catalog([leaky], b"key", 1), tokenizer=1)
    Parser(bundle=old).fit(["cache warmed"]).save(tmp_path / "model")
    parser = Parser.load(tmp_path / "model", "cpu")
    (parsed,) = parser.parse([f"login by katarzyna with password {SECRET}"])
    assert parsed.template == "login by <*> with password <*>"
    assert parser.catalog.erased == {leaky.template.id: parsed.template_id}
    stored = (tmp_path / "model").read_bytes()
    assert SECRET.encode() not in stored
    assert str(*name.known).encode() not in stored
