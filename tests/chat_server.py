"""A loopback Chat Completions server, with the faults that real ones have."""

import json
import random
import re
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


def completion(content, finish="stop", usage=True, **message):
    choice = {"index": 0, "finish_reason": finish}
    choice["message"] = {"role": "assistant", "content": content, **message}
    body = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
    if usage:
        body["usage"] = {"prompt_tokens": 400, "completion_tokens": 300, "total_tokens": 700}
    return 200, body


def error(status, code, message="no", **headers):
    return status, {"error": {"message": message, "type": code, "code": code}}, headers


def intent_of(request):
    return re.search(r"Intent: (.*)", request["messages"][-1]["content"])[1]


def asked_text(request):
    """The text of a `chat` request's last message."""
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else content[-1]["text"]


def names_the_last_example(request):
    return completion(re.findall(r'" Intent: (.*)', asked_text(request))[-1])


def shown_examples(server):
    lines = (line for r in server.requests for line in r["messages"][-1]["content"].splitlines())
    return {json.loads(line) for line in lines if line.startswith('"')}


class ChatServer(ThreadingHTTPServer):
    """Set `respond` to a function from a request to (status, body[, headers]), or None to hang.

    Past `slots` requests at a time it queues them, or with `queues=False` answers 429.
    """

    request_queue_size = 1024

    def __init__(self, slots=1000, latency=0.0, queues=True, repeats=0.0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.slots = threading.Semaphore(slots)
        self.latency, self.queues, self.repeats = latency, queues, repeats
        self.requests, self.paths, self.answered = [], [], 0
        self.closing, self.lock = threading.Event(), threading.Lock()
        self.random = random.Random(0)
        self.respond = self.fresh

    def utterances(self, count=25):
        def word():
            return "".join(self.random.choices(SYLLABLES, k=2))

        with self.lock:
            return [
                "the same old line"
                if self.random.random() < self.repeats
                else " ".join(word() for _ in range(self.random.randint(4, 9)))
                for _ in range(count)
            ]

    def fresh(self, request):
        return completion(json.dumps({"utterances": self.utterances()}))

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients are killed on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        server.paths.append(self.path)
        if not server.slots.acquire(blocking=server.queues):
            return self._send(*error(429, "rate_limit_exceeded", **{"Retry-After": "1"}))
        server.closing.wait(server.latency)
        server.slots.release()
        response = server.respond(request)
        if response is None:
            server.closing.wait(60)
            self.close_connection = True
            return None
        with server.lock:
            server.answered += response[0] == 200
        return self._send(*response)

    def _send(self, status, body, headers=None):
        is_page = isinstance(body, str)
        data = body if isinstance(body, bytes) else (body if is_page else json.dumps(body)).encode()
        with suppress(OSError):
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if is_page else "application/json")
            self.send_header("Content-Length", str(len(data)))
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass
