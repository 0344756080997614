from unittest import mock

import pytest

from fileloop_assets.errors import SourceError
from fileloop_assets.sources import pool


@pytest.mark.parametrize(
    ("fault", "pauses"),
    [(ConnectionError(), [1, 2, 3]), (TimeoutError(), [1]), (SourceError("refused"), [])],
)
def test_how_often_work_is_tried_depends_on_the_fault(monkeypatch, fault, pauses):
    monkeypatch.setattr(pool, "PAUSES", (1, 2, 3))
    monkeypatch.setattr(pool, "time", clock := mock.Mock())
    work = mock.Mock(side_effect=fault)
    with pytest.raises(type(fault)):
        pool.Pool(mock.Mock, 1).run(work)
    assert [call.args[0] for call in clock.sleep.call_args_list] == pauses
    used = {call.args[0] for call in work.call_args_list}
    assert [connection.close.call_count for connection in used] == [1] * (len(pauses) + 1)


def test_a_connection_in_use_when_the_pool_closes_is_closed_after_its_work():
    connections = pool.Pool(mock.Mock, 1)

    def work(connection):
        connections.close()
        assert not connection.close.called
        return connection

    assert connections.run(work).close.called
