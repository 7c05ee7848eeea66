import asyncio
import os
import shutil
from pathlib import Path

import clonejudge
import pytest
from clonejudge.trl import Reward
from solutions import FAITHFUL, FIX, HALF_FIX, HALF_RIGHT, as_reply, rewrite


def write(folder, files):
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def test_every_form_of_a_rewrite_gets_the_same_score(task, tmp_path):
    (tmp_path / "work").mkdir()
    folder = write(tmp_path / "work", HALF_RIGHT)
    tar = Path(shutil.make_archive(tmp_path / "a", "gztar", folder))
    zipped = Path(shutil.make_archive(tmp_path / "a", "zip", folder))
    forms = [
        HALF_RIGHT,
        folder,
        os.path.relpath(folder),
        tar,
        tar.read_bytes(),
        zipped.read_bytes(),
    ]
    scores = [(j.verdict, j.reward, j.official) for j in task.judge_many(forms)]
    assert scores == [("failed", 0.5, True)] * len(forms)
    ready = task.judge(clonejudge.Executable(folder / "main.sh"))
    assert (ready.reward, ready.official) == (0.5, False)


def test_nothing_is_revealed_unless_asked_for(task):
    hidden = task.judge(HALF_RIGHT)
    assert "two" not in str(hidden) + str(
        hidden.details["cases"] + hidden.details["failures"]
    )
    assert "-two seen" in task.judge(HALF_RIGHT, reveal="diffs").text
    assert task.judge(HALF_RIGHT, filter="one", ignore=["files"]).resolved


def test_whatever_a_model_writes_gets_a_verdict(task):
    hostile = [
        ({}, "build_failed"),
        ({"../up": "", **FAITHFUL}, "corrupt"),
        ({"a": "", "a/b": "", **FAITHFUL}, "corrupt"),
        ({"n" * 5000: "", **FAITHFUL}, "corrupt"),
        ({"half \ud83d": "\ud83d", **FAITHFUL}, "resolved"),
        (b"no archive", "corrupt"),
        (rewrite("kill -9 -1; kill -9 1"), "failed"),
    ]
    judgements = task.judge_many(submission for submission, _ in hostile)
    assert [j.verdict for j in judgements] == [verdict for _, verdict in hostile]
    assert all(j.reward == j.resolved for j in judgements)
    for name in "", ".", "/", "/etc/x":
        assert task.judge({name: "x", **FAITHFUL}).verdict == "corrupt"


def test_warm_sandboxes_never_mix_submissions_up(task):
    async def judge_all():
        mixed = [FAITHFUL, HALF_RIGHT, rewrite("echo no")] * 12
        return await asyncio.gather(*map(task.judge_async, mixed))

    assert [j.reward for j in asyncio.run(judge_all())] == [1, 0.5, 0] * 12


def test_a_warm_sandbox_is_not_used_once_its_build_is_deleted(task):
    for _ in range(2):
        assert [task.judge(FAITHFUL).reward for _ in range(3)] == [1, 1, 1]
        shutil.rmtree(Path(os.environ["CLONEJUDGE_CACHE"], "rewrites"))


def test_patches_are_judged_and_one_that_breaks_an_old_test_earns_nothing(patch_task):
    with patch_task.cleanroom() as room:
        room.run("git apply", stdin=FIX)
        room.run("sed -i 's/return merged/return merged or None/' spans.py")
        breaking = room.collect().read_bytes()
    forms = [FIX.encode(), "spans/fix.diff", HALF_FIX.encode(), b"prose", breaking]
    judgements = patch_task.judge_many(forms)
    assert [j.reward for j in judgements] == [1, 1, 0.5, 0, 0]
    assert judgements[-1].passed == judgements[-1].total


@pytest.mark.parametrize(
    ("submission", "options", "words"),
    [
        ("absent", {}, "absent"),
        (FIX, {}, "text.encode"),
        (FAITHFUL, {"revael": "diffs"}, "unknown field `revael`"),
        (FAITHFUL, {"deadline": -1}, "more than 0"),
        (FAITHFUL, {"deadline": float("nan")}, "cannot be sent"),
        ("half \udc80", {}, "cannot be sent"),
        ("bell \a", {}, r"bell \\x07"),
    ],
)
def test_the_caller_s_mistake_raises(task, submission, options, words):
    with pytest.raises(clonejudge.InputError, match=words):
        task.judge(submission, **options)
    assert task.judge(FAITHFUL).resolved


def test_a_patch_task_refuses_what_is_for_rewrites(patch_task):
    with pytest.raises(clonejudge.InputError, match="takes a patch"):
        patch_task.judge(FAITHFUL)
    with pytest.raises(clonejudge.InputError, match="no option but"):
        patch_task.judge(FIX.encode(), fail_fast=True)


def test_a_stale_task_raises_once_it_is_loaded_again(session, tmp_path):
    copy = shutil.copytree("task", tmp_path / "task")
    task = clonejudge.load(copy, session)
    (copy / "cases/more.toml").write_text('[[case]]\nname = "three"\nargs = ["3"]\n')
    task.release()
    with pytest.raises(clonejudge.InputError) as raised:
        task.judge(FAITHFUL)
    assert raised.value.cause == "stale"


def test_the_reward_function_reads_files_and_patches_from_replies():
    chat = [{"role": "assistant", "content": as_reply(HALF_RIGHT) + as_reply(FAITHFUL)}]
    completions = [
        chat,
        as_reply(HALF_RIGHT),
        "```sh compile.sh\ncut off",
        f"```diff\n{FIX}```",
        "spans/fix.diff",
    ]
    folders = ["task"] * 3 + ["spans"] * 2
    assert Reward()(prompts=[""] * 5, completions=completions, task=folders) == [
        1,
        0.5,
        0,
        1,
        0,
    ]
    clonejudge.load("task").session.close()


def test_the_fixture_fails_a_test_with_the_difference(pytester, request):
    task = request.config.invocation_params.dir / "task"
    pytester.makepyfile(f"""
        def test_right(assert_resolved): assert_resolved({str(task)!r}, {FAITHFUL!r})
        def test_wrong(assert_resolved): assert_resolved({str(task)!r}, {HALF_RIGHT!r})
    """)
    result = pytester.runpytest_subprocess("-p", "clonejudge.pytest_plugin")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*-two seen"])
