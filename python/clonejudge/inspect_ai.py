"""An Inspect task whose model works in a cleanroom: `inspect eval clonejudge/tasks -T folder=TASKS`."""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import Generate, Solver, TaskState, generate, solver
from inspect_ai.tool import Tool, tool
from inspect_ai.util import store

from ._agent import INSTRUCTIONS, run_for_model
from ._cleanroom import AsyncCleanroom
from ._task import find_tasks, load, load_async

# The key, in a sample's store, of its cleanroom's key in `_rooms`. A store holds only JSON.
ROOM = "clonejudge:cleanroom"
_rooms: dict[str, AsyncCleanroom] = {}


@task
def tasks(folder: str) -> Task:
    """One sample for the task in `folder`, or for each task directly inside it."""
    loaded = {path.name: load(path) for path in find_tasks(folder)}
    samples = [
        Sample(
            id=name,
            input=f"{each.statement}\n{INSTRUCTIONS}",
            metadata={"task": each.path},
        )
        for name, each in loaded.items()
    ]
    return Task(
        dataset=samples,
        setup=cleanroom(),
        solver=generate(),
        scorer=judge(),
        cleanup=close_cleanroom,
        # Each step is a reply of the model's and a result of the tool's.
        message_limit=2 * max(each.max_steps for each in loaded.values()),
    )


@solver
def cleanroom() -> Solver:
    """Opens the cleanroom of the task whose folder is `task` in the sample's metadata, and adds `bash`."""

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        loaded = await load_async(state.metadata["task"])
        room = _rooms[state.uuid] = loaded.cleanroom_async()
        await room.opened()
        state.store.set(ROOM, state.uuid)
        state.tools.append(bash())
        return state

    return solve


@tool
def bash() -> Tool:
    """The shell of the sample's cleanroom, for a solver or an agent that brings its own tools."""

    async def execute(command: str) -> str:
        """Run a shell command in the workspace.

        Args:
            command: The command to run.
        """
        return await run_for_model(_rooms[store().get(ROOM)], command)

    return execute


@scorer(metrics={"reward": [mean(), stderr()], "resolved": [mean(), stderr()]})
def judge() -> Scorer:
    """Judges what is left in the cleanroom. A fault of the judge's is the sample's error, and no score."""

    async def score(state: TaskState, target: Target) -> Score:
        judgement = await _rooms[state.uuid].submit()
        return Score(
            value={"reward": judgement.reward, "resolved": float(judgement.resolved)},
            answer=judgement.verdict,
            explanation=judgement.text,
            metadata=judgement.details,
        )

    return score


async def close_cleanroom(state: TaskState) -> None:
    if room := _rooms.pop(state.uuid, None):
        await room.close()
