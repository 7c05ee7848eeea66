"""The settings of a clonejudge process, and the process itself while it runs."""

from __future__ import annotations

import atexit
import os
import threading
import weakref
from typing import TYPE_CHECKING, Any, Literal

from ._connection import Connection
from ._errors import InputError
from ._program import find_program

if TYPE_CHECKING:
    from typing_extensions import Self

MAX_JOBS = 1024


class Session:
    """Starts a process when one is first needed, and another if that one has ended.

    `jobs` is how many cases run at once, and `workers` how many submissions are judged at once.
    A copy of a session, made by a fork or by pickling, has a process of its own.
    """

    def __init__(
        self,
        *,
        jobs: int | None = None,
        workers: int | None = None,
        engine: Literal["auto", "native", "docker"] = "auto",
    ) -> None:
        if engine not in ("auto", "native", "docker"):
            raise InputError("`engine` must be 'auto', 'native' or 'docker'")
        self._arguments = ["serve", "--engine", engine]
        for name, count in ("jobs", jobs), ("workers", workers):
            if count is None:
                continue
            if type(count) is not int or not 1 <= count <= MAX_JOBS:
                raise InputError(f"`{name}` must be a number from 1 to {MAX_JOBS}")
            self._arguments += [f"--{name}", str(count)]
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._connection: Connection | None = None
        _sessions.add(self)

    def _connect(self) -> Connection:
        with self._lock:
            if self._connection is None or self._connection.has_ended:
                self._connection = Connection([find_program(), *self._arguments])
                _connections.add(self._connection)
            return self._connection

    @property
    def pid(self) -> int:
        """The id of the process, which is started if need be."""
        return self._connect().pid

    def close(self) -> None:
        """Ends the process with all of its work, and waits until it has cleaned up."""
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        if connection := getattr(self, "_connection", None):
            connection.hang_up()

    def __reduce__(self) -> tuple[Any, ...]:
        if self is default_session():
            return default_session, ()
        return Session, (), self._arguments

    def __setstate__(self, arguments: list[str]) -> None:
        self._arguments = arguments


_sessions: weakref.WeakSet[Session] = weakref.WeakSet()
# A connection lives on while it ends, after its session has dropped it.
_connections: weakref.WeakSet[Connection] = weakref.WeakSet()
_default = Session()


def default_session() -> Session:
    return _default


def _close_all() -> None:
    for connection in list(_connections):
        connection.close()


def _leave_to_the_parent() -> None:
    for connection in list(_connections):
        connection.disown()
    _connections.clear()
    for session in list(_sessions):
        session._start_afresh()


atexit.register(_close_all)
os.register_at_fork(after_in_child=_leave_to_the_parent)
