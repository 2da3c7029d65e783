import threading

from centroshare_core.kernels.runtime import LEAST_BLOCK_WORK, map_blocks


def test_a_block_may_spread_its_own_work(monkeypatch):
    """As `auto` does when it imputes a block of a large table."""
    monkeypatch.setenv("CENTROSHARE_THREADS", "2")
    one_on_each_thread = threading.Barrier(2)

    def outer(block):
        one_on_each_thread.wait(timeout=60)
        return map_blocks(lambda inner: (block.start, inner.start), 2, LEAST_BLOCK_WORK)

    assert map_blocks(outer, 2, LEAST_BLOCK_WORK) == [[(0, 0), (0, 1)], [(1, 0), (1, 1)]]
