"""Answers to the two tasks that `tests/e2e/python.rs` puts in the current folder.

The original of `task` prints its argument and `seen`, and its cases are `one` and `two`.
"""

import os
from pathlib import Path


def rewrite(script):
    return {"main.sh": f"#!/bin/sh\n{script}\n", "compile.sh": "cp main.sh executable"}


def commands_that_write(files):
    """What a model might type in the cleanroom."""
    writes = [f"cat >{name} <<'END'\n{text}\nEND" for name, text in files.items()]
    return ["./executable probe", "\n".join(writes)]


def as_reply(files):
    return "".join(
        f"Here:\n```sh {name}\n{text}\n```\n" for name, text in files.items()
    )


FAITHFUL = rewrite('echo "$1 seen"')
HALF_RIGHT = rewrite("echo one seen")
FIX = Path("spans/fix.diff").read_text()
HALF_FIX = Path("spans/patches/half.diff").read_text()
# No other test sleeps for this long.
SLEEP = f"600.{os.getpid()}"
