"""One running `clonejudge serve`, and the requests that it has not answered yet.

A message in either direction is a line of JSON, followed by as many bytes as its `size` says.
"""

import asyncio
import contextlib
import itertools
import json
import os
import socket
import subprocess
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from queue import SimpleQueue
from typing import IO, Any

from ._errors import InfrastructureError, InputError

MAX_LINE = 16 << 20
MAX_PAYLOAD = 1 << 30


@dataclass(frozen=True)
class Answer:
    result: Any
    payload: bytes


@dataclass(frozen=True)
class Call:
    """A request that has been sent. Giving up the wait for it cancels it."""

    connection: "Connection"
    id: int
    future: Future[Answer]

    def wait(self) -> Answer:
        try:
            return self.future.result()
        finally:
            self.cancel()

    async def wait_async(self) -> Answer:
        try:
            return await asyncio.wrap_future(self.future)
        finally:
            self.cancel()

    def cancel(self) -> None:
        if not self.future.done():
            self.connection.send({"cancel": {"request": self.id}})


class Connection:
    """Any thread may send. Sending takes no lock and never blocks, so a finalizer may do it too."""

    def __init__(self, command: list[str]) -> None:
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(None)
        theirs.settimeout(None)
        # By default glibc keeps eight heaps for each CPU, and a long session would fill them all with freed memory.
        defaults = {"MALLOC_ARENA_MAX": str(os.cpu_count() or 1)}
        try:
            # In a session of its own, the process outlives a signal to our group, and can clean up after us.
            self._process = subprocess.Popen(
                command,
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                env=defaults | os.environ,
                start_new_session=True,
            )
        except OSError as error:
            self._socket.close()
            raise InfrastructureError(f"cannot start {command[0]}: {error}") from error
        finally:
            theirs.close()
        self._ids = itertools.count()
        self._waiting: dict[int, Future[Answer]] = {}
        self._outbox: SimpleQueue[bytes | None] = SimpleQueue()
        self.has_ended = False
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        self._reader.start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def new_id(self) -> int:
        return next(self._ids)

    def send(self, request: dict[str, Any], payload: bytes = b"") -> Call:
        call = Call(self, self.new_id(), Future())
        message = _encode(call.id, request, payload)
        # Only the reader completes the future, whoever gives up on it.
        call.future.set_running_or_notify_cancel()
        self._waiting[call.id] = call.future
        self._outbox.put(message)
        if self.has_ended:
            self._fail(call.id)
        return call

    def hang_up(self) -> None:
        """Has the process end its work, clean up and exit."""
        self._outbox.put(None)

    def close(self) -> None:
        """Hangs up, and waits until the process has exited."""
        self.hang_up()
        if threading.current_thread() not in (self._reader, self._writer):
            self._reader.join()

    def disown(self) -> None:
        """Lets go of the parent's process in a forked child, so that it still ends when the parent does."""
        self.has_ended = True
        self._process.returncode = 0
        if self._socket.fileno() >= 0:
            os.close(self._socket.detach())

    def _write(self) -> None:
        # If the process is gone, the reader says so.
        with contextlib.suppress(OSError):
            while (message := self._outbox.get()) is not None:
                self._socket.sendall(message, socket.MSG_NOSIGNAL)
            self._socket.shutdown(socket.SHUT_WR)

    def _read(self) -> None:
        try:
            with self._socket.makefile("rb") as stream:
                while self._read_one(stream):
                    pass
        except (OSError, ValueError):
            pass
        finally:
            self._end()

    def _read_one(self, stream: IO[bytes]) -> bool:
        header = json.loads(stream.readline())
        payload = stream.read(header["size"])
        if len(payload) < header["size"]:
            return False
        future = self._waiting.pop(header["id"], None)
        if future is None:
            return True
        if error := header.get("error"):
            kind = InputError if error["kind"] == "input" else InfrastructureError
            future.set_exception(
                kind(error["message"], error["cause"], error["remedy"])
            )
        else:
            future.set_result(Answer(header["result"], payload))
        return True

    def _end(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self.hang_up()
        self._writer.join()
        self._socket.close()
        self._process.wait()
        self.has_ended = True
        for request_id in list(self._waiting):
            self._fail(request_id)

    def _fail(self, request_id: int) -> None:
        if future := self._waiting.pop(request_id, None):
            status = self._process.returncode
            message = (
                f"the clonejudge process ended with status {status} before it answered"
            )
            future.set_exception(InfrastructureError(message))


def _encode(request_id: int, request: dict[str, Any], payload: bytes) -> bytes:
    header = {"id": request_id, "size": len(payload), "request": request}
    try:
        line = json.dumps(header, ensure_ascii=False, allow_nan=False).encode() + b"\n"
    except ValueError as error:
        raise InputError(
            f"a path, command or option cannot be sent: {error}"
        ) from error
    if len(line) > MAX_LINE:
        raise InputError("a command or its options are past the limit of 16 MiB")
    if len(payload) > MAX_PAYLOAD:
        raise InputError(
            "the bytes are past the limit of 1 GiB", remedy="give a file's path instead"
        )
    return line + payload
