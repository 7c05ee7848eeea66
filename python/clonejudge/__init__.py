"""Judges rewrites and patches, and opens cleanrooms, through one long-lived clonejudge process.

import clonejudge

task = clonejudge.load("tasks/tally")
print(task.judge("my-rewrite").reward)
"""

from ._cleanroom import AsyncCleanroom, Cleanroom, Output
from ._errors import Error, InfrastructureError, InputError
from ._judgement import Judgement, Options, Verdict
from ._session import Session
from ._submission import Executable, Submission
from ._task import Task, find_tasks, load, load_async

__all__ = [
    "AsyncCleanroom",
    "Cleanroom",
    "Error",
    "Executable",
    "InfrastructureError",
    "InputError",
    "Judgement",
    "Options",
    "Output",
    "Session",
    "Submission",
    "Task",
    "Verdict",
    "find_tasks",
    "load",
    "load_async",
]
