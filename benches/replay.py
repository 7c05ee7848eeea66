"""Runs a suite inside a cleanroom, with none of the judge's code, and prints the end of a table row."""

import base64
import gzip
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SEALED, PLAIN = "/workspace/executable", "/workspace/plain"
CASE, HOME = Path("/tmp/case"), Path("/home/user")
FILE_TIME = 1577836800
ROUNDS = 3


def content(stored: Any) -> bytes:
    if isinstance(stored, str):
        return stored.encode()
    if "base64" in stored:
        return base64.b64decode(stored["base64"])
    if "gzip" in stored:
        blob = Path("/workspace/blobs", stored["gzip"] + ".gz")
        return gzip.decompress(blob.read_bytes())
    return content(stored["file"])


def lay_out(files: dict[str, Any]) -> None:
    for folder in (CASE, HOME):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(exist_ok=True)
    for name, node in files.items():
        path = HOME / name[2:] if name.startswith("~/") else CASE / name
        path.parent.mkdir(parents=True, exist_ok=True)
        kinds = node if isinstance(node, dict) else {}
        if "dir" in kinds:
            path.mkdir(exist_ok=True)
        elif "link" in kinds:
            path.symlink_to(os.fsdecode(content(node["link"])))
        else:
            path.write_bytes(content(node))
            path.chmod(0o755 if kinds.get("executable") else 0o644)
        os.utime(path, (FILE_TIME, FILE_TIME), follow_symlinks=False)


def run(program: str, case: dict[str, Any]) -> tuple[bool, float]:
    """Whether every step did what was expected, and how long they took."""
    lay_out(case["files"])
    same, seconds = True, 0.0
    for step in case["steps"]:
        argv = [program.encode(), *map(content, step["args"])]
        env = {**os.environ, **case["env"], **step.get("env", {})}
        stdin, expect = content(step["stdin"]), step["expect"]
        started = time.perf_counter()
        done = subprocess.run(
            argv, input=stdin, env=env, cwd=CASE, capture_output=True, check=False
        )
        seconds += time.perf_counter() - started
        status = expect["exit"] if "exit" in expect else -expect["signal"]
        wanted = (status, content(expect["stdout"]), content(expect["stderr"]))
        same &= (done.returncode, done.stdout, done.stderr) == wanted
    return same, seconds


def main() -> int:
    cases = json.loads(Path("/workspace/required.json").read_bytes())
    wrong, seconds = set(), {SEALED: 0.0, PLAIN: 0.0}
    for case in cases * ROUNDS:
        for program in seconds:
            same, took = run(program, case)
            seconds[program] += took
            if program == SEALED and not same:
                wrong.add(case["id"])
    runs = ROUNDS * sum(len(case["steps"]) for case in cases)
    plain, sealed = (1000 * seconds[program] / runs for program in (PLAIN, SEALED))
    times = " | ".join(f"{figure:.2f} ms" for figure in (plain, sealed, sealed - plain))
    print(
        f"| {len(cases) - len(wrong)} of {len(cases)} | {times} | {sealed / plain:.2f} |"
    )
    print(*sorted(wrong), file=sys.stderr)
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
