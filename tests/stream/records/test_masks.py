import base64
import json
import re

import pytest
from hypothesis import given, settings

from harness import traceback_lines
from nulog_stream.config.settings import InputSettings
from nulog_stream.records.masks import Masks
from planted import LINES, SECRET
from strategies import lines

ALL = ["credentials", "emails", "cards", "ips"]
VALUES = {
    "emails": ["ana.lee+x@mail.example.org", "bo%40shop.example", "o'brien@é.example"],
    "cards": ["4111 1111 1111 1111", "5500-0000-0000-0004", "378282246310005"],
    "ips": ["10.1.2.3", "2001:db8::7334", "2001:db8::", "fe80:0:0:0:202:b3ff:fe1e:8329"],
}


@pytest.mark.parametrize(("kind", "value"), [(k, value) for k in VALUES for value in VALUES[k]])
def test_a_kind_is_masked_everywhere_and_only_if_it_is_chosen(from_kafka, kind, value):
    trace = "\n".join(traceback_lines("KeyError")) + f" {value}"
    event = {"msg": f"refused {value}.\n{trace}", "to": [{"at": value}], "host": value, value: 1}
    (record,) = from_kafka(event, mask=[kind])
    assert value not in json.dumps(record)
    assert (record["message"], record["template"]) == ("refused REDACTED.", "refused <*>.")
    assert record["fields"] == {"to": [{"at": "REDACTED"}], "REDACTED": 1}
    (record,) = from_kafka(event, mask=[other for other in ALL if other != kind])
    assert record["message"] == f"refused {value}."


def test_what_only_looks_like_one_stays(from_kafka):
    text = "at 10:15:02 std::bad v1.2.3.4.5 took 4111111111111112 ns in app@2 on 5e:ff:60:aa:01:02"
    (record,) = from_kafka(f'{{"msg": "{text}", "took": 1.10}}', mask=ALL)
    assert (record["message"], record["fields"]) == (text, {"took": 1.1})


def test_credentials_are_masked_in_messages_fields_and_dead_letters(from_kafka):
    keyed = {"msg": "saved", "user": {"apiKey": SECRET, "credentials": {"pin": 4711}}}
    too_deep = f'{{"password": "{SECRET}", "a": {"[" * 300}{"]" * 300}}}'
    *records, saved, dead = from_kafka(*LINES, keyed, too_deep, mask=["credentials"])
    assert SECRET not in json.dumps(records)
    assert saved["fields"] == {"user": {"apiKey": "REDACTED", "credentials": {"pin": "REDACTED"}}}
    assert base64.b64decode(dead["value"]).startswith(b'{"password": "REDACTED", "a"')


def test_a_secret_in_a_pair_or_after_an_option_is_masked_and_no_field_is_lost(from_kafka):
    env = [{"name": "DB_PASSWORD", "value": SECRET}, {"name": "PORT", "value": "80"}]
    fields = {"env": env, "args": ["--token", SECRET, "-v"], "ip.10.0.0.1": 1, "ip.10.0.0.2": 2}
    (record,) = from_kafka({"msg": "started"} | fields, mask=ALL)
    assert record["fields"] == {
        "env": [{"name": "DB_PASSWORD", "value": "REDACTED"}, env[1]],
        "args": ["--token", "REDACTED", "-v"],
        "ip.REDACTED": 1,
        "ip.REDACTED_4": 2,
    }


def test_keys_are_masked_as_text_and_what_cannot_be_searched_is_left_out():
    masks = Masks(InputSettings(mask=ALL))
    assert masks.passed_on("josé@example.org".encode() + b" \xff") == b"REDACTED \xff"
    assert masks.data(f"password={SECRET}".encode("utf-16-le")) == b"REDACTED"
    assert Masks(InputSettings(mask=["param:user"])).data(b"login for ana") == b"REDACTED"


def test_a_named_parameter_is_masked_wherever_its_value_stands(from_kafka):
    event = {"msg": "Took 9 seconds to create VM web-3", "path": "/vms/web-3/start", "vm": 12}
    (record,) = from_kafka(event, mask=["param:vm"])
    assert (record["message"], record["params"]) == (
        "Took 9 seconds to create VM REDACTED",
        ["9", "REDACTED"],
    )
    assert record["fields"] == {"path": "/vms/REDACTED/start", "vm": "REDACTED"}


def test_a_key_gives_each_value_one_pseudonym(from_kafka):
    def pseudonyms(key):
        logins = [f"login from 10.0.0.{number}" for number in (1, 2, 1)]
        return [record["params"][0] for record in from_kafka(*logins, mask=ALL, mask_key=key)]

    first, second, third = pseudonyms("k")
    assert re.fullmatch("REDACTED-[0-9a-f]{16}", first)
    assert first == third != second
    assert first not in pseudonyms("other")


@settings(max_examples=200)
@given(lines, lines)
def test_masked_params_rebuild_the_masked_message(from_kafka, before, after):
    """`from_kafka` checks that they do."""
    text = f"{before} user=ana@a.example token=x7 from 10.0.0.1 {after}"
    records = from_kafka(text, mask=[*ALL, "param:value", "param:source"], mask_key="k")
    assert "ana@a.example" not in json.dumps(records)
