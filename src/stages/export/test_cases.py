"""Runs each case of a clonejudge suite, and compares every byte with the original's."""

from __future__ import annotations

import base64
import contextlib
import gzip
import itertools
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
MAX_OUTLINE_DEPTH = 16
CASE, HOME = b"/case", b"/home/user"
TEMPORARY = [b"/tmp", b"/dev/shm"]
USER = 1000
FILE_TIME = 1_577_836_800
# How long what a program leaves running may go on printing.
SETTLE = 0.5
# ProgramBench pauses for a second before each rerun. A rewrite that fails many cases
# would then use up the hour that all of the tests have, and score nothing.
pytestmark = pytest.mark.flaky(reruns=2, reruns_delay=0)
# The places of the cases that have passed.
PASSED: set[int] = set()

# A kind, and the content or a link's target.
Node = tuple[str, bytes]
# A folder, and a path from it.
Place = tuple[bytes, bytes]
Tree = dict[Place, Node]
# What is known of each file besides its content: `mode`, `modified` and `same_as`.
Metadata = dict[Place, dict[str, object]]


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
    if "gzip" in stored:
        return gzip.decompress((SUITE / "blobs" / f"{stored['gzip']}.gz").read_bytes())
    return base64.b64decode(stored["base64"])


def load_node(stored: Any) -> Node:
    if isinstance(stored, str) or "gzip" in stored or "base64" in stored:
        return "file", content(stored)
    if "file" in stored:
        return "executable" if stored["executable"] else "file", content(stored["file"])
    if "link" in stored:
        return "link", content(stored["link"])
    if "hard_link" in stored:
        return "hard_link", load_path(stored["hard_link"])
    return next(iter(stored)), b""


def load_place(key: str) -> Place:
    folder, path = (HOME, key[2:]) if key[:2] == "~/" else (CASE, key)
    spelt = path.removeprefix("./").encode()
    return folder, re.sub(rb"\0(..)", lambda byte: bytes([int(byte[1], 16)]), spelt)


def load_path(key: str) -> bytes:
    return os.path.join(*load_place(key))


def load_tree(stored: dict[str, Any]) -> Tree:
    return {load_place(key): load_node(node) for key, node in stored.items()}


def walk(folder: bytes) -> Iterator[bytes]:
    for parent, folders, files in os.walk(folder):
        yield from (os.path.join(parent, name) for name in folders + files)


def remove(path: bytes) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.unlink(path)


def lay_out(case: Any) -> None:
    tree = load_tree(case["files"])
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
        elif kind in ("file", "executable"):
            Path(os.fsdecode(path)).write_bytes(data)
            os.chmod(path, 0o755 if kind == "executable" else 0o644)
    for place, (kind, data) in tree.items():
        if kind == "hard_link":
            os.link(data, os.path.join(*place))
    for path in [CASE, HOME, *walk(CASE), *walk(HOME)]:
        os.lchown(path, USER, USER)
        os.utime(path, (FILE_TIME, FILE_TIME), follow_symlinks=False)
    for key, given in case.get("metadata", {}).items():
        if "modified" in given:
            os.utime(load_path(key), (given["modified"], given["modified"]))
        if "mode" in given:
            os.chmod(load_path(key), int(given["mode"], 8))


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


def read_metadata() -> Metadata:
    """Leaves symbolic links out. `names` is each file's first name."""
    metadata: Metadata = {}
    first_names: dict[int, Place] = {}
    for folder in CASE, HOME:
        for path in sorted(walk(folder), key=lambda path: path.split(b"/")):
            place, status = (folder, path[len(folder) + 1 :]), os.lstat(path)
            if not stat.S_ISLNK(status.st_mode):
                metadata[place] = {
                    "mode": f"{stat.S_IMODE(status.st_mode):03o}",
                    "modified": status.st_mtime_ns // 10**9,
                    "names": first_names.setdefault(status.st_ino, place),
                }
    return metadata


def metadata_changes(checks: Any, before: Metadata, after: Metadata) -> Metadata:
    """What is checked of the metadata, where that is not as it was given."""
    timed = set(map(load_place, checks.get("times", [])))
    first_given_names: dict[object, Place] = {}
    changed: Metadata = {}
    for place, left in after.items():
        given, change = before.get(place, {}), {}
        if checks.get("modes") and left["mode"] != given.get("mode"):
            change["mode"] = left["mode"]
        if place in timed and left["modified"] != given.get("modified"):
            change["modified"] = left["modified"]
        first = first_given_names.setdefault(given["names"], place) if given else place
        if checks.get("links") and left["names"] != first:
            change["same_as"] = left["names"]
        # A file whose name is masked has none to be compared by.
        if change and (given or cover(place[1]) == place[1]):
            changed[place] = change
    return changed


def load_metadata(stored: dict[str, Any]) -> Metadata:
    metadata: Metadata = {}
    for key, left in stored.items():
        link = {"same_as": load_place(left["same_as"])} if "same_as" in left else {}
        metadata[load_place(key)] = left | link
    return metadata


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


def is_divider(line: bytes) -> bool:
    line = line.strip(b" \t\r\f")
    return len(line) != 1 and not line.strip(b"-=")


def indent(line: bytes) -> int:
    return len(line) - len(line.lstrip(b" \t"))


def sorted_outline(lines: list[bytes], depth: int = 0) -> list[bytes]:
    """Sorts lines, each together with those that are indented below it."""
    if depth == MAX_OUTLINE_DEPTH:
        return lines
    entries: list[list[bytes]] = []
    for line in lines:
        if entries and indent(line) > indent(entries[-1][0]):
            entries[-1].append(line)
        else:
            entries.append([line])
    entries = [[head, *sorted_outline(below, depth + 1)] for head, *below in entries]
    entries.sort(key=lambda entry: (-indent(entry[0]), entry))
    return [line for entry in entries for line in entry]


def sorted_blocks(lines: list[bytes], order: str) -> list[bytes]:
    """Sorts the blocks between dividers, and their lines as far as `order` allows."""
    runs = [list(run) for _, run in itertools.groupby(lines, is_divider)]
    blocks = [run for run in runs if not is_divider(run[0])]
    if order == "outline":
        blocks = [sorted_outline(block) for block in blocks]
    elif order == "groups":
        blocks = [sorted(block) for block in blocks]
    in_order = iter(sorted(blocks))
    runs = [run if is_divider(run[0]) else next(in_order) for run in runs]
    return [line for run in runs for line in run]


def stream_order(checks: Any, stream: str, step_number: int) -> str | None:
    orders: dict[str, str] = checks.get("unordered", {}).get(stream, {})
    return orders.get(str(step_number))


def as_compared(data: bytes, order: str | None) -> bytes:
    """Masks one output, and sorts its lines if they may come in another order."""
    data = cover(data)
    if order is None:
        return data
    body = data.removesuffix(b"\n")
    lines = body.split(b"\n")
    lines = sorted(lines) if order == "lines" else sorted_blocks(lines, order)
    return b"\n".join(lines) + data[len(body) :]


def changes(checks: Any, before: Tree, after: Tree) -> Tree:
    unordered = checks.get("unordered", {}).get("files", {})
    orders = {load_place(key): order for key, order in unordered.items()}
    changed: Tree = {}
    for folder, path in sorted(before.keys() | after.keys()):
        kind, data = after.get((folder, path), ("removed", b""))
        if before.get((folder, path)) != (kind, data):
            # Two names that are masked alike stay two.
            name, twin = cover(path), 1
            while (folder, name) in changed:
                twin += 1
                name = cover(path) + f"⟦#{twin}⟧".encode()
            order = orders.get((folder, name)) if kind != "link" else None
            changed[folder, name] = kind, as_compared(data, order)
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


def run_step(case: Any, number: int, step: Any, end: float) -> dict[str, object]:
    variables = SETTINGS["variables"] | case["env"] | step.get("env", {})
    with subprocess.Popen(
        [EXECUTABLE, *map(content, step["args"])],
        cwd=CASE,
        env=dict(sorted(variables.items())),
        umask=int(case.get("umask", "022"), 8),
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
    checks = case.get("checks", {})
    return {
        **status,
        "stdout": as_compared(stdout, stream_order(checks, "stdout", number)),
        "stderr": as_compared(stderr, stream_order(checks, "stderr", number)),
    }


def cover_screen(screen: bytes) -> bytes:
    """Masks each stretch of text between two escape sequences."""
    return re.sub(
        rb"([^\x1b]*)(\x1b[^A-Za-z]*[A-Za-z]?)?",
        lambda piece: cover(piece[1]) + (piece[2] or b""),
        screen,
    )


def has_mishap(step: Any) -> bool:
    """Whether the program meets a write error or a signal."""
    streams = step.get("streams", {})
    return "signal" in streams or streams.get("stdout", "pipe") not in ("pipe", "file")


def check_scene(request: Path, number: int, step: Any, checks: Any) -> None:
    """Has clonejudge's own supervisor play the streams, terminal or scripted party."""
    with request.open("rb") as stdin, request.with_name("stage").open("rb") as stage:
        played = subprocess.run(
            # The user cannot reach the stage by its path.
            [f"/proc/self/fd/{stage.fileno()}", "stage"],
            stdin=stdin,
            stdout=subprocess.PIPE,
            pass_fds=[stage.fileno()],
            cwd="/",
            env={},
            user=USER,
            group=USER,
            extra_groups=[],
            check=True,
        )
    expected = json.loads(request.with_suffix(".json").read_bytes())
    ending, expected_ending = "", expected.pop("ending")
    offset, expected_offset = None, expected.pop("offset")
    parts: dict[str, list[bytes]] = {word: [] for word in expected}
    for line in played.stdout.decode().splitlines():
        word, _, rest = line.partition(" ")
        if word in parts:
            parts[word].append(bytes.fromhex(rest))
        elif word == "offset":
            offset = int(rest) if checks.get("offset") else None
        else:
            ending = line
    assert (ending, offset) == (expected_ending, expected_offset)
    stdout, stderr = (
        as_compared(b"".join(parts[stream]), stream_order(checks, stream, number))
        for stream in ("stdout", "stderr")
    )
    if stderr and checks.get("any_wording") and has_mishap(step):
        stderr = "⟦complaint⟧\n".encode()
    assert {
        "stdout": [stdout],
        "stderr": [stderr],
        "answers": [cover(answer) for answer in parts["answers"]],
        "screens": [cover_screen(screen) for screen in parts["screens"]],
        "received": [cover(message) for message in parts["received"]],
    } == {word: list(map(bytes.fromhex, items)) for word, items in expected.items()}


def lingering_ports() -> set[int]:
    """The ports that a connection of an earlier case still holds."""
    time_wait = "06"
    tables = (table.read_text() for table in Path("/proc/net").glob("tcp*"))
    rows = (line.split() for table in tables for line in table.splitlines()[1:])
    return {int(row[1].split(":")[1], 16) for row in rows if row[3] == time_wait}


def check_case(place: int, case: Any) -> None:
    lay_out(case)
    checks, given_metadata = case.get("checks", {}), read_metadata()
    before, seconds = read_tree(), SETTINGS["seconds"][place]
    end = time.monotonic() + seconds
    for number, step in enumerate(case["steps"]):
        request = SUITE / "scenes" / f"{place}-{number}.request"
        if request.exists():
            check_scene(request, number, step, checks)
            end = time.monotonic() + seconds
            continue
        streams = {name: content(step["expect"][name]) for name in ("stdout", "stderr")}
        actual = run_step(case, number, step, end)
        assert actual == step["expect"] | streams, f"arguments: {step['args']}"
    assert changes(checks, before, read_tree()) == load_tree(case["expect_files"])
    expected_metadata = load_metadata(case.get("expect_metadata", {}))
    assert (
        metadata_changes(checks, given_metadata, read_metadata()) == expected_metadata
    )


@pytest.mark.parametrize("place", range(len(CASES)), ids=SETTINGS["labels"])
def test_case(place: int) -> None:
    case = json.loads(CASES[place])
    is_server = any("server" in step for step in case["steps"])
    held = lingering_ports() if is_server else set()
    try:
        check_case(place, case)
    except AssertionError:
        if not held:
            raise
        # In clonejudge's sandboxes no connection lingers to keep a port from a server.
        end = time.monotonic() + SETTINGS["lingering_seconds"]
        while lingering_ports() and time.monotonic() < end:
            time.sleep(1)
        check_case(place, case)
    PASSED.add(place)


if SETTINGS["sums_up"]:

    def test_every_case_passed() -> None:
        """Keeps a full score from a rewrite that fails a case which earns nothing."""
        assert len(PASSED) == len(CASES)
