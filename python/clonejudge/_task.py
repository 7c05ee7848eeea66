"""A task of either kind, and the judging of its submissions."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._cleanroom import AsyncCleanroom, Cleanroom
from ._connection import Call
from ._errors import InputError
from ._judgement import Judgement, Options, judgement_of
from ._session import Session, default_session
from ._submission import StrPath, Submission, absolute, encode

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Task:
    """Any number of threads and coroutines may share a task. It can be pickled, and used after a fork."""

    path: str
    statement: str = field(repr=False)
    """What a solver in the cleanroom is asked to do."""
    takes_patches: bool
    command_seconds: float = field(repr=False)
    """The usual time limit of a command in the cleanroom."""
    max_steps: int = field(repr=False)
    """The usual limit of an agent's calls of its model."""
    session: Session = field(repr=False)

    def judge(self, submission: Submission, **options: Unpack[Options]) -> Judgement:
        return judgement_of(self._send(submission, options).wait().result)

    async def judge_async(
        self, submission: Submission, **options: Unpack[Options]
    ) -> Judgement:
        """Cancelling this stops the judging."""
        answer = await self._send(submission, options).wait_async()
        return judgement_of(answer.result)

    def judge_many(
        self, submissions: Iterable[Submission], **options: Unpack[Options]
    ) -> list[Judgement]:
        """Judges several at once, and gives their judgements in order. An error stops them all."""
        return judge_all(((self, each) for each in submissions), options)

    def cleanroom(self) -> Cleanroom:
        """Opens the solver's workspace. Use it in a `with` block."""
        return Cleanroom(self)

    def cleanroom_async(self) -> AsyncCleanroom:
        """Starts to open the solver's workspace. Use it in an `async with` block."""
        return AsyncCleanroom(self)

    def release(self) -> None:
        """Lets go of the task's folder now, so that `gen` need not wait. The next call loads it again."""
        self.session._connect().send({"release": {"task": self.path}}).wait()

    def _send(self, submission: Submission, options: Options) -> Call:
        named, payload = encode(submission, self.takes_patches)
        request = {"task": self.path, "submission": named, "options": options}
        return self.session._connect().send({"judge": request}, payload)


def judge_all(
    pairs: Iterable[tuple[Task, Submission]], options: Options
) -> list[Judgement]:
    calls: list[Call] = []
    try:
        for task, submission in pairs:
            calls.append(task._send(submission, options))
        return [judgement_of(call.wait().result) for call in calls]
    finally:
        for call in calls:
            call.cancel()


def load(folder: StrPath, session: Session | None = None) -> Task:
    """Loads the task in a folder, and checks that it can be judged with."""
    path = absolute(folder)
    session = session or default_session()
    facts: dict[str, Any] = _ask_for(path, session).wait().result
    return Task(path=path, session=session, **facts)


async def load_async(folder: StrPath, session: Session | None = None) -> Task:
    path = absolute(folder)
    session = session or default_session()
    answer = await _ask_for(path, session).wait_async()
    return Task(path=path, session=session, **answer.result)


def _ask_for(path: str, session: Session) -> Call:
    return session._connect().send({"load": {"task": path}})


def find_tasks(folder: StrPath) -> list[Path]:
    """Gives the folder itself if it is a task, and otherwise the tasks directly inside it, sorted."""
    root = Path(absolute(folder))
    if (root / "task.toml").exists():
        return [root]
    if found := sorted(manifest.parent for manifest in root.glob("*/task.toml")):
        return found
    raise InputError(f"{folder} is no task, and holds none", "not_found")
