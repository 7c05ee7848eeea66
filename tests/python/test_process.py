import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clonejudge
import pytest
from solutions import FAITHFUL, HALF_RIGHT, SLEEP

HANGS = {"compile.sh": f"sleep {SLEEP}"}
# The forked child outlives the caller, and must not keep the process alive.
CALLER = f"""
import clonejudge, os, sys
task = clonejudge.load("task")
room = task.cleanroom()
print(task.session.pid, flush=True)
if os.fork() == 0:
    os.setsid()
    sys.stdin.read()
    os._exit(0)
task.judge({HANGS!r})
"""


def has_ended(pid):
    try:
        return "zombie" in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return True


def test_a_killed_caller_leaves_nothing_behind(eventually, is_running):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-c", CALLER], start_new_session=True, **pipes
    ) as caller:
        server = int(caller.stdout.readline())
        eventually(lambda: is_running(SLEEP))
        os.killpg(caller.pid, signal.SIGKILL)
        eventually(lambda: has_ended(server))
        assert not is_running(SLEEP)
        assert os.listdir(os.environ["TMPDIR"]) == []


def test_cancelling_stops_one_judging_and_no_other(task, eventually, is_running):
    async def cancel_one():
        hanging = asyncio.ensure_future(task.judge_async(HANGS))
        await asyncio.to_thread(eventually, lambda: is_running(SLEEP))
        assert (await task.judge_async(FAITHFUL)).resolved
        hanging.cancel()
        await asyncio.to_thread(eventually, lambda: not is_running(SLEEP))
        assert (await task.judge_async(FAITHFUL)).resolved

    asyncio.run(cancel_one())


@pytest.mark.parametrize("blow", [signal.SIGTERM, signal.SIGKILL])
def test_the_end_of_the_process_raises_and_the_next_call_starts_another(
    task, eventually, is_running, blow
):
    first = task.session.pid
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(task.judge, HANGS)
        eventually(lambda: is_running(SLEEP))
        os.kill(first, blow)
        with pytest.raises(clonejudge.InfrastructureError):
            waiting.result()
    eventually(lambda: task.session.pid != first and not is_running(SLEEP))
    assert task.judge(FAITHFUL).resolved
    task.session.close()
    # A later process sweeps up a killed one's folders, once they are a few seconds old.
    for folder in Path(os.environ["TMPDIR"]).iterdir():
        assert blow == signal.SIGKILL
        subprocess.run(["rm", "-rf", folder], check=True)


def reward_and_process(task, files):
    with task.session as session:
        return task.judge(files).reward, session.pid


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_task_works_in_other_processes(task, method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        answers = pool.starmap(
            reward_and_process, [(task, FAITHFUL), (task, HALF_RIGHT)]
        )
    assert [reward for reward, _ in answers] == [1, 0.5]
    assert task.session.pid not in [pid for _, pid in answers]
    assert task.judge(FAITHFUL).resolved
