"""Installs the Python package into a directory, with no download."""

import sys

from sdk import printed_by

PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check", "--no-cache-dir"]


def install(source, site):
    options = ["--no-index", "--no-build-isolation", "--target", site]
    printed_by(*PIP, "install", *options, source, PYTHONPATH=None)
