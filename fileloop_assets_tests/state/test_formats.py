"""Format 1 keeps opening, and a newer ledger is refused.

The samples are what users have on their disks. Never edit them: a change that they do not survive
needs a new format number and a way to read the old one.
"""

import json
import shutil
from dataclasses import asdict

import pytest

from fileloop_assets.errors import StateError
from fileloop_assets.state.book import Book
from fileloop_assets_tests.site import stock
from fileloop_assets_tests.state.ledgers import in_ledger, ledger_of

TABLES = (
    "CREATE TABLE fileloop_ledger (format INTEGER NOT NULL, id TEXT NOT NULL)",
    "CREATE TABLE fileloop_records (pipeline TEXT NOT NULL, file TEXT NOT NULL,"
    " revision BIGINT NOT NULL, record TEXT, PRIMARY KEY (pipeline, file))",
    "CREATE INDEX fileloop_records_by_revision ON fileloop_records (pipeline, revision)",
    "INSERT INTO fileloop_ledger VALUES (1, 'a0937c7a77f345f9aa8657991b5228e7')",
)
PIPELINE = """{"token": "4994856fb9b44814b57e91824018e332",
    "columns": {"item": "text", "qty": "bigint"}, "late": true}"""
REPLACED = """{"number": 1,
    "hash": "97632c24a4a5f3388e890020816f3a9bd517c8b04f3124cf98a6270dea611df0", "size": 15,
    "modified": 1767225601.0, "seen_at": 1767225700.25, "state": "replaced",
    "reason": "Replaced by version 2.", "since": 1767225800.5, "closed": true,
    "recipe": "9ee4c946b6e9", "tried": "be394a1c6cab", "loaded_recipe": "9ee4c946b6e9",
    "loaded_at": 1767225701.5, "rows": 1}"""
LOADED = """{"number": 2,
    "hash": "71165cdab7aaf4a4798d79c7171f20fbd1234a28d01fa8eb2b7ab99bbfb28052", "size": 15,
    "modified": 1767225602.0, "seen_at": 1767225800.25, "state": "loaded", "since": 1767225800.5,
    "recipe": "9ee4c946b6e9", "tried": "be394a1c6cab", "loaded_recipe": "9ee4c946b6e9",
    "loaded_at": 1767225800.5, "rows": 1}"""
PLAIN = f"""{{"file": "a.csv", "size": 15, "modified": 1767225602.0, "seen_at": 1767225800.0,
    "seen": ["15:1:2:3", ""], "fetched": ["15:1:2:3", ""], "published": true,
    "versions": [{REPLACED}, {LOADED}]}}"""
EVERY_FIELD = """{"file": "b.csv", "size": 9, "modified": 1.5, "seen_at": 2.5,
    "seen": ["s", "c"], "fetched": ["f", "d"], "dismissed": "s", "place": "quarantined",
    "hold": {"state": "failed", "reason": "Cut off.", "passing": true},
    "published": true, "reported": "r", "notified": "n",
    "versions": [{"number": 3, "hash": "ab", "size": 9, "modified": 1.5, "seen_at": 2.5,
        "state": "moved", "reason": "Moved.", "since": 3.5, "closed": true, "pruned": true,
        "figures": {"rows": "4"}, "restored_from": 1, "moved_to": "c.csv", "out": true,
        "redo": true, "recipe": "r1", "tried": "t1", "fault": "Ragged.", "readable": false,
        "labels": {"month": "2026-01"}, "part": "run/part/0", "loaded_recipe": "r0",
        "loaded_at": 4.5, "rows": 4}]}"""


def write_ledger(site, records):
    site.state.mkdir()
    rows = ", ".join(f"('sales', '{file}', 8, '{text}')" for file, text in records.items())
    in_ledger(site, *TABLES, f"INSERT INTO fileloop_records VALUES {rows}")


def is_within(stored, read):
    """Whether every stored value was read. A later release may have more fields."""
    if isinstance(stored, dict):
        return all(key in read and is_within(value, read[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return all(is_within(*pair) for pair in zip(stored, read, strict=True))
    return stored == read


def test_every_field_of_a_format_1_ledger_is_read(site, state):
    write_ledger(site, {"": PIPELINE, "b.csv": EVERY_FIELD})
    with ledger_of(site) as ledger:
        assert ledger.identity() == "a0937c7a77f345f9aa8657991b5228e7"
        book = Book(ledger, "sales")
        book.refresh()
    assert is_within(json.loads(PIPELINE), asdict(book.pipeline))
    assert is_within(json.loads(EVERY_FIELD), asdict(book.files["b.csv"]))


def test_a_format_1_ledger_and_kept_files_refill_a_table(site, state):
    write_ledger(site, {"": PIPELINE, "a.csv": PLAIN})
    (site.state / "kept/sales").mkdir(parents=True)
    (site.state / "kept/FORMAT").write_bytes(b"1\n")
    (site.state / "kept/sales" / json.loads(LOADED)["hash"]).write_bytes(b"item,qty\nnut,2\n")
    site.put("new.csv", stock(pin=5))
    site.run()
    assert site.rows("_file, item, qty") == [("a.csv", "nut", 2), ("new.csv", "pin", 5)]
    assert site.history()[:2] == [("a.csv", 1, "replaced"), ("a.csv", 2, "loaded")]


def test_format_1_details_in_the_target_restore_a_lost_ledger(site):
    for quantity in (1, 2):
        site.put("a.csv", stock(nut=quantity))
        site.run()
    for number, details in enumerate((REPLACED, LOADED), 1):
        site.sql(f"UPDATE sales_files SET details = '{details}' WHERE version = {number}")
    shutil.rmtree(site.state)
    site.run(fetch=False, shape=False)
    with site.loop() as loop:
        first, second = loop.book.files["a.csv"].versions
    assert (first.state, first.closed, first.loaded_at) == ("replaced", True, 1767225701.5)
    assert (second.state, second.rows, second.seen_at) == ("loaded", 1, 1767225800.25)
    assert site.rows() == [("nut", 2)]


def test_a_newer_ledger_is_refused_and_left_untouched(site, state):
    def everything():
        files = {path: path.read_bytes() for path in site.folder.rglob("*") if path.is_file()}
        tables = ("fileloop_ledger", "fileloop_records")
        return files, [in_ledger(site, f"SELECT * FROM {table}") for table in tables]

    site.put("a.csv", stock(nut=1))
    site.run()
    in_ledger(
        site,
        "UPDATE fileloop_ledger SET format = 2",
        "ALTER TABLE fileloop_ledger RENAME COLUMN id TO something_new",
    )
    site.put("a.csv", stock(nut=2))
    before = everything()
    message = "has format 2, and this fileloop reads up to 1. It was left untouched. Upgrade"
    with pytest.raises(StateError, match=message):
        site.status()
    assert message in " ".join(site.command("run", code=2).stderr.split())
    assert everything() == before
