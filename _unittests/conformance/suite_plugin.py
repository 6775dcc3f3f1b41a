"""The pytest plugin that sets the suite's mode and marks its expected failures."""

import tomllib
from pathlib import Path

import hypothesis
import pytest
import routing


def pytest_addoption(parser):
    parser.addoption("--mode", choices=["eager", *routing.ROUTES], default="eager")


@pytest.hookimpl(trylast=True)
def pytest_configure(config):
    # Drawing an example calls array functions, and their first calls compile.
    hypothesis.settings.register_profile(
        "onnx_array", hypothesis.settings(), suppress_health_check=[hypothesis.HealthCheck.too_slow]
    )
    hypothesis.settings.load_profile("onnx_array")
    if (mode := config.getoption("--mode")) != "eager":
        routing.install(routing.ROUTES[mode])


def pytest_collection_modifyitems(config, items):
    groups = tomllib.loads(Path(__file__).with_name("expected_failures.toml").read_text())["failures"]
    mode = config.getoption("--mode")
    reasons = {test: group["reason"] for group in groups if mode in group["modes"] for test in group["tests"]}
    for item in items:
        if reason := reasons.get(item.nodeid.removeprefix("array_api_tests/")):
            item.add_marker(pytest.mark.xfail(reason=reason))


def pytest_terminal_summary(terminalreporter, config):
    if routing.calls:
        terminalreporter.write_line(
            f"{routing.calls.total()} calls of {len(routing.calls)} functions and operators "
            f"went through {config.getoption('--mode')}"
        )
