"""Times rewards. `benches/rewards` says what it measures."""

import asyncio
import os
import shutil
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import clonejudge
from driver import CLONEJUDGE, ROOT
from judging import JOBS, record, run, table_case

ROUNDS = 41
AT_ONCE = 8
HELLO = 'package main\nimport "fmt"\nfunc main() { fmt.Println("hello") }\n'

Files = dict[str, str]


def race(work: Path, folder: Path, cases: bytes, files: Files) -> None:
    """The two take turns, after a few rounds that fill the caches."""
    run(["cc", "-O2", ROOT / "benches/spawn.c", "-o", work / "spawn"])
    run(
        [
            "cc",
            "-O1",
            ROOT / "programs/tally/rewrites/in-c/main.c",
            "-o",
            work / "rewrite",
        ]
    )
    task = clonejudge.load(folder)
    bare, judged = [], []
    for _ in range(3 + ROUNDS):
        bare.append(run([work / "spawn", JOBS, work / "rewrite"], cases))
        started = time.perf_counter()
        assert task.judge(files).resolved
        judged.append(time.perf_counter() - started)
    loop, call = (statistics.median(times[3:]) for times in (bare, judged))
    print("| Bare loop | `task.judge` | Ratio |\n|---|---|---|")
    print(
        f"| {1000 * loop:.1f} ms | {1000 * call:.1f} ms | {call / loop:.2f} |\n",
        flush=True,
    )
    task.session.close()


def holdings(pid: int) -> str:
    """A process's memory, descriptors, threads and children."""
    process = Path(f"/proc/{pid}")
    status = dict(
        line.split(":", 1) for line in (process / "status").read_text().splitlines()
    )
    megabytes = int(status["VmRSS"].split()[0]) * 1024 / 1e6
    lists = process.glob("task/*/children")
    children = sum(len(each.read_text().split()) for each in lists)
    descriptors = len(os.listdir(process / "fd"))
    return f"{megabytes:.1f} | {descriptors} | {status['Threads'].strip()} | {children}"


async def soak(folder: Path, files: Files) -> None:
    """Most submissions are right and cached. One in ten is wrong, and one in fifty is new."""
    task = clonejudge.load(folder, clonejudge.Session(workers=AT_ONCE))
    wrong = files | {"main.c": files["main.c"].replace("'n') ==", "'x') ==")}
    verdicts: Counter[str] = Counter()

    async def judge_in_turn(numbers: range) -> None:
        for number in numbers:
            chosen = wrong if number % 10 == 1 else files
            new = {"note": str(number)} if number % 50 == 0 else {}
            verdicts[(await task.judge_async(chosen | new)).verdict] += 1

    heads = "MB | Descriptors | Threads | Children"
    print(f"| Judgings | clonejudge: {heads} | Python: {heads} |\n{'|---' * 9}|")
    for end in range(400, 2001, 400):
        turns = (range(end - 400 + first, end, AT_ONCE) for first in range(AT_ONCE))
        await asyncio.gather(*map(judge_in_turn, turns))
        task.release()
        print(
            f"| {end} | {holdings(task.session.pid)} | {holdings(os.getpid())} |",
            flush=True,
        )
    assert verdicts == {"resolved": 1800, "failed": 200}, verdicts


def beside(work: Path, other: Path) -> None:
    """Each program makes its own task, in its own cache. The second time of each command is the one that counts."""
    hello = work / "hello"
    hello.mkdir()
    (hello / "main.go").write_text(HELLO)
    (hello / "compile.sh").write_text("go build -o executable main.go\n")
    print(
        "\n| Program | Go, first | Go, second | `verify`, first | `verify`, second |\n|---|---|---|---|---|"
    )
    for name, program in ("other", other), ("this", CLONEJUDGE):
        task = work / name
        skipped = shutil.ignore_patterns("build", "suite")
        shutil.copytree(ROOT / "programs/tally", task, ignore=skipped)
        os.environ["CLONEJUDGE_CACHE"] = f"{task}-cache"
        run([program, "gen", task, "--execs", "12000"])
        build = [program, "judge", task, hello, "--no-cache", "--fail-fast"]
        times = [run([*map(str, build)], code=1) for _ in range(2)]
        times += [run([program, "verify", task]) for _ in range(2)]
        print(
            f"| {name} | {' | '.join(f'{took:.1f} s' for took in times)} |", flush=True
        )


def main(work: Path, others: list[str]) -> None:
    folder = work / "tally"
    cases = record(folder, "tally", table_case, 100)
    source = (ROOT / "programs/tally/rewrites/in-c").iterdir()
    files = {path.name: path.read_text() for path in source}
    race(work, folder, cases, files)
    asyncio.run(soak(folder, files))
    for other in others:
        beside(work, Path(other))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
