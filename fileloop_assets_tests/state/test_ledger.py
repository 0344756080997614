"""The ledger, in SQLite and in PostgreSQL: sharing it, losing it, and finding it damaged."""

import shutil

import pytest

from fileloop_assets.errors import SettingsError, StateError
from fileloop_assets_tests.servers.databases import PASSWORD
from fileloop_assets_tests.site import stock
from fileloop_assets_tests.state.ledgers import in_ledger, ledger_of


def test_a_reader_gets_only_its_pipelines_news(site, state):
    site.state.mkdir()
    with ledger_of(site) as ledger:
        assert ledger.identity() is None
        assert ledger.create() == ledger.identity()
        ledger.write("sales", 1, {"a.csv": "one", "北京 'b'.csv": "two", "c.csv": "three"})
        ledger.write("other", 1, {"a.csv": "theirs"})
        ledger.write("sales", 2, {"a.csv": "again", "c.csv": None})
        assert sorted(ledger.read("sales", 1)) == [("a.csv", 2, "again"), ("c.csv", 2, None)]
        assert ("北京 'b'.csv", 1, "two") in ledger.read("sales", 0)
        assert ledger.read("sales", 2) == []


def test_a_second_machine_on_the_same_ledger_has_only_the_new_file_to_do(site, postgres):
    shared = {"ledger": postgres.new_database(), "kept": "kept"}
    site.configure(top={"state": {**shared, "dir": "first"}})
    site.put("a.csv", stock(nut=1))
    site.run()
    site.configure(top={"state": {**shared, "dir": "second"}})
    site.put("b.csv", stock(pin=2))
    assert list(site.due().files) == ["b.csv"]
    site.run()
    assert site.rows() == [("nut", 1), ("pin", 2)]
    assert not list(site.folder.rglob("ledger.sqlite"))


def test_moving_the_ledger_to_postgresql_doubles_nothing_and_keeps_the_history(site, postgres):
    for quantity in (1, 2):
        site.put("a.csv", stock(nut=quantity))
        site.run()
    site.configure(top={"state": {"ledger": postgres.new_database()}})
    assert site.run().staged == {}
    assert site.rows() == [("nut", 2)]
    assert site.history() == [("a.csv", 1, "replaced"), ("a.csv", 2, "loaded")]


def test_a_server_that_is_down_is_a_passing_fault_that_shows_no_password(site, postgres):
    site.configure(top={"state": {"ledger": postgres.new_database()}})
    site.put("a.csv", stock(nut=1))
    postgres.stop()
    try:
        with pytest.raises(StateError, match=r"ledger at postgresql://loader:\*\*\*@") as caught:
            site.run()
    finally:
        postgres.start()
    assert caught.value.retryable
    assert PASSWORD not in str(caught.value)
    site.run()
    assert site.rows() == [("nut", 1)]


def test_a_run_whose_lock_went_with_a_restart_cannot_write_over_the_next(site, postgres):
    site.configure(top={"state": {"ledger": postgres.new_database()}})
    site.put("a.csv", stock(nut=1))
    site.run()
    with site.loop() as loop, loop.locked() as book:
        postgres.stop()
        postgres.start()
        site.put("a.csv", stock(nut=2))
        site.run()
        book.put_as_is(book.files["a.csv"])
        with pytest.raises(StateError, match="lost its lock") as caught:
            book.save()
        book.detach()
    assert caught.value.retryable
    assert site.history() == [("a.csv", 1, "replaced"), ("a.csv", 2, "loaded")]


def test_missing_rights_are_not_called_damage(site, postgres):
    url = postgres.new_database()
    site.configure(top={"state": {"ledger": url}})
    site.run()
    in_ledger(site, f"CREATE ROLE guest LOGIN PASSWORD '{PASSWORD}'")
    site.configure(top={"state": {"ledger": url.replace("loader", "guest")}})
    with pytest.raises(StateError, match=r"cannot be used: permission denied for table \w+\.$"):
        site.run()


@pytest.mark.parametrize("url", ["ledger.db", "mysql://loader:hunter2@127.0.0.1/ledger"])
def test_a_ledger_url_must_be_postgresql(site, url):
    site.configure(top={"state": {"ledger": url}})
    with pytest.raises(SettingsError, match=r"^state\.ledger: must be a URL such as postgresql"):
        site.run()


@pytest.mark.parametrize("sound_bytes", [0, 4096])
def test_a_damaged_file_is_named_with_the_cure_and_the_cure_works(site, sound_bytes):
    site.put("a.csv", stock(nut=1))
    site.run()
    path = site.state / "ledger.sqlite"
    data = path.read_bytes()
    path.write_bytes(data[:sound_bytes].ljust(len(data), b"\xff"))
    with pytest.raises(StateError, match=r"ledger\.sqlite is damaged: .+\. Delete it") as caught:
        site.run()
    assert not caught.value.retryable
    path.unlink()
    site.run()
    assert (site.rows(), site.states()) == ([("nut", 1)], {"a.csv": "loaded"})


def test_a_missing_table_is_damage_too(site, state):
    site.put("a.csv", stock(nut=1))
    site.run()
    in_ledger(site, "DROP TABLE fileloop_records")
    cure = "Drop the tables fileloop_ledger and fileloop_records" if state else "Delete it"
    with pytest.raises(StateError, match=rf"is damaged: .*fileloop_records.*\. {cure}"):
        site.run()
    in_ledger(site, "DROP TABLE fileloop_ledger")
    shutil.rmtree(site.state)
    site.run()
    assert (site.rows(), site.states()) == ([("nut", 1)], {"a.csv": "loaded"})


def test_a_record_that_cannot_be_read_is_damage_too(site, state):
    site.put("a.csv", stock(nut=1))
    site.run()
    in_ledger(site, """UPDATE fileloop_records SET record = '{"fi' WHERE file = 'a.csv'""")
    with pytest.raises(StateError, match=r"is damaged: .*a\.csv"):
        site.run()
