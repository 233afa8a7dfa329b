"""The four generating routes behind one interface, and HTTP at the level of bytes."""

import http.client
import json
import socket
from dataclasses import dataclass

CHAT_ROUTES = ["/api/chat", "/v1/chat/completions"]
ROUTES = [*CHAT_ROUTES, "/api/generate", "/v1/completions"]


def is_openai(route):
    return route.startswith("/v1")


def body_for(route, prompt, stream=False, max_tokens=None, top=None, options=None, **fields):
    """`options` are sampling settings, and `top` asks for log-probabilities."""
    body = {"stream": stream}
    if route in CHAT_ROUTES:
        body["messages"] = [{"role": "user", "content": prompt}]
    else:
        body["prompt"] = prompt
    if is_openai(route):
        body |= {"max_tokens": max_tokens, **(options or {})}
        body["stream_options"] = {"include_usage": True} if stream else None
    else:
        body["options"] = {"num_predict": max_tokens, **(options or {})}
    if top is not None and route == "/v1/completions":
        body["logprobs"] = top
    elif top is not None:
        body |= {"logprobs": True, "top_logprobs": top}
    return body | fields


def chunks_of(response):
    """The JSON objects of a response. OpenAI's end marker is checked and left out."""
    kind = response.headers["content-type"]
    if kind == "application/x-ndjson":
        assert response.text.endswith("\n")
        return [json.loads(line) for line in response.text[:-1].split("\n")]
    if kind != "text/event-stream":
        return [response.json()]
    *events, rest = response.text.split("\n\n")
    assert rest == "" and all(event.startswith("data: ") for event in events)
    has_marker = events[-1] == "data: [DONE]"
    chunks = [json.loads(event[6:]) for event in (events[:-1] if has_marker else events)]
    assert has_marker != ("error" in chunks[-1])
    return chunks


def text_of(chunk):
    part = (chunk.get("choices") or [chunk])[0]
    message = part.get("message") or part.get("delta") or {}
    return message.get("content") or part.get("response") or part.get("text") or ""


def thinking_of(chunk):
    part = (chunk.get("choices") or [chunk])[0]
    message = part.get("message") or part.get("delta") or part
    return message.get("reasoning_content" if "choices" in chunk else "thinking", "")


def logprobs_of(chunk):
    """In the chat routes' form, except that a completion's alternatives stay a map."""
    found = (chunk.get("choices") or [chunk])[0].get("logprobs") or []
    if isinstance(found, list) or "content" in found:
        return found if isinstance(found, list) else found["content"]
    names = ["token", "logprob", "top_logprobs", "bytes", "offset"]
    keys = ["tokens", "token_logprobs", "top_logprobs", "bytes", "text_offset"]
    rows = zip(*(found[key] for key in keys), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows]


def error_of(route, body):
    """The message, which each dialect keeps in its own place."""
    message = body["error"]["message"] if is_openai(route) else body["error"]
    assert isinstance(message, str)
    return message


@dataclass
class Reply:
    chunks: list

    @property
    def last(self):
        return self.chunks[-1]

    @property
    def text(self):
        return "".join(map(text_of, self.chunks))

    @property
    def thinking(self):
        return "".join(map(thinking_of, self.chunks))

    @property
    def logprobs(self):
        return [entry for chunk in self.chunks for entry in logprobs_of(chunk)]

    @property
    def finish(self):
        parts = [(chunk.get("choices") or [chunk])[0] for chunk in self.chunks]
        reasons = [part.get("finish_reason") or part.get("done_reason") for part in parts]
        reasons = [reason for reason in reasons if reason]
        assert len(reasons) <= 1
        return reasons[0] if reasons else None

    @property
    def counts(self):
        """Tokens of the prompt and of the reply."""
        if "usage" in self.last:
            return self.last["usage"]["prompt_tokens"], self.last["usage"]["completion_tokens"]
        return self.last["prompt_eval_count"], self.last["eval_count"]


def ask(server, route, prompt, **settings):
    response = server.post(route, body_for(route, prompt, **settings))
    assert response.status_code == 200, response.text
    return Reply(chunks_of(response))


def request_bytes(path, body=None, headers="", version="1.1"):
    """A POST if there is a body, which is bytes or JSON. Each header line ends in CRLF."""
    if body is None:
        return f"GET {path} HTTP/{version}\r\nHost: localhost\r\n{headers}\r\n".encode()
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    head = f"POST {path} HTTP/{version}\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n"
    return f"{head}{headers}\r\n".encode() + data


class Wire:
    """A socket to a server. Python's own HTTP client parses what comes back."""

    def __init__(self, server, data=b"", timeout=60):
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.send(data)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.file.close()
        self.socket.close()

    def send(self, data):
        self.socket.sendall(data)

    def head(self, method="GET"):
        """The next response, with its body still to be read."""
        response = http.client.HTTPResponse(_Lent(self.file), method=method)
        response.begin()
        return response

    def response(self, method="GET"):
        """The next response, with its body in `data`."""
        response = self.head(method)
        response.data = response.read()
        return response

    def is_closed(self):
        return self.file.read(1) == b""


class _Lent:
    """Stands in for a socket and its file, which http.client would close after one response."""

    def __init__(self, file):
        self._file = file

    def __getattr__(self, name):
        return getattr(self._file, name)

    def makefile(self, _mode):
        return self

    def close(self):
        pass

    def flush(self):
        pass
