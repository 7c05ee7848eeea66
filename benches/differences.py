"""The measurements of benches/diff."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from driver import JAIL, clonejudge

HERE = Path(__file__).parent
TOOLS = ["seq", "tr", "wc", "cut"]
MOST_ARGUMENTS = 4
MOST_BYTES = 40


def paste(command: str, on_terminal: bool) -> tuple[int, bytes, bytes]:
    """Runs a command in bash. Bubblewrap keeps it from changing the host."""
    shell = ["bash", "-c", command]
    if on_terminal:
        shell = ["env", "TERM=xterm", "script", "-qc", shlex.join(shell), "/dev/null"]
    done = subprocess.run(
        [*JAIL.split(), "timeout", "10", *shell],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    return done.returncode, done.stdout, done.stderr


def reproduces(finding: Any) -> bool:
    """Whether the two commands differ in the same stream, and the original's stdout starts as it did in the sandbox."""
    original, rewrite = (
        paste(finding["commands"][side], "terminal" in finding["case"]["steps"][0])
        for side in ["original", "rewrite"]
    )
    expected = finding["case"]["steps"][0]["expect"]["stdout"]
    if isinstance(expected, str) and not original[1].startswith(expected.encode()):
        return False
    # A command that sends its stdout elsewhere shows its exit status on stderr.
    if 'echo "exit $?" >&2' in finding["commands"]["original"]:
        return bool(original[2].splitlines()[-1:] != rewrite[2].splitlines()[-1:])
    stream = 2 if finding["kind"] == "message" else 1
    return original[stream] != rewrite[stream]


def pairs() -> bool:
    others = [
        (tool, f"/usr/lib/cargo/bin/coreutils/{tool}", "rust-coreutils")
        for tool in TOOLS
    ]
    others += [(tool, "/usr/bin/busybox", "busybox") for tool in TOOLS]
    print(
        "| Original | Rewrite | Seconds | Inputs | Findings | In successful stdout | Reproduced | The first |"
    )
    is_met = True
    for tool, rewrite, name in [("jq", "/usr/bin/gojq", "gojq"), *others]:
        report = clonejudge("diff", f"/usr/bin/{tool}", rewrite, "--budget", "25s")
        found = report["differences"]
        answers = [finding for finding in found if finding["kind"] == "output"]
        lost = [finding for finding in found if not reproduces(finding)]
        first = " ".join(answers[0]["input"].split()) if answers else ""
        counts = [
            report["tried"]["inputs"],
            len(found),
            len(answers),
            len(found) - len(lost),
        ]
        print(
            f"| {tool} | {name} | {report['seconds']:.1f} | {' | '.join(map(str, counts))} | `{first}` |",
            flush=True,
        )
        for finding in lost:
            print("  does not reproduce:", finding["kind"], finding["commands"])
        is_met &= bool(answers) and not lost and report["seconds"] <= 30
    return is_met


def selves() -> bool:
    print("| Program | Inputs | Did not repeat | Findings |")
    is_met = True
    for name in ["date", "shuf", "stat", "mktemp", "gojq"]:
        report = clonejudge(
            "diff", f"/usr/bin/{name}", f"/usr/bin/{name}", "--budget", "60s"
        )
        tried, found = report["tried"], report["differences"]
        print(
            f"| {name} | {tried['inputs']} | {tried['unrepeated']} | {len(found)} |",
            flush=True,
        )
        is_met &= not found
    return is_met


def build(folder: Path, file: str, change: tuple[str, str] | None) -> Path:
    """Builds one of our programs alone in a folder, stripped, with no doc or sample beside it."""
    name = file.split("/")[0]
    shutil.copytree(
        HERE.parent / "programs" / name / "src",
        folder / name / "src",
        ignore=lambda *_: ["target"],
    )
    if change:
        text = (folder / file).read_text()
        assert text.count(change[0]) == 1, change
        (folder / file).write_text(text.replace(*change))
    program = folder / "bin" / name
    program.parent.mkdir()
    in_c = ["cc", "-O2", "-s", file]
    in_rust = [
        "rustc",
        "--edition=2021",
        "-O",
        "-Cstrip=symbols",
        f"{name}/src/src/main.rs",
    ]
    env = ["env", "CARGO_PKG_VERSION=1.0.0"]
    subprocess.run(
        [*env, *(in_c if file.endswith(".c") else in_rust), "-o", str(program)],
        cwd=folder,
        check=True,
    )
    return program


def length(content: Any) -> int:
    if isinstance(content, str):
        return len(content.encode())
    if "base64" in content:
        return len(content["base64"].rstrip("=")) * 3 // 4
    return length(content.get("file", content.get("link", "")))


def size(case: Any) -> tuple[int, int]:
    """The arguments of all steps, and the bytes of all standard inputs, files and variables' values."""
    contents = [
        *case["files"].values(),
        *case["env"].values(),
        *(step["stdin"] for step in case["steps"]),
    ]
    return sum(len(step["args"]) for step in case["steps"]), sum(map(length, contents))


def faults(chosen: str) -> bool:
    rows = [line.split("\t") for line in (HERE / "faults.tsv").read_text().splitlines()]
    small = []
    for _, file, text, fault in (row for row in rows if row[0] == chosen):
        with tempfile.TemporaryDirectory() as old, tempfile.TemporaryDirectory() as new:
            report = clonejudge(
                "diff",
                build(Path(old), file, None),
                build(Path(new), file, (text, fault)),
                "--fail-fast",
            )
        found = report["differences"][:1]
        sizes = [size(finding["case"]) for finding in found]
        small += [
            found
            for arguments, content in sizes
            if arguments <= MOST_ARGUMENTS and content <= MOST_BYTES
        ]
        shown = " ".join(found[0]["input"].split()) if found else "not found"
        print(
            f"{fault}\n  {report['seconds']:.1f} s, {report['tried']['inputs']} inputs, {sizes}: {shown}",
            flush=True,
        )
    print(f"{chosen}: {len(small)} of 10 found and small")
    return len(small) >= 9


def main() -> int:
    parts = {"pairs": pairs, "selves": selves}
    chosen = sys.argv[1:] or [*parts, "tuning", "unseen"]
    results = [parts[name]() if name in parts else faults(name) for name in chosen]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
