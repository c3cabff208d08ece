import gc

import pytest

from nulog_stream.runtime.collector import no_collection


def test_collection_resumes_after_the_outermost_pause_even_if_the_work_fails():
    with pytest.raises(KeyError), no_collection():
        with no_collection():
            pass
        assert not gc.isenabled()
        raise KeyError
    assert gc.isenabled()
