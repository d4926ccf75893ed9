"""Stand-ins for a model behind real transports: an HTTP server on loopback, and a queue worker in its own process."""

import contextlib
import json
import re
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ACCEPT = json.dumps({"verdict": "accept", "reason": "Clear."})
ROUTE = [(2, "Turn<left><30>"), (0, "Walk<forward><normal>"), (6, "Side step<right><0.2>"), (0, "Walk<forward><slow>")]


def plan(action_id, action_name, **additional_info):
    return json.dumps(
        {
            "visible_state": "A room.",
            "mid_level_progress_analysis": "Fine.",
            "mid_level_goal": "Explore.",
            "low_level_action_reasoning": "It is the best move.",
            "action_id": action_id,
            "action_name": action_name,
            "additional_info": additional_info,
        }
    )


def follow_route(prompt):
    """A function of the prompt alone: four moves, then Stop, each accepted."""
    if '"verdict"' in prompt:
        return ACCEPT
    step = int(re.search(r"step (\d+)", prompt)[1])
    return plan(*(ROUTE[step] if step < len(ROUTE) else (1, "Stop/Stand")))


@dataclass
class Http:
    status: int = 200
    body: object = None
    headers: dict = field(default_factory=dict)
    delay_s: float = 0.0


def completion(text, finish_reason="stop", usage=None):
    body = {"choices": [{"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}]}
    return Http(body=body | ({"usage": usage} if usage else {}))


def failure(status, message="No.", headers=None, **details):
    return Http(status, {"error": {"message": message, **details}}, headers or {})


@dataclass
class Received:
    path: str
    headers: object
    body: dict

    @property
    def prompt(self):
        return self.body["messages"][0]["content"][0]["text"]


class Server(ThreadingHTTPServer):
    """Gives the answers in `script` one by one, and after them `answer(prompt)`. Each is a text or an `Http`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.answer, self.received = [], follow_route, []

    def write_config(self, path, **keys):
        config = {"backend": "openai_compatible", "model": "toy", "base_url": f"{self.url}/v1", "retry_wait_s": 0}
        path.write_text(json.dumps(config | keys))
        return path


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = Received(self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.received.append(request)
        answer = self.server.script.pop(0) if self.server.script else self.server.answer(request.prompt)
        answer = answer if isinstance(answer, Http) else completion(answer)
        data = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        time.sleep(answer.delay_s)
        with contextlib.suppress(ConnectionError):
            self.send_response(answer.status)
            for name, value in {
                "Content-Type": "application/json",
                "Content-Length": len(data),
                **answer.headers,
            }.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def queue_worker(queue, response=None):
    """It keeps a copy of each request under `seen/`, and answers with `response`, or else follows the route."""
    with subprocess.Popen([sys.executable, __file__, queue, json.dumps(response)]) as worker:
        try:
            yield
        finally:
            worker.kill()


def _work(queue, response):
    import shutil

    while True:
        for pending in queue.glob("pending/*"):
            call = pending.rename(queue / "in_progress" / pending.name)
            shutil.copytree(call, queue / "seen" / call.name)
            prompt = json.loads((call / "request.json").read_text())["messages"][0]["content"][0]["text"]
            text = json.dumps(response or {"content": follow_route(prompt)})
            (queue / "done" / call.name).mkdir()
            with (queue / "done" / call.name / "response.json").open("w") as file:
                for half in (text[:10], text[10:]):
                    time.sleep(0.02)
                    file.write(half)
                    file.flush()
        time.sleep(0.005)


if __name__ == "__main__":
    _work(Path(sys.argv[1]), json.loads(sys.argv[2]))
