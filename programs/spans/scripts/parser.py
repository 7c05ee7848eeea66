"""Reads what `unittest --verbose` prints. The arguments are its two logs, and the file to write."""

import json
import re
import sys
from pathlib import Path

STATUSES = {"ok": "PASSED", "skipped": "SKIPPED", "expected": "XFAIL"}

log = Path(sys.argv[2]).read_text()
tests = [
    {"name": name, "status": STATUSES.get(word, "FAILED")}
    for name, word in re.findall(r"^(\w+) \(.*\) \.\.\. (\w+)", log, re.MULTILINE)
]
Path(sys.argv[3]).write_text(json.dumps({"tests": tests}))
