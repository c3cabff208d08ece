from nulog_model.memo import Memo


def test_a_flood_leaves_it_bounded_and_keeps_what_is_in_use():
    memo, decided = Memo(max_bytes=100_000), []

    def decide(shapes):
        decided.extend(shapes)
        return [shape.upper() for shape in shapes]

    for number in range(5000):
        assert memo.verdicts([b"hot", b"x%d" % number], decide)[0] == [b"HOT", b"X%d" % number]
    assert len(memo) < 200
    assert decided.count(b"hot") == 1
