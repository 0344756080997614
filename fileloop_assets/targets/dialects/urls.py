"""A server's URL in its parts."""

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from fileloop_assets.errors import TargetError
from fileloop_assets.targets.database import Place


def parsed(place: Place) -> URL:
    try:
        url = make_url(place.url)
    except (ArgumentError, ValueError):
        url = None
    # After a bare @ in a password, the rest of it would pass for the host and show in errors.
    if url is None or place.url.count("@") > 1 + (url.username or "").count("@"):
        raise TargetError(
            "target.url is not a database URL. Write it as scheme://user:password@host:port/name, "
            "with every other @ as %40."
        )
    return url
