"""Cases that need a feature which older releases of a dependency lack."""

import importlib

import pytest
from packaging.version import Version


def has(package, version):
    return Version(importlib.import_module(package).__version__) >= Version(version)


def needs(package, version):
    return pytest.mark.skipif(not has(package, version), reason=f"needs {package} {version}")
