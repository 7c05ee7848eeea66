"""The `assert_resolved` fixture, with which a porter runs a task's suite among their own tests."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Protocol

import pytest

from ._judgement import Judgement, Options
from ._session import Session
from ._submission import StrPath, Submission
from ._task import load

if TYPE_CHECKING:
    from typing_extensions import Unpack


class AssertResolved(Protocol):
    def __call__(
        self, task: StrPath, submission: Submission, **options: Unpack[Options]
    ) -> Judgement: ...


@pytest.fixture(scope="session")
def assert_resolved() -> Iterator[AssertResolved]:
    """Judges a submission, and fails the test with each kind of failure unless it is resolved."""
    with Session() as session:

        def check(
            task: StrPath, submission: Submission, **options: Unpack[Options]
        ) -> Judgement:
            options.setdefault("reveal", "diffs")
            judgement = load(task, session).judge(submission, **options)
            if not judgement.resolved:
                pytest.fail(judgement.text, pytrace=False)
            return judgement

        yield check
