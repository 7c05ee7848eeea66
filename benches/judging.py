"""Times the judge. `benches/judge` installs what this needs, and says what it measures."""

import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from driver import CLONEJUDGE, ROOT

JOBS = str(len(os.sched_getaffinity(0)))
ROUNDS = 9

Command = list[str | Path]
Case = tuple[list[str], str]


def run(command: Command, stdin: bytes = b"", code: int = 0) -> float:
    """Gives the seconds that a command took."""
    started = time.perf_counter()
    done = subprocess.run(command, input=stdin, capture_output=True, check=False)
    if done.returncode != code:
        sys.exit(f"{command}\n{done.stdout[-2000:].decode()}{done.stderr.decode()}")
    return time.perf_counter() - started


def table_case(rng: random.Random) -> Case:
    rows = [[rng.randrange(1000) for _ in range(3)] for _ in range(rng.randint(1, 9))]
    option = rng.choice(["--sum", "--mean", "--min", "--max"])
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    return [option, str(rng.randint(1, 3))], text


def dump_case(rng: random.Random) -> Case:
    options = ["--plain", "--no-squeezing", "--border=ascii", "--color=never", "-g2"]
    text = "".join(rng.choices("abc XYZ019\n", k=rng.randint(8, 400)))
    return rng.sample(options, rng.randint(0, 2)), text


def record(
    task: Path, name: str, make: Callable[[random.Random], Case], count: int = 1000
) -> bytes:
    """Records so many cases, and gives them as the bare loop reads them."""
    skipped = shutil.ignore_patterns("build", "suite", "cases", "rewrites")
    shutil.copytree(ROOT / "programs" / name, task, ignore=skipped, dirs_exist_ok=True)
    (task / "cases").mkdir()
    (task / "inputs").mkdir()
    rng, tables, lines = random.Random(1), [], []
    for number in range(count):
        args, stdin = make(rng)
        keys = f"args = {json.dumps(args)}\nstdin = {json.dumps(stdin)}"
        tables.append(f'[[case]]\nname = "case-{number}"\n{keys}\n')
        (task / f"inputs/{number}").write_text(stdin)
        lines.append("\t".join([str(task / f"inputs/{number}"), *args]) + "\n")
    (task / "cases/all.toml").write_text("".join(tables))
    run([CLONEJUDGE, "gen", task, "--no-search"])
    counts = json.loads((task / "suite/manifest.json").read_text())["counts"]
    if counts["required"] != count:
        sys.exit(f"{name}: only {counts['required']} cases are required")
    return "".join(lines).encode()


def race(work: Path, task: Path, cases: bytes, program: Path, rewrite: Command) -> None:
    """Prints a row of medians. The runners take turns, after a round that fills the caches."""
    boxed = task.with_name(task.name + "-docker")
    shutil.copytree(task, boxed)
    with (boxed / "task.toml").open("a") as manifest:
        manifest.write('\n[sandbox]\nimage = "clonejudge-test:test"\n')
    os.environ.update(CASES=str(task / "suite/cases.jsonl"), PROGRAM=str(program))
    tests = ROOT / "benches/test_cases.py"
    pytest: Command = [sys.executable, "-m", "pytest", "-qp", "no:cacheprovider", tests]
    few: Command = ["--filter", "^case-[0-3]$"]
    commands: dict[str, Command] = {
        "bare": [work / "spawn", JOBS, program],
        "serial": [*pytest, "-p", "no:xdist"],
        "xdist": [*pytest, "-n", JOBS],
        "native": [CLONEJUDGE, "judge", task, *rewrite],
        "native start": [CLONEJUDGE, "judge", task, *rewrite, *few],
        "docker": [CLONEJUDGE, "judge", boxed, *rewrite],
        "docker start": [CLONEJUDGE, "judge", boxed, *rewrite, *few],
    }
    rounds = [
        {name: run(command, cases) for name, command in commands.items()}
        for _ in range(1 + ROUNDS)
    ]
    took = {name: statistics.median(r[name] for r in rounds[1:]) for name in commands}
    native, docker = (
        took[name] - took[f"{name} start"] for name in ["native", "docker"]
    )
    ratios = [
        min(took["serial"], took["xdist"]) / took["native"],
        took["native"] / took["bare"],
        docker / native,
    ]
    cells = [f"{t:.2f} s" for t in took.values()] + [f"{r:.2f}" for r in ratios]
    print(f"| {task.name} | {' | '.join(cells)} |", flush=True)


def grow(task: Path, grown: Path, count: int) -> None:
    """Copies a task, with its cases repeated under new names."""
    shutil.copytree(task, grown)
    suite = grown / "suite"
    lines = (suite / "cases.jsonl").read_text().split("\n")[:-1]
    with (suite / "cases.jsonl").open("w") as file:
        for number in range(count):
            case = json.loads(lines[number % len(lines)])
            case.update(id=f"{number:012x}", name=f"case-{number}")
            print(json.dumps(case), file=file)
    sha256 = hashlib.sha256((suite / "cases.jsonl").read_bytes()).hexdigest()
    manifest = json.loads((suite / "manifest.json").read_text())
    manifest.update(sha256=sha256, counts=dict.fromkeys(manifest["counts"], count))
    (suite / "manifest.json").write_text(json.dumps(manifest))
    timings = json.loads((suite / "timings.json").read_text())
    timings.update(suite_sha256=sha256, cases=timings["cases"] * (count // len(lines)))
    (suite / "timings.json").write_text(json.dumps(timings))


def weigh(label: str, command: Command, work: Path, code: int = 0) -> None:
    """Prints a command's time, and the most memory that one of its processes held."""
    meter: Command = ["/usr/bin/time", "-qf%M", "-o", work / "peak"]
    took = run([*meter, CLONEJUDGE, "--json", *command], code=code)
    peak = int((work / "peak").read_text()) * 1024 / 1e6
    print(f"| {label} | {took:.1f} s | {peak:.0f} MB |", flush=True)


def scale(work: Path, task: Path, submission: Path) -> None:
    print("\n| Suite | Time | Memory |\n|---|---|---|")
    for count in [15_000, 150_000]:
        grow(task, work / str(count), count)
        weigh(f"{count:,} cases", ["judge", work / str(count), submission], work)
    wrong: Command = ["judge", work / "150000", "--executable", "/bin/pwd"]
    weigh("150,000 cases, all failed", [*wrong, "--junit", work / "junit"], work, 1)
    for size in [1, 100]:
        loud = work / f"loud-{size}"
        (loud / "cases").mkdir(parents=True)
        (loud / "original").write_text(f"#!/bin/sh\nyes $1 | head -c {size}M\n")
        manifest = 'format = 1\nname = "loud"\n[source]\nbinary = "original"\n'
        (loud / "task.toml").write_text(manifest + '[sandbox]\noutput = "1GiB"\n')
        cases = [f'[[case]]\nname = "{n}"\nargs = ["{n}"]\n' for n in range(4)]
        (loud / "cases/all.toml").write_text("".join(cases))
        run([CLONEJUDGE, "gen", loud, "--no-search"])
        command: Command = ["judge", loud, "--executable", loud / "original"]
        weigh(f"4 cases that print {size} MiB each", command, work)


def main(work: Path) -> None:
    run(["cc", "-O2", ROOT / "benches/spawn.c", "-o", work / "spawn"])
    submission = work / "submission"
    shutil.copytree(ROOT / "programs/tally/src", submission)
    (submission / "compile.sh").write_text("cc -O1 tally.c -o executable\n")
    run(["cc", "-O1", submission / "tally.c", "-o", work / "rewrite"])
    columns = "Bare loop | pytest | xdist | Native | Its start | Docker | Its start"
    ratios = "pytest ÷ native | Native ÷ bare | Docker ÷ native"
    print(f"| Program | {columns} | {ratios} |\n{'|---' * 11}|")
    tally, hexyl = work / "tally", work / "hexyl"
    cases = record(tally, "tally", table_case)
    race(work, tally, cases, work / "rewrite", [submission])
    cases, built = record(hexyl, "hexyl", dump_case), hexyl / "build/executable"
    race(work, hexyl, cases, built, ["--executable", built])
    scale(work, tally, submission)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
