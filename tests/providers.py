"""A stand-in for the paid model APIs, on loopback. It enforces their documented limits and records what it is sent.

with Provider("openai") as provider:
    provider.use(monkeypatch)
    ...
    assert len(provider.inputs) == 2
"""

import base64
import json
import re
import threading
import zlib
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import numpy as np

KEY = "sk-test-0123456789abcdefghij"
BASES = {"openai": "/v1", "voyage": "/v1", "ollama": "", "cohere": "/v2", "tei": ""}
# inputs in a request, tokens in an input, tokens in a request
LIMITS = {"openai": (2048, 8192, 300_000), "voyage": (1000, None, 120_000), "ollama": (None, None, None)}
FIELDS = {
    ("openai", "/v1/embeddings"): {"model", "input", "encoding_format", "dimensions"},
    ("openai", "/v1/chat/completions"): {"model", "messages"},
    ("voyage", "/v1/embeddings"): {"model", "input", "encoding_format", "input_type", "output_dimension"},
    ("voyage", "/v1/rerank"): {"model", "query", "documents", "top_k"},
    ("ollama", "/api/embed"): {"model", "input", "dimensions"},
    ("cohere", "/v2/rerank"): {"model", "query", "documents", "top_n"},
    ("tei", "/rerank"): {"query", "texts", "truncate"},
}


def words(text):
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\x00-\x7f]", text)]


def tokens(text):
    return len(text.encode()) // 4 + 1


def vector(text, model="", dimensions=64):
    """A bag of words, not of unit length. Each model hashes them differently, so mixing two gives nonsense."""
    found = np.full(dimensions, 0.01, np.float32)
    for word in words(text):
        found[zlib.crc32(f"{word} {model} {word}".encode()) // 7 % dimensions] += 1
    return found


def overlap(query, text):
    return len(set(words(query)) & set(words(text))) / (len(set(words(query))) or 1)


class Reply(NamedTuple):
    status: int
    body: object = "injected fault"  # bytes are sent as they are
    headers: tuple = ()


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict


def over_the_limit(opening, limit, requested):
    """OpenAI's 429s share a code and a type. Only the opening words say whether waiting will help."""
    message = f"{opening} in organization org-1 on tokens per min (TPM): Limit {limit}, Requested {requested}."
    return Reply(429, {"error": {"message": message, "type": "tokens", "param": None, "code": "rate_limit_exceeded"}})


def _size(body):
    return sum(map(tokens, body.get("input") or [message["content"] for message in body["messages"]]))


class Provider:
    """Every attribute may be changed while it runs.

    A fault is a Reply, or one of "hang", "trickle", "drop", "short", "nan", "zeros" and "wider". `faults` are used up
    one a request (None lets one pass); after that, `fault(body)` is asked.
    """

    def __init__(
        self,
        kind="openai",
        *,
        key=KEY,
        latency=0.0,
        dimensions=64,
        max_inputs=None,
        max_tokens=None,
        port=0,
        certificate=None,
    ):
        self.kind, self.latency, self.dimensions = kind, latency, dimensions
        self.key = key if kind in ("openai", "voyage", "cohere") else ""
        self.max_inputs, self.max_tokens = max_inputs, max_tokens  # an imitator's own caps
        self.minute_tokens = None  # the account's limit a minute, which a request may exceed on its own
        self.plain = False  # as imitators may: ignore `dimensions` and `encoding_format`, and report no usage
        self.faults, self.fault = deque(), lambda body: None
        self.encode = lambda texts, model, dimensions: [vector(text, model, dimensions) for text in texts]
        self.score = overlap
        self.summary = lambda text: "About " + " ".join(words(text)[:12])
        self.requests = []  # all of them
        self.inputs = []  # the texts that were embedded, queries included
        self.summarized = []
        self.tokens = self.active = self.peak = 0
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.provider = self
        self._server.tls = certificate.server_context() if certificate else None
        self.port, self.connections = self._server.server_port, 0
        self.url = self.url_at("localhost" if certificate else "127.0.0.1")

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def url_at(self, host):
        return f"{'https' if self._server.tls else 'http'}://{host}:{self.port}{BASES[self.kind]}"

    def settings(self, section="embedding", **more):
        """The values for a section of the settings that point it here."""
        if section == "search":
            return {"hints_model": "chat", "hints_base_url": self.url, "hints_api_key": self.key} | more
        first = {"model": "chat"} if section == "summaries" else {"provider": self.kind}
        return first | {"base_url": self.url, "api_key": self.key} | more

    def environment(self, section="embedding", **more):
        return {f"FRESHDEX_{section}__{key}".upper(): str(each) for key, each in self.settings(section, **more).items()}

    def use(self, monkeypatch, section="embedding", **more):
        for name, value in self.environment(section, **more).items():
            monkeypatch.setenv(name, value)

    def answer(self, request):
        """A Reply, or the name of a fault in sending one."""
        with self._lock:
            self.requests.append(request)
            self.active += 1
            self.peak = max(self.peak, self.active)
            fault = self.faults.popleft() if self.faults else self.fault(request.body)
        try:
            self._closed.wait(None if fault == "hang" else self.latency)
            if self._closed.is_set():
                return "drop"
            if isinstance(fault, Reply) or fault in ("trickle", "drop"):
                return fault
            return self._route(request, fault)
        finally:
            with self._lock:
                self.active -= 1

    def _route(self, request, fault):
        path, body, sent = request.path.partition("?")[0], request.body, request.headers.get("authorization")
        if (self.kind, path) not in FIELDS:
            return Reply(404, "no such route")
        if self.key and sent != f"Bearer {self.key}":
            return Reply(401, f"Incorrect API key provided: {sent}")
        if unknown := body.keys() - FIELDS[self.kind, path]:
            return Reply(400, f"Unrecognized request argument: {min(unknown)}")
        if self.kind != "tei" and not body.get("model"):
            return Reply(400, "model is required")
        if self.minute_tokens and (size := _size(body)) > self.minute_tokens:
            return over_the_limit(f"Request too large for {body['model']}", self.minute_tokens, size)
        if path.endswith("/rerank"):
            return self._rerank(body, fault)
        return self._chat(body) if path.endswith("/completions") else self._embed(body, fault)

    def _embed(self, body, fault):
        texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
        sizes = [tokens(text) for text in texts]
        most, longest, total = LIMITS[self.kind]
        if not (texts and all(texts)):
            return Reply(200, {"embeddings": []}) if self.kind == "ollama" else Reply(400, "input cannot be empty")
        if len(texts) > (self.max_inputs or most or len(texts)):
            return Reply(413 if self.max_inputs else 400, f"batch size {len(texts)} is over the maximum")
        if max(sizes) > (self.max_tokens or longest or max(sizes)):
            return Reply(400, f"The maximum context length is exceeded: {max(sizes)} tokens")
        if total and sum(sizes) > total:
            return Reply(400, f"Requested {sum(sizes)} tokens, max {total} tokens per request")
        asked = None if self.plain else body.get("dimensions") or body.get("output_dimension")
        if self.kind == "ollama" and asked and asked > self.dimensions:
            asked = None
        vectors = list(self.encode(texts, body["model"], (asked or self.dimensions) + (fault == "wider")))
        if fault == "short":
            vectors.pop()
        elif fault in ("nan", "zeros"):
            vectors[-1] = vectors[-1] * (np.nan if fault == "nan" else 0)
        with self._lock:
            self.tokens += sum(sizes)
            self.inputs += [] if fault else texts
        if self.kind == "ollama":
            return Reply(200, {"embeddings": [each.tolist() for each in vectors], "prompt_eval_count": sum(sizes)})
        packed = body.get("encoding_format") == "base64" and not self.plain
        rows = [
            base64.b64encode(each.astype("<f4").tobytes()).decode() if packed else each.tolist() for each in vectors
        ]
        data = [{"index": at, "embedding": row} for at, row in enumerate(rows)][::-1]  # only `index` gives the order
        return Reply(200, {"data": data} | ({} if self.plain else {"usage": {"total_tokens": sum(sizes)}}))

    def _rerank(self, body, fault):
        tei = self.kind == "tei"
        texts = body["texts" if tei else "documents"]
        if len(texts) > (32 if tei else 1000) or (tei and len(json.dumps(body)) > 2_000_000):
            return Reply(413 if tei else 400, "too many documents")
        if not (texts and all(texts)) or (tei and not body.get("truncate") and max(map(tokens, texts)) > 512):
            return Reply(422, "a document is empty or too long")
        scores = [np.nan if fault == "nan" else self.score(body["query"], text) for text in texts]
        order = sorted(range(len(texts) - (fault == "short")), key=lambda at: -scores[at])
        rows = [{"index": at, "score" if tei else "relevance_score": scores[at]} for at in order]
        rows = rows[: body.get("top_k") or body.get("top_n")]
        return Reply(200, rows if tei else {"data" if self.kind == "voyage" else "results": rows})

    def _chat(self, body):
        text = body["messages"][-1]["content"]
        if self.max_tokens and tokens(text) > self.max_tokens:
            return Reply(400, "The maximum context length is exceeded")
        self.summarized.append(text)
        return Reply(200, {"choices": [{"message": {"role": "assistant", "content": self.summary(text)}}]})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def get_request(self):
        connection, address = super().get_request()
        self.provider.connections += 1
        return self.tls.wrap_socket(connection, server_side=True) if self.tls else connection, address


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        provider = self.server.provider
        reply = provider.answer(Request(self.path, {name.lower(): each for name, each in self.headers.items()}, body))
        if reply == "trickle":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
            while not provider._closed.wait(0.05):
                self.wfile.write(b" ")
        if isinstance(reply, str):
            self.close_connection = True
            return
        content = {"error": {"message": reply.body}} if isinstance(reply.body, str) else reply.body
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(reply.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **dict(reply.headers),
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with suppress(ConnectionError, json.JSONDecodeError):  # the client was killed, or gave up
            super().handle()

    def log_message(self, *_):
        pass
