"""The host never waits for a worker, not even in the moment before it runs."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from support.program import wait_until
from support.rig import children


def test_a_worker_stopped_as_it_is_created_does_not_hold_the_host(serve, babbler):
    server = serve(babbler, "--no-self-check")
    host = server.process.pid
    body = {"prompt": [5, 6], "max_tokens": 1}
    with ThreadPoolExecutor(1) as client:
        for _ in range(40):
            assert server.post("/v1/completions", body).status_code == 200
            os.kill(children(host)[0], signal.SIGKILL)
            wait_until(lambda: not children(host), "the worker to be collected", 10)
            reply = client.submit(server.post, "/v1/completions", body)
            deadline = time.monotonic() + 10
            while not (started := children(host)):  # no sleep: the moment is brief
                assert time.monotonic() < deadline
            os.kill(started[0], signal.SIGSTOP)
            try:
                assert server.get("/health", timeout=5).status_code == 200
            finally:
                os.kill(started[0], signal.SIGCONT)
            assert reply.result().status_code == 200
