"""Runs each case of a clonejudge suite, and compares every byte with the original's."""

from __future__ import annotations

import base64
import contextlib
import json
import os
import re
import selectors
import shutil
import signal
import stat
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

TESTS = Path(__file__).resolve().parent.parent
SUITE = TESTS / "suite"
SETTINGS = json.loads((SUITE / "settings.json").read_bytes())
CASES = (SUITE / "cases.jsonl").read_bytes().splitlines()
MASKS = [(name, re.compile(pattern)) for name, pattern in SETTINGS["masks"]]
WORKSPACE = Path("/workspace")
EXECUTABLE = Path("/program/executable")
CASE, HOME = b"/case", b"/home/user"
TEMPORARY = [b"/tmp", b"/dev/shm"]
USER = 1000
FILE_TIME = 1_577_836_800
# How long what a program leaves running may go on printing.
SETTLE = 0.5

# A kind, and the content or a link's target.
Node = tuple[str, bytes]
# By folder and path.
Tree = dict[tuple[bytes, bytes], Node]


@pytest.fixture(scope="session", autouse=True)
def container() -> None:
    """Shows the rewrite at the original's path, and closes the tests to it."""
    if not Path("/etc/clonejudge-export").exists():
        pytest.exit("these tests empty /home/user, so they run only in their image")
    subprocess.run(["chmod", "-R", "a+rX,go-w", WORKSPACE], check=True)
    os.chown(TESTS, 0, 0)
    TESTS.chmod(0o700)
    if not EXECUTABLE.parent.is_symlink():
        # An original that carries libraries has its loader there.
        for entry in EXECUTABLE.parent.glob(".*"):
            shutil.copy(entry, WORKSPACE)
        shutil.rmtree(EXECUTABLE.parent)
        EXECUTABLE.parent.symlink_to(WORKSPACE)


def content(stored: Any) -> bytes:
    if isinstance(stored, str):
        return stored.encode()
    if "blob" in stored:
        return (SUITE / "blobs" / str(stored["blob"])).read_bytes()
    return base64.b64decode(stored["base64"])


def load_node(stored: Any) -> Node:
    if isinstance(stored, str) or "blob" in stored or "base64" in stored:
        return "file", content(stored)
    if "file" in stored:
        return "executable" if stored["executable"] else "file", content(stored["file"])
    if "link" in stored:
        return "link", content(stored["link"])
    return next(iter(stored)), b""


def load_tree(stored: dict[str, Any]) -> Tree:
    tree = {}
    for key, node in stored.items():
        folder, path = (HOME, key[2:]) if key[:2] == "~/" else (CASE, key)
        spelt = path.removeprefix("./").encode()
        name = re.sub(rb"\0(..)", lambda byte: bytes([int(byte[1], 16)]), spelt)
        tree[folder, name] = load_node(node)
    return tree


def walk(folder: bytes) -> Iterator[bytes]:
    for parent, folders, files in os.walk(folder):
        yield from (os.path.join(parent, name) for name in folders + files)


def remove(path: bytes) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def lay_out(tree: Tree) -> None:
    for folder in TEMPORARY:
        for entry in os.scandir(folder):
            if entry.stat(follow_symlinks=False).st_uid == USER:
                remove(entry.path)
    os.umask(0o022)
    for folder in CASE, HOME:
        remove(folder)
        os.makedirs(folder)
    for (folder, name), (kind, data) in sorted(tree.items()):
        path = os.path.join(folder, name)
        os.makedirs(path if kind == "dir" else os.path.dirname(path), exist_ok=True)
        if kind == "link":
            os.symlink(data, path)
        elif kind != "dir":
            Path(os.fsdecode(path)).write_bytes(data)
            os.chmod(path, 0o755 if kind == "executable" else 0o644)
    for path in [CASE, HOME, *walk(CASE), *walk(HOME)]:
        os.lchown(path, USER, USER)
        os.utime(path, (FILE_TIME, FILE_TIME), follow_symlinks=False)


def read_node(path: bytes) -> Node:
    mode = os.lstat(path).st_mode
    if stat.S_ISREG(mode):
        kind = "executable" if mode & stat.S_IXUSR else "file"
        return kind, Path(os.fsdecode(path)).read_bytes()
    if stat.S_ISLNK(mode):
        return "link", os.readlink(path)
    kinds = {stat.S_IFDIR: "dir", stat.S_IFIFO: "fifo"}
    return kinds.get(stat.S_IFMT(mode), "socket"), b""


def read_tree() -> Tree:
    return {
        (folder, path[len(folder) + 1 :]): read_node(path)
        for folder in (CASE, HOME)
        for path in walk(folder)
    }


def cover(data: bytes) -> bytes:
    """Applies the masks: the match that starts first wins, then the first mask."""
    if not MASKS:
        return data
    text = data.decode(errors="surrogateescape")
    matches = sorted(
        (found.start(), order, found.end(), name)
        for order, (name, pattern) in enumerate(MASKS)
        for found in pattern.finditer(text)
        if found[0]
    )
    pieces, done = [], 0
    for start, _, end, name in matches:
        if start >= done:
            pieces += [text[done:start].replace("⟦", "⟦⟦"), f"⟦{name}⟧"]
            done = end
    pieces.append(text[done:].replace("⟦", "⟦⟦"))
    return "".join(pieces).encode(errors="surrogateescape")


def changes(before: Tree, after: Tree) -> Tree:
    changed: Tree = {}
    for folder, path in sorted(before.keys() | after.keys()):
        kind, data = after.get((folder, path), ("removed", b""))
        if before.get((folder, path)) != (kind, data):
            # Two names that are masked alike stay two.
            name, twin = cover(path), 1
            while (folder, name) in changed:
                twin += 1
                name = cover(path) + f"⟦#{twin}⟧".encode()
            changed[folder, name] = kind, cover(data)
    return changed


def exchange(process: subprocess.Popen[bytes], stdin: bytes, end: float) -> list[bytes]:
    """Feeds the program and drains it, until it has exited and its streams end."""
    assert process.stdin and process.stdout and process.stderr
    feed, left, has_exited = process.stdin.fileno(), memoryview(stdin), False
    printed = {pipe.fileno(): bytearray() for pipe in (process.stdout, process.stderr)}
    os.set_blocking(feed, False)
    with selectors.DefaultSelector() as selector:
        selector.register(feed, selectors.EVENT_WRITE)
        for pipe in printed:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map() and time.monotonic() < end:
            for key, _ in selector.select(0.02):
                if key.fd == feed:
                    try:
                        left = left[os.write(feed, left) :]
                    except BrokenPipeError:
                        left = left[:0]
                    if not left:
                        selector.unregister(feed)
                        process.stdin.close()
                elif chunk := os.read(key.fd, 1 << 16):
                    printed[key.fd] += chunk
                else:
                    selector.unregister(key.fd)
            if sum(map(len, printed.values())) > SETTINGS["output"]:
                pytest.fail("stopped at the output limit", pytrace=False)
            if not has_exited and process.poll() is not None:
                has_exited, end = True, time.monotonic() + SETTLE
    try:
        process.wait(max(0, end - time.monotonic()))
    except subprocess.TimeoutExpired:
        pytest.fail("stopped at the time limit", pytrace=False)
    return [bytes(stream) for stream in printed.values()]


def become_the_user() -> None:
    """Runs in the new process. Only a pipe's owner can open it as /dev/stdin."""
    for stream in range(3):
        os.fchown(stream, USER, USER)
    os.setgroups([])
    os.setgid(USER)
    os.setuid(USER)


def run_step(step: Any, variables: dict[str, str], end: float) -> dict[str, object]:
    with subprocess.Popen(
        [EXECUTABLE, *map(content, step["args"])],
        cwd=CASE,
        env=dict(sorted((variables | step.get("env", {})).items())),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
        preexec_fn=become_the_user,  # noqa: PLW1509
    ) as process:
        try:
            stdout, stderr = exchange(process, content(step["stdin"]), end)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    code = process.returncode
    status = {"exit": code} if code >= 0 else {"signal": -code}
    return {**status, "stdout": cover(stdout), "stderr": cover(stderr)}


@pytest.mark.parametrize("place", range(len(CASES)), ids=SETTINGS["labels"])
def test_case(place: int) -> None:
    case = json.loads(CASES[place])
    lay_out(load_tree(case["files"]))
    before, end = read_tree(), time.monotonic() + SETTINGS["seconds"][place]
    for step in case["steps"]:
        expected = step["expect"]
        for stream in "stdout", "stderr":
            expected[stream] = content(expected[stream])
        actual = run_step(step, SETTINGS["variables"] | case["env"], end)
        assert actual == expected, f"arguments: {step['args']}"
    assert changes(before, read_tree()) == load_tree(case["expect_files"])
