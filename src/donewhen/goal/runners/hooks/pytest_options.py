"""Has pytest load the plugin, now that it is sure to be found."""

import json
import os

from . import record

PLUGIN = f" -p {__package__}.pytest_plugin"


def adapt() -> None:
    # The JUnit file was for a pytest that these hooks do not reach. Here it would displace the project's own.
    fallback = json.loads(os.environ.get(record.ADDED, "{}")).get("PYTEST_ADDOPTS")
    if fallback and record.wanted():
        os.environ["PYTEST_ADDOPTS"] = os.environ.get("PYTEST_ADDOPTS", "").replace(fallback, "") + PLUGIN
