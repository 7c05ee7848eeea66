"""The measurements of benches/conditions."""

import subprocess
import sys
from collections import Counter
from typing import Any

from driver import JAIL, clonejudge, output

TOOLS = ["cp", "install", "head", "tac", "sort", "split"]
REWRITES = {
    "rust-coreutils": "/usr/lib/cargo/bin/coreutils/{}",
    "BusyBox": "/usr/bin/busybox",
}
CONDITIONS = [
    *["file modes", "file times", "hard links", "file names", "many files"],
    *["redirection", "streaming", "write errors", "signals"],
    *["long lines", "large inputs"],
]
# A difference in metadata may need no condition to be set up.
BY_SUMMARY = {
    "files differ in modes": "file modes",
    "files differ in times": "file times",
    "files differ in hard links": "hard links",
}
LEAST_KINDS = 4


def conditions_of(finding: Any) -> set[str]:
    """What a finding needs. One that is only about the wording of a message counts for nothing."""
    if finding["kind"] in ("message", "help"):
        return set()
    needed = {name for name in finding["features"] if name in CONDITIONS}
    summary = finding["summary"]
    return needed | ({BY_SUMMARY[summary]} if summary in BY_SUMMARY else set())


def paste(command: str) -> bytes:
    """Runs a command in bash with no privilege, and gives both of its streams in their order."""
    jail = [*JAIL.split(), "--cap-drop", "ALL", "timeout", "20", "bash"]
    done = subprocess.run(
        jail,
        input=command.encode(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    return done.stdout


def reproduces(finding: Any) -> bool:
    """Whether the original does the same twice outside clonejudge, and the rewrite something else."""
    commands = finding["commands"]
    original = paste(commands["original"])
    return paste(commands["original"]) == original != paste(commands["rewrite"])


def pairs() -> bool:
    print("| Original | Rewrite | Findings under conditions | Reproduced | Of which |")
    kinds: set[str] = set()
    for name, path in REWRITES.items():
        for tool in TOOLS:
            if name == "BusyBox" and tool not in output(path, "--list").split():
                continue
            programs = f"/usr/bin/{tool}", path.format(tool)
            report = clonejudge("diff", *programs, "--budget", "40s")
            found = [one for one in report["differences"] if conditions_of(one)]
            real = [one for one in found if reproduces(one)]
            counts = Counter(kind for one in real for kind in conditions_of(one))
            kinds |= counts.keys()
            listed = ", ".join(f"{kind} {counts[kind]}" for kind in sorted(counts))
            print(f"| {tool} | {name} | {len(found)} | {len(real)} | {listed} |")
            for one in found:
                state = "" if one in real else "NOT REPRODUCED: "
                shown = " ".join(one["input"].split())[:200]
                print(f"  {state}{one['summary']}: {shown}", file=sys.stderr)
            sys.stdout.flush()
    return len(kinds) >= LEAST_KINDS


def selves() -> bool:
    print("| Program | Inputs | Findings |")
    is_met = True
    for tool in TOOLS:
        program = f"/usr/bin/{tool}"
        report = clonejudge("diff", program, program, "--budget", "60s")
        found = report["differences"]
        print(f"| {tool} | {report['tried']['inputs']} | {len(found)} |", flush=True)
        is_met &= not found
    return is_met


def main() -> int:
    parts = {"pairs": pairs, "selves": selves}
    results = [parts[name]() for name in sys.argv[1:] or parts]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
