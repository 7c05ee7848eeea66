"""A pytest plugin that runs a failed test again at once, as ProgramBench's harness does.

Only the last try is reported. A later run of the failures alone would give other
results, since a test may depend on those before it.
"""

from __future__ import annotations

import os
import signal
import time
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

RERUNS = 2
DELAY = 1.0


def restore_environment() -> None:
    """The programs that tests start must not see how this plugin was loaded."""
    for name in "PYTHONPATH", "PYTEST_ADDOPTS":
        before = os.environ.pop(f"CLONEJUDGE_{name}", None)
        if before:
            os.environ[name] = before
        elif before is not None:
            os.environ.pop(name, None)


def forget_failed_fixtures(item: Any) -> None:
    fixtures = getattr(item, "_fixtureinfo", None)
    for definitions in fixtures.name2fixturedefs.values() if fixtures else []:
        for definition in definitions:
            cached = getattr(definition, "cached_result", None)
            if cached is not None and cached[2] is not None:
                definition.cached_result = None


def reruns_and_delay(item: pytest.Item) -> tuple[int, float]:
    """A test's `flaky` mark overrides both, as it does for pytest-rerunfailures."""
    mark = item.get_closest_marker("flaky")
    if mark is None:
        return RERUNS, DELAY
    given = dict(zip(["reruns", "reruns_delay"], mark.args), **mark.kwargs)
    return given.get("reruns", 1), given.get("reruns_delay", 0)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "flaky: how often and how soon to run it again")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item, nextitem: pytest.Item | None) -> bool:
    restore_environment()
    # pytest-timeout sets its alarm once for each test, and a failure cancels it.
    on_alarm = signal.getsignal(signal.SIGALRM)
    seconds, _ = signal.getitimer(signal.ITIMER_REAL)
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, nextitem=nextitem, log=False)
    reruns, delay = reruns_and_delay(item)
    for _ in range(reruns):
        if not any(report.failed for report in reports):
            break
        time.sleep(delay)
        forget_failed_fixtures(item)
        if seconds:
            signal.signal(signal.SIGALRM, on_alarm)
            signal.setitimer(signal.ITIMER_REAL, seconds)
        reports = runtestprotocol(item, nextitem=nextitem, log=False)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
