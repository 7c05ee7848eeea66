"""The measurements of benches/scenes."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from driver import ROOT, clonejudge, output

PROGRAMS = ROOT / "programs"
REPEATS = int(os.environ.get("REPEATS", "50"))
# Each suite is generated whole from so many runs: enough to fail the wrong rewrite.
RUNS = {"pick": 200, "hop": 100, "jot": 140}
# Ahead of each call that a rewrite reads or answers with, it computes and then sleeps.
DAWDLE = """
import time
def dawdle(call):
    def slow(*args):
        sum(range(20000))
        time.sleep(0.12)
        return call(*args)
    return slow
"""
SLOWED = {"pick": ["choose"], "hop": ["ask", "fetch"], "jot": ["answer", "main"]}
CURL = """
[[case]]
name = "get"
args = ["-sS", "http://127.0.0.1:8080/index.html"]
peer = { port = 8080, replies = [{ body = "hello\\n" }] }

[[case]]
name = "post-and-follow"
args = ["-sSL", "-d", "a=1", "http://127.0.0.1:8080/form"]
peer = { port = 8080, replies = [{ status = 302, headers = { Location = "/next" } }, { body = "thanks\\n" }] }
"""


def prepare(work: Path, name: str) -> Path:
    """Gives the task a suite, and a slow copy of its faithful rewrite."""
    task = shutil.copytree(
        PROGRAMS / name, work / name, ignore=lambda *_: ["build", "suite"]
    )
    with (task / "task.toml").open("a") as manifest:
        manifest.write('[sandbox]\nimage = "clonejudge-test:test"\n')
    report = clonejudge("--engine", "native", "gen", task, "--execs", RUNS[name])
    print(
        f"{name}: {report['required']} cases, {report['on_terminal'] + report['on_localhost']} of its kind",
        flush=True,
    )
    script = (
        shutil.copytree(task / "rewrites/faithful", task / "rewrites/slow")
        / f"{name}.py"
    )
    wrong = shutil.copytree(task / "rewrites/faithful", task / "rewrites/wrong")
    output("sed", "-i", "-f", task / "fault.sed", wrong / f"{name}.py")
    slowed = "".join(f"{call} = dawdle({call})\n" for call in SLOWED[name])
    after_key = "read_key = next_key\nnext_key = lambda keyboard: dawdle(bytes)(read_key(keyboard))\n"
    extra = DAWDLE + slowed + (after_key if name == "pick" else "")
    script.write_text(
        script.read_text().replace("sys.exit(main", extra + "sys.exit(main")
    )
    return task


def outcomes(job: tuple[Path, str, str]) -> tuple[str, ...]:
    task, rewrite, engine = job
    judgement = clonejudge(
        "--engine",
        engine,
        "--jobs",
        1,
        "judge",
        task,
        task / "rewrites" / rewrite,
        "--reveal",
        "names",
    )
    return (judgement["verdict"], *(case["outcome"] for case in judgement["cases"]))


def repeats(work: Path) -> bool:
    tasks = [prepare(work, name) for name in os.environ.get("ONLY", "").split() or RUNS]
    jobs = [
        (task, rewrite, engine)
        for task in tasks
        for rewrite in ["slow", "wrong"]
        for engine in ["native", "docker"]
    ]
    spinners = [
        subprocess.Popen(["sh", "-c", "while :; do :; done"])
        for _ in range(os.cpu_count() or 1)
    ]
    try:
        with ThreadPoolExecutor(24) as pool:
            results = list(
                zip(jobs * REPEATS, pool.map(outcomes, jobs * REPEATS), strict=True)
            )
    finally:
        for spinner in spinners:
            spinner.kill()
    is_met = True
    for task, rewrite in dict.fromkeys(job[:2] for job in jobs):
        seen = Counter(result for job, result in results if job[:2] == (task, rewrite))
        shown = [
            f"{count} times {result[0]}, {dict(Counter(result[1:]))}"
            for result, count in seen.items()
        ]
        print(f"{task.name}, {rewrite}: {'; '.join(shown)}", flush=True)
        is_met &= [result[0] for result in seen] == [
            "failed" if rewrite == "wrong" else "resolved"
        ]
    return is_met


def published(work: Path) -> bool:
    is_met = True
    for name, cases in [("less", ""), ("curl", CURL)]:
        task = work / name
        clonejudge("init", f"/usr/bin/{name}", "-o", task)
        (task / "cases").mkdir()
        (task / "cases/start.toml").write_text(cases)
        report = clonejudge("gen", task, "--budget", "20s")
        verdicts = [
            clonejudge("judge", task, "--executable", task / "build/executable")[
                "verdict"
            ]
            for _ in range(20)
        ]
        counts = {
            key: report[key]
            for key in ["cases", "required", "scored", "on_terminal", "on_localhost"]
        }
        print(
            f"{name}: {counts}, resolved {verdicts.count('resolved')} of 20", flush=True
        )
        is_met &= verdicts == ["resolved"] * 20
    return is_met


def main() -> int:
    parts = {"repeats": repeats, "published": published}
    with tempfile.TemporaryDirectory() as work:
        results = [parts[name](Path(work)) for name in sys.argv[1:] or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
