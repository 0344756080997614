"""Sites on every database. Servers start once, when the first test needs them."""

import itertools

import pytest

from fileloop_assets_tests.servers.databases import mariadb_server, postgres_server
from fileloop_assets_tests.targets.tables import Site

DATABASES = ("duckdb", "sqlite", "postgresql", "mysql")


@pytest.fixture(scope="package")
def postgresql():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="package")
def mysql():
    with mariadb_server() as server:
        yield server


@pytest.fixture
def new_site(request, tmp_path):
    numbers = itertools.count()

    def make(kind):
        if kind in ("duckdb", "sqlite"):
            return Site(tmp_path, f"{kind}:///warehouse{next(numbers) or ''}.db")
        url = request.getfixturevalue(kind).new_database()
        # PyMySQL would read the system's certificates for every connection.
        return Site(tmp_path, url + ("?ssl_disabled=true" if kind == "mysql" else ""))

    return make


@pytest.fixture(params=DATABASES)
def site(request, new_site):
    return new_site(request.param)
