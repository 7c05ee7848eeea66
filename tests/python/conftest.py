import os
import time
from pathlib import Path

import clonejudge
import pytest

pytest_plugins = ["pytester"]


@pytest.fixture
def session():
    with clonejudge.Session() as session:
        yield session
    assert os.listdir(os.environ["TMPDIR"]) == []


@pytest.fixture
def task(session):
    return clonejudge.load("task", session)


@pytest.fixture
def patch_task(session):
    return clonejudge.load("spans", session)


@pytest.fixture
def eventually():
    def wait_for(holds):
        for _ in range(3000):
            if holds():
                return
            time.sleep(0.02)
        raise AssertionError("it never came true")

    return wait_for


@pytest.fixture
def is_running():
    def has_argument(marker):
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if marker.encode() in (process / "cmdline").read_bytes().split(b"\0"):
                    return True
            except OSError:
                continue
        return False

    return has_argument
