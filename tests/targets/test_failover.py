"""Workers start, die and are replaced on the target."""

import os

from support.program import wait_until
from support.routes import ask
from support.target import KILL, is_running


def test_a_killed_worker_is_replaced_and_none_outlives_the_server(serve, tiny):
    server = serve(tiny("qwen3"), "--no-self-check")
    settings = {"max_tokens": 16, "options": {"temperature": 1, "seed": 2}}
    before = ask(server, "/api/chat", "Hello", **settings)
    [first] = server.worker_pids()
    os.kill(first, KILL)
    assert before.text and ask(server, "/api/chat", "Hello", **settings).text == before.text
    [second] = server.worker_pids()
    assert second != first
    server.process.kill()
    wait_until(lambda: not is_running(second), "the worker to end")
