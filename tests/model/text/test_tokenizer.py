import pytest

from nulog_model.text.shape import Folded, shape_text
from nulog_model.text.tokenizer import MAX_TOKENS, tokenize


@pytest.mark.parametrize(
    "tokens",
    [
        "can't| open| '|/etc/app.conf|'|.",
        "fetched| http://db.example/a?b=c|.",
        "Pool|::|get|(|)| key|=|a.b-c|,| next",
        "订单|x|处理完成|,|耗时",
        "a| <*>| C:\\Temp\\x.log|...",
    ],
)
def test_words_stay_whole_and_delimiters_stand_alone(tokens):
    shape = shape_text(Folded([tokens.replace("|", "")]).shapes[0])
    assert [space + text for space, text, _ in tokenize(shape)] == tokens.split("|")


def test_past_the_limit_the_tail_is_one_token():
    tokens = tokenize("a " * (MAX_TOKENS + 3))
    assert len(tokens) == MAX_TOKENS + 1
    assert tokens[-1].text == "a a a"
