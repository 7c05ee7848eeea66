"""Runs both tasks through Inspect, with a scripted model."""

from clonejudge.inspect_ai import tasks
from inspect_ai import eval as evaluate
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from solutions import FAITHFUL, FIX, HALF_RIGHT, commands_that_write


def sample_after(folder, commands, **limits):
    calls = [
        ModelOutput.for_tool_call("mock", "bash", {"command": text})
        for text in commands
    ]
    outputs = [*calls, ModelOutput.from_content("mock", "Done.")]
    for output in outputs:
        # Without a count, Inspect would fetch a tokenizer.
        output.usage = ModelUsage(input_tokens=1, output_tokens=1, total_tokens=2)
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = evaluate(
        tasks(folder), model=model, display="none", log_dir="logs", **limits
    )
    assert log.status == "success", log.error
    return log.samples[0]


faithful = sample_after("task", ["\0", *commands_that_write(FAITHFUL)])
assert faithful.scores["judge"].value == {"reward": 1, "resolved": 1}
told = [message.text for message in faithful.messages if message.role == "tool"]
assert "NUL" in told[0] and "probe seen" in told[1], told

# A model that is stopped at a limit is judged on what it has done.
stopped = sample_after(
    "task", commands_that_write(HALF_RIGHT) + ["true"] * 9, message_limit=8
)
assert stopped.limit and stopped.scores["judge"].value == {"reward": 0.5, "resolved": 0}

fixed = sample_after("spans", [f"git apply <<'END'\n{FIX}END"])
assert fixed.scores["judge"].answer == "resolved"
print("all is well")
