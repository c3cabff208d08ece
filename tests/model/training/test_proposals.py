from hypothesis import given
from hypothesis import strategies as st

from nulog_model.network.decoding import Reading
from nulog_model.training.groups import Evidence, Group
from nulog_model.training.proposals import Proposer

WORDS = st.sampled_from([" disk", " full", " on", " sda"])


def group_of(words):
    """Each word may be a value, and none goes on with the one before."""
    return Group.of(Evidence(words, Reading([0.0] * len(words), [-99.0] * len(words)), [], 1))


@given(st.sets(st.lists(WORDS, min_size=2, max_size=4).map(tuple), max_size=30))
def test_outlines_that_differ_in_one_word_are_proposed_wherever_it_stands(outlines):
    def around(outline, place):
        return outline[:place], outline[place + 1 :]

    places = [(outline, place) for outline in outlines for place in range(len(outline))]
    contexts = [around(*place) for place in places]
    proposals = Proposer()(list(map(group_of, outlines)))
    proposed = {(variant.group.outline, variant.start) for some in proposals for variant in some}
    assert proposed == {place for place in places if contexts.count(around(*place)) > 1}
