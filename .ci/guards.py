"""The work of .ci/guards, which runs this in a copy of the tree."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import switches

TEST_SECONDS = 600


@dataclass
class Guard:
    number: int
    test: str
    file: Path
    # The file with the guard off.
    edited: bytes
    # An edit outside a Rust function cannot be put behind a switch.
    needs_own_build: bool


def read_guards(chosen: list[str]) -> list[Guard]:
    guards = []
    for number, row in enumerate(Path(".ci/guards.tsv").read_text().splitlines()):
        test, name, edit = row.split("\t")
        if test.startswith("#") or (chosen and test not in chosen):
            continue
        file = Path(name)
        edited = subprocess.check_output(["sed", "-z", "-E", edit, file])
        is_woven = file.suffix == ".rs" and switches.can_weave(
            file.read_bytes(), edited
        )
        guards.append(Guard(number, test, file, edited, needs_own_build=not is_woven))
    return guards


def weave_into_tree(guards: list[Guard]) -> None:
    edits: dict[Path, dict[int, bytes]] = {}
    for guard in guards:
        if not guard.needs_own_build:
            edits.setdefault(guard.file, {})[guard.number] = guard.edited
    for file, of_file in edits.items():
        file.write_bytes(switches.weave(file.read_bytes(), of_file))


def build(*arguments: str) -> dict[str, Path]:
    """Runs cargo, and gives the executables that it made, by their targets' names."""
    command = ["cargo", *arguments, "--quiet", "--message-format", "json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
    executables = {}
    for line in done.stdout.splitlines():
        news = json.loads(line)
        if news.get("executable"):
            executables[news["target"]["name"]] = Path(news["executable"])
        elif news.get("message", {}).get("level") == "error":
            print(news["message"]["rendered"], file=sys.stderr)
    if done.returncode != 0:
        sys.exit("an edit in guards.tsv does not compile")
    return executables


class Trials:
    """One build of the tests, which are run against a program for each guard."""

    def __init__(self) -> None:
        executables = build("test", "--test", "e2e", "--no-run")
        self.tests = executables["e2e"]
        self.woven = executables["clonejudge"].read_bytes()
        self.compiler = threading.Lock()

    def program_without(self, guard: Guard) -> bytes:
        if not guard.needs_own_build:
            return switches.throw(self.woven, guard.number)
        with self.compiler:
            whole = guard.file.read_bytes()
            guard.file.write_bytes(guard.edited)
            try:
                return build("build", "--bin", "clonejudge")["clonejudge"].read_bytes()
            finally:
                guard.file.write_bytes(whole)

    def names_of(self, test: str) -> list[str]:
        """A test may have a version for each set-up. The native ones come first."""
        listing = [str(self.tests), test, "--list", "--format", "terse"]
        listed = subprocess.check_output(listing, text=True)
        return sorted(re.findall(f"(.*{test}): test", listed), reverse=True)

    def first_failure(self, test: str, program: Path) -> str | None:
        for name in self.names_of(test):
            command = [str(self.tests), name, "--exact", "--include-ignored"]
            printed = subprocess.run(
                ["timeout", str(TEST_SECONDS), *command],
                env={**os.environ, "CLONEJUDGE_TESTED": str(program)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            ).stdout.decode(errors="replace")
            panic = re.search(r" panicked at (.*\n.*)", printed)
            if panic and "\ntest result: FAILED" in printed:
                return panic[1].replace("\n", " ")
        return None

    def is_caught(self, guard: Guard) -> bool:
        started = time.monotonic()
        with tempfile.TemporaryDirectory(dir=self.tests.parent) as folder:
            program = Path(folder, "clonejudge")
            # If this process wrote the file, a child of another thread could hold
            # it open, and then it could not be run.
            install = ["install", "/dev/stdin", str(program)]
            subprocess.run(install, input=self.program_without(guard), check=True)
            failure = self.first_failure(guard.test, program)
        took = f"{time.monotonic() - started:3.0f} s"
        if failure:
            line = f"caught {took} {guard.test}: {failure:.140}\n"
        else:
            line = f"IDLE   {took} {guard.test} passes, with {guard.file} edited\n"
        print(line, end="", flush=True)
        return failure is not None


def main() -> int:
    guards = read_guards(sys.argv[1:])
    if not guards:
        print("no guard has such a test", file=sys.stderr)
        return 2
    weave_into_tree(guards)
    trials = Trials()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as workers:
        caught = list(workers.map(trials.is_caught, guards))
    print(f"{sum(caught)} of {len(guards)} guards have a test that fails without them")
    return 0 if all(caught) else 1


if __name__ == "__main__":
    sys.exit(main())
