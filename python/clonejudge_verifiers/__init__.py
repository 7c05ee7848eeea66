"""A task set of verifiers whose model works in a cleanroom.

    vf-eval clonejudge-verifiers --env.taskset.folder TASKS

verifiers finds a task set by the name of a top-level package, so this is not part of `clonejudge`.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import clonejudge
import verifiers.v1 as vf
from clonejudge._agent import INSTRUCTIONS, run_for_model
from openai import APIStatusError, AsyncOpenAI
from verifiers.v1.harnesses.utils.compaction import is_context_overflow

__all__ = ["CleanroomEnv", "CleanroomHarness", "CleanroomTaskset"]

BASH: Any = {
    "type": "function",
    "function": {
        "name": "bash",
        "description": "Run a shell command in the workspace.",
        "parameters": {
            "type": "object",
            "properties": {"command": {"type": "string"}},
            "required": ["command"],
        },
    },
}

# The cleanroom of each rollout, by its trace's id. The harness opens it, and the task judges it.
_rooms: dict[str, clonejudge.AsyncCleanroom] = {}


class CleanroomData(vf.TaskData):
    folder: str


class CleanroomTask(vf.Task[CleanroomData]):
    async def setup(self, trace: vf.Trace[Any], runtime: vf.Runtime) -> None:
        # Any other harness would run the model's commands outside the cleanroom, and perhaps on the host.
        if not isinstance(trace.agent.config.harness, CleanroomHarnessConfig):
            raise TypeError(
                "this task set works with its own harness alone; "
                "for another, use `clonejudge export --to harbor`"
            )
        loaded = await clonejudge.load_async(self.data.folder)
        room = _rooms[trace.id] = loaded.cleanroom_async()
        await room.opened()

    @vf.reward
    async def judged(self, trace: vf.Trace[Any]) -> float:
        """A fault of the judge's is the rollout's error, and no reward."""
        judgement = await _rooms[trace.id].submit()
        trace.record_metric("resolved", float(judgement.resolved))
        if judgement.gap is not None:
            trace.record_metric("gap", judgement.gap)
        trace.info["verdict"] = judgement.verdict
        return judgement.reward


class CleanroomTasksetConfig(vf.TasksetConfig):
    folder: Path = Path("tasks")
    """A task's folder, or a folder of tasks."""


class CleanroomTaskset(vf.Taskset[CleanroomTask, CleanroomTasksetConfig]):
    def load(self) -> Iterator[CleanroomTask]:
        for folder in clonejudge.find_tasks(self.config.folder):
            statement = clonejudge.load(folder).statement
            prompt = f"{statement}\n{INSTRUCTIONS}"
            fields = {"name": folder.name, "prompt": prompt, "folder": str(folder)}
            data = CleanroomData.model_validate(fields)
            yield CleanroomTask(data, self.config.task)


class CleanroomHarnessConfig(vf.HarnessConfig):
    pass


class CleanroomHarness(vf.Harness[CleanroomHarnessConfig]):
    """Talks to the model from this process, and runs its commands in the cleanroom."""

    APPENDS_SYSTEM_PROMPT = True
    # Nothing of the model's runs in verifiers' own runtime.
    EXECUTES_CODE = False
    NEEDS_CONTAINER = False

    async def launch(
        self,
        ctx: vf.ModelContext,
        trace: vf.Trace[Any],
        runtime: vf.Runtime,
        endpoint: str,
        secret: str,
        mcp_urls: dict[str, str],
        data: vf.TaskData,
    ) -> vf.ProgramResult:
        system, prompt = self.resolve_text_prompt(data)
        messages: list[Any] = [{"role": "system", "content": system}] if system else []
        messages.append({"role": "user", "content": prompt})
        async with AsyncOpenAI(
            base_url=endpoint, api_key=secret, timeout=None
        ) as client:
            try:
                await _converse(client, ctx.model, messages, _rooms[trace.id])
            except APIStatusError as error:
                # A model that has filled its context is judged on what it has done.
                if not is_context_overflow(error):
                    raise
        return vf.ProgramResult(exit_code=0, stdout="", stderr="")

    async def cleanup(self, trace: vf.Trace[Any], runtime: vf.Runtime) -> None:
        if room := _rooms.pop(trace.id, None):
            await room.close()


class CleanroomEnvConfig(vf.EnvConfig):
    agent: vf.AgentConfig = vf.AgentConfig(runtime=vf.SubprocessConfig())
    """The runtime is idle, so by default none is rented."""


class CleanroomEnv(vf.Env[CleanroomEnvConfig]):
    async def run(self, task: vf.Task[Any], agents: vf.Agents) -> None:
        await agents.agent.run(task)


async def _converse(
    client: AsyncOpenAI,
    model: str,
    messages: list[Any],
    room: clonejudge.AsyncCleanroom,
) -> None:
    for _ in range(room.task.max_steps):
        completion = await client.chat.completions.create(
            model=model, messages=messages, tools=[BASH]
        )
        reply = completion.choices[0].message.model_dump(exclude_none=True)
        messages.append(reply)
        if not reply.get("tool_calls"):
            return
        for call in reply["tool_calls"]:
            result = await _answer(call, room)
            messages.append(
                {"role": "tool", "tool_call_id": call["id"], "content": result}
            )


async def _answer(call: dict[str, Any], room: clonejudge.AsyncCleanroom) -> str:
    """A malformed call is the model's mistake, which must not turn its rollout into an error."""
    try:
        command = json.loads(call["function"]["arguments"])["command"]
    except (ValueError, KeyError, TypeError, RecursionError):
        command = None
    if not isinstance(command, str) or call["function"].get("name") != "bash":
        return 'The only tool is `bash`, and its arguments are {"command": "..."}.'
    return await run_for_model(room, command)
