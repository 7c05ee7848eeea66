"""Runs both tasks through verifiers' own command, with a scripted model on the loopback."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from solutions import FAITHFUL, FIX, HALF_RIGHT, commands_that_write

# The arguments of each call that a model makes, by the model's name.
SCRIPTS = {
    "faithful": ["not JSON"]
    + [json.dumps({"command": text}) for text in commands_that_write(FAITHFUL)],
    "wrong": [
        json.dumps({"command": text})
        for text in commands_that_write(HALF_RIGHT) + ["true"] * 9
    ],
    "fixer": [json.dumps({"command": f"git apply <<'END'\n{FIX}END"})],
}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        step = sum(message["role"] == "assistant" for message in request["messages"])
        message = {"role": "assistant", "content": "Done."}
        for arguments in SCRIPTS[request["model"]][step : step + 1]:
            function = {"name": "bash", "arguments": arguments}
            message["tool_calls"] = [
                {"id": f"call-{step}", "type": "function", "function": function}
            ]
        reason = "tool_calls" if "tool_calls" in message else "stop"
        head = {"id": f"reply-{step}", "created": 0, "model": request["model"]}
        usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
        choice = {"index": 0, "message": message, "finish_reason": reason}
        body = json.dumps(
            {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        ).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()


def trace_of(name, folder, model, *more):
    command = [
        Path(sys.executable).with_name("vf-eval"),
        "clonejudge-verifiers",
        "--env.taskset.folder",
        folder,
    ]
    client = [
        "--client.base-url",
        f"http://127.0.0.1:{server.server_port}/v1",
        "--client.api-key-var",
        "NO_KEY",
    ]
    settings = ["--model", model, "--no-push", "--no-rich", "--run.name", name]
    subprocess.run(
        [*command, *client, *settings, *more], check=True, stdout=subprocess.DEVNULL
    )
    [episode] = map(
        json.loads, Path("outputs", name, "traces.jsonl").read_text().splitlines()
    )
    return episode["traces"][0]


faithful = trace_of("faithful", "task", "faithful")
assert faithful["rewards"]["judged"]["score"] == faithful["metrics"]["resolved"] == 1, (
    faithful
)
assert "probe seen" in json.dumps(faithful)

# A model that is stopped at a limit is judged on what it has done.
stopped = trace_of("stopped", "task", "wrong", "--env.agent.max-turns", "4")
assert (
    stopped["rewards"]["judged"]["score"] == 0.5 and stopped["metrics"]["resolved"] == 0
), stopped

assert trace_of("fixed", "spans", "fixer")["info"]["verdict"] == "resolved"

refused = trace_of("refused", "task", "faithful", "--env.agent.harness.id", "null")
assert not refused["ok"] and "its own harness" in json.dumps(refused), refused
print("all is well")
