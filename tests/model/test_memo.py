from nulog_model.memo import Memo


def test_a_flood_leaves_it_bounded_and_keeps_what_is_in_use():
    memo, decided = Memo(100_000, lambda _: 600), []

    def decide(shapes):
        decided.extend(shapes)
        return [shape.upper() for shape in shapes]

    for number in range(5000):
        assert memo.recall_all([b"hot", b"x%d" % number], decide).values == [
            b"HOT",
            b"X%d" % number,
        ]
    assert len(memo) < 200
    assert decided.count(b"hot") == 1
