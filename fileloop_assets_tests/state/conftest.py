"""The servers that state can live on. Each starts when the first test needs it."""

import pytest

from fileloop_assets_tests.servers.databases import postgres_server


@pytest.fixture(scope="package")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def state(request, site):
    """The `state` settings of each kind of ledger. The site has them already."""
    state = {}
    if request.param == "postgresql":
        state = {"ledger": request.getfixturevalue("postgres").new_database()}
    site.configure(top={"state": state})
    return state
