"""Settings for tests, written as they would be in fileloop.yaml."""

from fileloop_assets.settings.load import parse_project


def make_pipeline(folder, name="sales", **settings):
    source = {"url": "inbox", "settle_seconds": 0, **settings.pop("source", {})}
    data = {"pipelines": {name: {"source": source, **settings}}}
    return parse_project(data, folder).pipelines[name]
