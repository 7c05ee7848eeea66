"""A reward function for TRL's trainers, for a model that answers with its files or its patch in one reply."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ._submission import StrPath, Submission, as_bytes
from ._task import Task, judge_all, load

FILES_INSTRUCTIONS = """\
Answer with each file in a fenced block whose first line ends with the file's path, such as:

```sh compile.sh
cc main.c -o executable
```
"""
PATCH_INSTRUCTIONS = (
    "Answer with a patch that `git apply` accepts, in a block fenced as ```diff.\n"
)

Completion = str | Sequence[Mapping[str, Any]]
FENCE = re.compile(r"(`{3,})([^`]*)")


class Reward:
    """Gives each completion its reward.

    The task is the one in `folder`, or else the one whose folder is in the data set's column `task`.
    """

    # TRL logs a reward under its function's name.
    __name__ = "clonejudge"

    def __init__(self, folder: StrPath | None = None) -> None:
        self._task = None if folder is None else load(folder)
        self._by_folder: dict[str, Task] = {}

    def __call__(
        self, completions: Sequence[Completion], **columns: Any
    ) -> list[float]:
        if self._task:
            tasks = [self._task] * len(completions)
        elif "task" in columns:
            tasks = [self._load(folder) for folder in columns["task"]]
        else:
            raise TypeError(
                "give Reward a task's folder, or the data set a column `task`"
            )
        pairs = (
            (task, submission_in(completion, task))
            for task, completion in zip(tasks, completions, strict=True)
        )
        return [judgement.reward for judgement in judge_all(pairs, {})]

    def _load(self, folder: str) -> Task:
        if folder not in self._by_folder:
            self._by_folder[folder] = load(folder)
        return self._by_folder[folder]


def submission_in(completion: Completion, task: Task) -> Submission:
    """Reads a reply. Of two blocks for one file, or of two patches, the later counts."""
    blocks = list(_blocks_in(_text_of(completion)))
    if task.takes_patches:
        patches = [body for words, body in blocks if words[:1] in (["diff"], ["patch"])]
        return as_bytes(patches[-1] if patches else "")
    # A block with one word has a language, unless that word can only be a path.
    return {
        words[-1]: body
        for words, body in blocks
        if len(words) > 1 or (words and re.search(r"[./]", words[0]))
    }


def _text_of(completion: Completion) -> str:
    if isinstance(completion, str):
        return completion
    replies = [message for message in completion if message["role"] == "assistant"]
    content = (replies[-1].get("content") if replies else None) or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


def _blocks_in(text: str) -> Iterator[tuple[list[str], str]]:
    """Gives the words after each opening fence, with the block's content. A block that never ends is left out."""
    lines = iter(text.split("\n"))
    for first in lines:
        if not (opening := FENCE.fullmatch(first)):
            continue
        body = ""
        for line in lines:
            if line.startswith(opening[1]) and not line.rstrip().strip("`"):
                yield opening[2].split(), body
                break
            body += line + "\n"
