import asyncio
import gc
import os
from pathlib import Path

import clonejudge
import pytest
from solutions import FAITHFUL, FIX, HALF_RIGHT, SLEEP


def test_a_solver_runs_the_original_writes_a_rewrite_and_submits_it(task):
    with task.cleanroom() as room:
        assert room.run(["./executable", "it"]).stdout == b"it seen\n"
        done = room.run("cat; echo $X >&2; exit 3", stdin=b"\xff", env={"X": "x"})
        assert (done.exit, done.stdout, done.stderr) == (3, b"\xff", b"x\n")
        for name, text in FAITHFUL.items():
            room.write(name, text)
        room.write("deep/er/note", "kept")
        assert room.read("deep/er/note") == b"kept"
        assert room.run("./main.sh x").text == "x seen\n"
        assert [room.submit().reward, room.submit().reward] == [1, 1]
        with pytest.raises(clonejudge.InputError, match="was collected"):
            room.run("true")
    with pytest.raises(clonejudge.InputError, match="is closed"):
        room.run("true")


def test_neither_the_original_nor_a_file_of_the_host_s_can_be_read(task):
    secret = Path("task/suite/cases.jsonl").resolve()
    with task.cleanroom() as room:
        assert room.run(["ln", "-s", str(secret), "link"]).exit == 0
        for path in "/program/executable", "link", str(secret):
            with pytest.raises(clonejudge.InputError):
                room.read(path)


def test_a_command_s_limits_are_in_its_output(task):
    with task.cleanroom() as room:
        assert room.run("sleep 600", timeout=0.1).exit == 124
        assert room.run(["absent"]).exit == 127
        loud = room.run("head -c 17M /dev/zero")
        assert (len(loud.stdout), loud.is_cut) == (16 << 20, True)


def test_cleanrooms_of_both_kinds_work_at_once(task, patch_task):
    async def rewrite(files):
        async with task.cleanroom_async() as room:
            for name, text in files.items():
                await room.write(name, text)
            return await room.submit()

    async def fix():
        async with patch_task.cleanroom_async() as room:
            assert (await room.run("git apply", stdin=FIX)).exit == 0
            return await room.submit()

    async def all_three():
        return await asyncio.gather(rewrite(FAITHFUL), rewrite(HALF_RIGHT), fix())

    assert [judgement.reward for judgement in asyncio.run(all_three())] == [1, 0.5, 1]


def test_closing_ends_a_command_and_so_does_dropping(task, eventually, is_running):
    async def close_midway():
        async with task.cleanroom_async() as room:
            running = asyncio.ensure_future(room.run(["sleep", SLEEP]))
            await asyncio.to_thread(eventually, lambda: is_running(SLEEP))
        with pytest.raises(clonejudge.Error):
            await running

    before = set(os.listdir(os.environ["TMPDIR"]))
    asyncio.run(close_midway())
    assert not is_running(SLEEP)
    assert set(os.listdir(os.environ["TMPDIR"])) <= before

    room = task.cleanroom()
    room.run(f"sleep {SLEEP} >/dev/null 2>&1 &")
    eventually(lambda: is_running(SLEEP))
    del room
    gc.collect()
    eventually(lambda: not is_running(SLEEP))
