"""Builds the rewrite in /workspace, runs the suite on it, and writes the reward."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

TESTS = Path(__file__).resolve().parent
SETTINGS = json.loads((TESTS / "verify.json").read_bytes())
WORKSPACE = Path("/workspace")
EXECUTABLE = WORKSPACE / "executable"
LOGS = Path("/logs/verifier")
HOME = Path("/home/user")
USER = 1000


def entries() -> Iterator[Path]:
    yield WORKSPACE
    for parent, folders, files in os.walk(WORKSPACE):
        yield from (Path(parent, name) for name in folders + files)


def hand_over(owner: int) -> None:
    """Gives the workspace to `owner`, without any copy of the original."""
    for path in entries():
        os.lchown(path, owner, owner)
        is_file = path.is_file() and not path.is_symlink()
        if is_file and digest(path) in SETTINGS["hashes"]:
            print(f"deleted a copy of the original: {str(path)!r}")
            path.unlink()
        elif is_file:
            path.chmod(path.stat().st_mode & 0o777)


def digest(path: Path) -> str:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            hashed.update(piece)
    return hashed.hexdigest()


def end_the_users_processes() -> None:
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setuid(USER)
        os.kill(-1, signal.SIGKILL)
    finally:
        os._exit(0)


def build() -> str | None:
    """Returns why there is no executable, if there is none."""
    if EXECUTABLE.is_dir() and not EXECUTABLE.is_symlink():
        shutil.rmtree(EXECUTABLE)
    EXECUTABLE.unlink(missing_ok=True)
    if not (WORKSPACE / "compile.sh").is_file():
        return "there is no compile.sh"
    HOME.mkdir(parents=True, exist_ok=True)
    os.chown(HOME, USER, USER)
    hand_over(USER)
    try:
        with (LOGS / "compile.log").open("wb") as log:
            status = subprocess.call(
                ["sh", "-c", SETTINGS["compile"]],
                cwd=WORKSPACE,
                env=SETTINGS["variables"] | dict(os.environ) | {"HOME": str(HOME)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=SETTINGS["build_seconds"],
                user=USER,
                group=USER,
                extra_groups=[],
            )
    except subprocess.TimeoutExpired:
        return "compile.sh ran out of time"
    finally:
        end_the_users_processes()
    hand_over(0)
    if status != 0:
        return f"compile.sh exited with {status}"
    if not EXECUTABLE.is_file():
        return "compile.sh made no ./executable of its own"
    if EXECUTABLE.resolve().is_relative_to(WORKSPACE):
        EXECUTABLE.chmod(0o755)
    return None


def run_cases() -> list[bool]:
    """Whether each case passed. A fault of the tests leaves no reward at all."""
    results = TESTS / "eval/results.xml"
    results.unlink(missing_ok=True)
    # A plugin that the image happens to have would list a failed case once for each try.
    variables = os.environ | {"PYTEST_ADDOPTS": "-p no:rerunfailures"}
    try:
        subprocess.call(["sh", TESTS / "eval/run.sh"], env=variables)
    finally:
        end_the_users_processes()
    shutil.copy(results, LOGS)
    cases = list(ElementTree.parse(results).iter("testcase"))
    is_broken = any(case.find("error") is not None for case in cases)
    if is_broken or len(cases) != len(SETTINGS["scored"]):
        sys.exit("the tests themselves did not run")
    return [case.find("failure") is None for case in cases]


def main() -> None:
    if not Path("/etc/clonejudge-export").exists():
        sys.exit("this ends a user's processes, so it runs only in its image")
    if os.geteuid() != 0:
        sys.exit("only root can keep the tests and the reward from the rewrite")
    LOGS.mkdir(parents=True, exist_ok=True)
    TESTS.chmod(0o700)
    # The folder of the reward is open to all, and may be the host's.
    LOGS.parent.chmod(0o700)
    for name in "reward.txt", "reward.json":
        with contextlib.suppress(FileNotFoundError):
            (LOGS / name).unlink()
    try:
        failure = build()
        passes = [False] * len(SETTINGS["scored"]) if failure else run_cases()
    finally:
        LOGS.parent.chmod(0o755)
    scored = [passes[at] for at, counts in enumerate(SETTINGS["scored"]) if counts]
    score = {"passed": sum(scored), "total": len(scored), "build_failure": failure}
    print(json.dumps(score))
    (LOGS / "score.json").write_text(json.dumps(score) + "\n")
    resolved = int(all(passes))
    # If only unscored cases failed, together they count as one scored case that did.
    reward = 1.0 if resolved else sum(scored) / max(len(scored), sum(scored) + 1)
    rewards = {"reward": reward, "resolved": resolved}
    (LOGS / "reward.json").write_text(json.dumps(rewards) + "\n")
    (LOGS / "reward.txt").write_text(f"{resolved}\n")


if __name__ == "__main__":
    main()
