from nulog_stream.changes.ledger import Ledger
from nulog_stream.changes.messages import Counts


def test_offsets_that_were_given_up_and_then_counted_are_no_hole():
    ledger = Ledger()

    def enter(first, end):
        """Each line's time is its offset."""
        place = {"partition": "raw/0", "inputs": {"raw": 1}, "parsed_to": end}
        counts = Counts.model_construct(first=first, end=end, times=(first + 1, end), **place)
        return ledger.enter(counts, sent=1000).is_new

    assert enter(0, 100)
    # A worker wakes, and reports past what its successor has reported so far.
    assert not enter(80, 130)
    assert ledger.uncounted == 30
    assert enter(100, 120)
    assert enter(120, 150)
    assert (ledger.uncounted, ledger.positions["raw/0"].next_offset) == (0, 150)
