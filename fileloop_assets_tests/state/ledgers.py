"""Reaching into a site's ledger, of either kind."""

from contextlib import closing

from fileloop_assets.settings.load import load_project
from fileloop_assets.state.ledger import Ledger


def ledger_of(site):
    return closing(Ledger(load_project(site.config)))


def in_ledger(site, *statements):
    """Run statements, and return the rows of the last."""
    with ledger_of(site) as ledger, ledger.engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None
