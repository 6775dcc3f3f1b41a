import threading

import pytest

import onnx_array as ox


def test_a_block_confines_a_change():
    with ox.config(threads=1):
        with ox.config(fusion=False):
            assert (ox.config.threads, ox.config.fusion) == (1, False)
        assert (ox.config.threads, ox.config.fusion) == (1, True)
        seen = []
        thread = threading.Thread(target=lambda: seen.append(ox.config.threads))
        thread.start(), thread.join()
    assert seen == [ox.config.threads] == [0]


def test_blocks_that_begin_together_leave_nothing_behind():
    before, first, second = repr(ox.config), ox.config(threads=1), ox.config(fusion=False)
    with first:
        pass
    with second:
        pass
    assert repr(ox.config) == before


def test_a_call_or_an_assignment_lasts():
    try:
        ox.config(threads=3)
        ox.config.fusion = False
        assert (ox.config.threads, ox.config.fusion) == (3, False)
    finally:
        ox.config(threads=0, fusion=True)


@pytest.mark.parametrize(
    ("change", "error"),
    [({"thread": 1}, TypeError), ({"threads": -1}, ValueError), ({"fusion": "no"}, TypeError)],
)
def test_a_bad_setting_changes_nothing(change, error):
    before = repr(ox.config)
    with pytest.raises(error, match=next(iter(change))):
        ox.config(cache_size=5, **change)
    assert repr(ox.config) == before
