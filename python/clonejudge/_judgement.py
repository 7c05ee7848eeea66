"""How to judge, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Verdict = Literal[
    "resolved", "failed", "build_failed", "apply_failed", "disqualified", "corrupt"
]


class Options(TypedDict, total=False):
    """Each option means what the flag of `clonejudge judge` with its name means. A patch task takes only `reveal`."""

    reveal: Literal["none", "names", "diffs"]
    fail_fast: bool
    deadline: float
    filter: str
    ignore: Sequence[
        Literal["stdout", "stderr", "status", "files", "screen", "network"]
    ]
    exclude: Sequence[str]


@dataclass(frozen=True)
class Judgement:
    """A submission's score. There is never one for a fault of the judge's, which raises an `Error` instead."""

    verdict: Verdict
    reward: float
    """From 0 to 1, and 1 only if the verdict is `resolved`."""
    passed: int
    total: int
    official: bool
    gap: float | None
    """The share passed of the visible cases, less that of the scored ones. It is `None` if the task shows no case."""
    text: str = field(repr=False)
    """What `clonejudge judge` prints, for people."""
    details: dict[str, Any] = field(repr=False)
    """What `clonejudge judge --json` prints."""

    @property
    def resolved(self) -> bool:
        return self.verdict == "resolved"

    def __str__(self) -> str:
        return self.text.rstrip()


def judgement_of(result: dict[str, Any]) -> Judgement:
    details = result["judgement"]
    return Judgement(
        verdict=details["verdict"],
        reward=details["reward"],
        passed=details["passed"],
        total=details["total"],
        official=details["official"],
        gap=details["visible"]["gap"] if details["visible"] else None,
        text=result["text"],
        details=details,
    )
