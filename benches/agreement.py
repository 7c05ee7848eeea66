"""The measurements of benches/peer. It runs in the Python that has ProgramBench."""

import importlib.resources
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

from driver import CLONEJUDGE, clonejudge, output

PEER = Path(sys.executable).with_name("programbench")
DATA = Path(str(importlib.resources.files("programbench"))) / "data"
BASE = "clonejudge-test:pytest"
CALCULATOR = "testorg__calculator.abc1234"
CPUS = os.cpu_count() or 1


def pack(folder: Path, archive: Path) -> None:
    archive.parent.mkdir(parents=True)
    output("tar", "-C", folder, "-czf", archive, ".")


def statuses(run_folder: Path, task: str) -> dict[str, str]:
    record = json.loads((run_folder / task / f"{task}.eval.json").read_text())
    return {test["name"]: test["status"] for test in record["test_results"]}


def compare(task: str, submission: Path) -> dict[str, str]:
    """Returns the statuses that both harnesses give."""
    attempt, seconds = submission.with_suffix(".run"), []
    pack(submission, attempt / task / "submission.tar.gz")
    theirs, mine = (attempt.parent / side for side in ["theirs", "ours"])
    for command in [
        [PEER, "eval", attempt, "--docker-cpus", CPUS, "-o", theirs],
        [CLONEJUDGE, "eval", attempt, "--tasks", DATA / "tasks" / task, "-o", mine],
    ]:
        started = time.monotonic()
        output(*command)
        seconds.append(time.monotonic() - started)
    folders = [side / attempt.name for side in [theirs, mine]]
    expected, found = (statuses(folder, task) for folder in folders)
    assert expected == found and expected, set(expected.items()) ^ set(found.items())
    tables = [output(PEER, "info", folder).splitlines() for folder in folders]
    averages = [[row.split() for row in rows if "Average" in row] for rows in tables]
    assert averages[0] == averages[1] != [], tables
    imported, judged = (
        clonejudge("report", folder, "--tasks", DATA / "tasks" / task)["runs"][0]
        for folder in folders
    )
    rates = [run["mean_pass_rate"] for run in (imported, judged)]
    assert rates[0] == rates[1], (imported["tasks"], judged["tasks"])
    passed = list(found.values()).count("passed")
    times = " | ".join(f"{took:.1f} s" for took in seconds)
    print(f"| {submission.name} | {len(found)} | {passed} | {times} |", flush=True)
    return found


def calculator(work: Path) -> None:
    branch = next((DATA / "tasks" / CALCULATOR / "tests").iterdir())
    pack(branch, work / "blobs" / CALCULATOR / "tests" / f"{branch.name}.tar.gz")
    image = f"clonejudge-test/{CALCULATOR.replace('__', '_1776_')}:task_cleanroom_v6"
    output("docker", "tag", BASE, image)
    try:
        for name in ["correct", "incorrect"]:
            archive = DATA / "test_runs" / name / CALCULATOR / "submission.zip"
            shutil.unpack_archive(archive, work / f"calculator-{name}")
            compare(CALCULATOR, work / f"calculator-{name}")
    finally:
        output("docker", "rmi", image)


def hexyl(work: Path) -> None:
    task = Path(os.environ.get("TASK", work / "hexyl"))
    if not task.exists():
        task.mkdir()
        shutil.copy(Path(__file__).parent.parent / "programs/hexyl/task.toml", task)
        clonejudge("gen", task, "--budget", "60s")
    export = clonejudge("export", task, "--to", "programbench", "-o", work / "blobs")
    arguments = ["--build-arg", f"BASE={BASE}", "--build-arg", "COMPILERS="]
    output(
        "docker", "build", *arguments, "-t", export["image"], f"{export['path']}/image"
    )
    installed = shutil.copytree(export["path"], DATA / "tasks" / export["id"])
    rewrites = {
        # No hash stops the original once it has one more byte.
        "hexyl-itself": (task / "build/executable").read_bytes() + b"\0",
        "hexyl-from-debian": Path("/usr/bin/hexyl").read_bytes(),
    }
    try:
        for name, content in rewrites.items():
            (work / name).mkdir()
            (work / name / "program").write_bytes(content)
            script = "#!/bin/sh\ninstall program executable\n"
            (work / name / "compile.sh").write_text(script)
            found = compare(export["id"], work / name)
            direct = clonejudge("judge", task, "--executable", work / name / "program")
            passes = {case["id"]: case["outcome"] == "pass" for case in direct["cases"]}
            summary = found.pop("tests.test_cases.test_every_case_passed", None)
            assert summary is None or (summary == "passed") == all(passes.values())
            for test, status in found.items():
                assert passes[test[-13:-1]] == (status == "passed"), test
            print(f"`judge` agrees, in {direct['seconds']:.1f} s", flush=True)
    finally:
        shutil.rmtree(installed)
        output("docker", "rmi", export["image"])


def main() -> None:
    with tempfile.TemporaryDirectory() as work:
        os.environ["PROGRAMBENCH_BLOB_DIR"] = f"{work}/blobs"
        os.environ["PROGRAMBENCH_DOCKER_ORG"] = "clonejudge-test"
        print("| Submission | Tests | Passed | ProgramBench | `eval` |")
        calculator(Path(work))
        hexyl(Path(work))


if __name__ == "__main__":
    main()
