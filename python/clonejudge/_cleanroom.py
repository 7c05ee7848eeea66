"""The solver's workspace, for synchronous and for asynchronous callers."""

from __future__ import annotations

import os
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ._connection import Answer, Call
from ._judgement import Judgement, Options
from ._submission import StrPath, as_bytes

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from ._task import Task

# Runs its first argument as a script, in bash if the sandbox has that.
SHELL = ["sh", "-c", 'command -v bash >/dev/null && exec bash -c "$0"; exec sh -c "$0"']


@dataclass(frozen=True)
class Output:
    """How a command ended, and what it printed."""

    exit: int
    """As a shell would give it. It is 124 at the time limit, and 137 at any other."""
    stdout: bytes
    stderr: bytes
    problem: str | None
    """Why the command did not start, or was stopped."""
    is_cut: bool
    """Whether a stream was cut at its limit of 16 MiB."""

    @property
    def text(self) -> str:
        """The standard output and then the standard error, with invalid UTF-8 replaced."""
        return (self.stdout + self.stderr).decode(errors="replace")


class _Room:
    """Sends the requests of one cleanroom. The process takes them in turn."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self._connection = task.session._connect()
        self._number = self._connection.new_id()
        self._closing = {"close": {"room": self._number}}
        # A cleanroom that its caller has dropped is closed too.
        self._finalizer = weakref.finalize(self, self._connection.send, self._closing)
        self._opening = self._connection.send(
            {"open": {"task": task.path, "room": self._number}}
        )

    def _order(self, order: Any, payload: bytes = b"") -> Call:
        request = {"in_room": {"room": self._number, "order": order}}
        return self._connection.send(request, payload)

    def _run(
        self,
        command: str | Sequence[str],
        stdin: str | bytes,
        env: Mapping[str, str] | None,
        timeout: float | None,
    ) -> Call:
        order = {
            "command": [*SHELL, command] if isinstance(command, str) else list(command),
            "variables": dict(env or {}),
            "timeout": self.task.command_seconds if timeout is None else timeout,
        }
        return self._order({"run": order}, as_bytes(stdin))

    def _write(self, path: StrPath, content: str | bytes) -> Call:
        return self._order({"write": {"path": os.fspath(path)}}, as_bytes(content))

    def _read(self, path: StrPath) -> Call:
        return self._order({"read": {"path": os.fspath(path)}})

    def _close(self) -> Call | None:
        """There is nothing to wait for if the process has ended, and the cleanroom with it."""
        if not self._finalizer.detach() or self._connection.has_ended:
            return None
        return self._connection.send(self._closing)


class Cleanroom(_Room):
    """A sandbox with no network, which keeps its files and processes from one command to the next."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._opening.wait()

    def run(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Output:
        """Runs a shell script, or a program with its arguments. Its failure is in the output, and raises nothing."""
        return _output_of(self._run(command, stdin, env, timeout).wait())

    def write(self, path: StrPath, content: str | bytes) -> None:
        """Writes a file, with the solver's rights. A relative path starts from the workspace."""
        self._write(path, content).wait()

    def read(self, path: StrPath) -> bytes:
        """Reads a file, with the solver's rights."""
        return self._read(path).wait().payload

    def collect(self) -> Path:
        """Ends the sandbox, and gives the archive or patch of the work. That file lasts until `close`."""
        return Path(self._order("collect").wait().result["path"])

    def submit(self, **options: Unpack[Options]) -> Judgement:
        """Collects the work and judges it. After an error, it can be called again."""
        collected = self._order("collect").wait().result
        judgement = self.task.judge(Path(collected["path"]), **options)
        return _with_warnings(judgement, collected["warnings"])

    def close(self) -> None:
        """Ends the sandbox, even in the middle of a command, and deletes its files."""
        if call := self._close():
            call.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncCleanroom(_Room):
    """As `Cleanroom`. A command that is cancelled runs on until its time limit, or until `close`."""

    async def run(
        self,
        command: str | Sequence[str],
        *,
        stdin: str | bytes = b"",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Output:
        return _output_of(await self._run(command, stdin, env, timeout).wait_async())

    async def write(self, path: StrPath, content: str | bytes) -> None:
        await self._write(path, content).wait_async()

    async def read(self, path: StrPath) -> bytes:
        return (await self._read(path).wait_async()).payload

    async def collect(self) -> Path:
        return Path((await self._order("collect").wait_async()).result["path"])

    async def submit(self, **options: Unpack[Options]) -> Judgement:
        collected = (await self._order("collect").wait_async()).result
        judgement = await self.task.judge_async(Path(collected["path"]), **options)
        return _with_warnings(judgement, collected["warnings"])

    async def opened(self) -> Self:
        """Waits until the sandbox is up."""
        await self._opening.wait_async()
        return self

    async def close(self) -> None:
        if call := self._close():
            await call.wait_async()

    async def __aenter__(self) -> Self:
        return await self.opened()

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _output_of(answer: Answer) -> Output:
    result = answer.result
    return Output(
        exit=result["exit"],
        stdout=answer.payload[: result["stdout_size"]],
        stderr=answer.payload[result["stdout_size"] :],
        problem=result["problem"],
        is_cut=result["is_cut"],
    )


def _with_warnings(judgement: Judgement, warnings: list[str]) -> Judgement:
    """Adds what was left out of the submission when it was collected."""
    details = judgement.details | {"warnings": warnings + judgement.details["warnings"]}
    return replace(judgement, details=details)
