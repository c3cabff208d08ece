"""Lines that sit on the borders between tokens, numbers and slots."""

from itertools import islice

from hypothesis import strategies as st

from nulog_stream.demo.shop import demo_lines

_PIECES = [
    *"0 7 42 0x1f 3.5 -1 a f e1 dead beefcafe x ms eth0 job88412 true ana Li VM user=".split(),
    *"/var/log http://a.example/b?c=1 a@b.example 订单 é <*> < * > :: ... \\ $ ' \"".split(),
    *"-:,;.=()[]{}|/_",
    *[" "] * 12,
    *["  ", "\t", "\n", "\r", "\x00", "\x1c", "\xa0", "\u2028", "😀"],
]
pieces = st.sampled_from(_PIECES)
_DEMO = list(islice(demo_lines(1), 60))


@st.composite
def _near_demo_line(draw):
    line = draw(st.sampled_from(_DEMO))
    start = draw(st.integers(0, len(line)))
    return line[:start] + draw(pieces) + line[start + draw(st.integers(0, 6)) :]


lines = st.one_of(
    st.lists(pieces, max_size=12).map("".join),
    st.sampled_from(_DEMO),
    _near_demo_line(),
    st.text(max_size=20),
)
batches = st.lists(lines, max_size=20)
