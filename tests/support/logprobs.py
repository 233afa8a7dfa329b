"""Reads a model's log-probabilities through /v1/completions."""


def serve_model(belay, serve, path, *options):
    """A server that knows the tiny model at `path` as "tiny"."""
    belay("add", "tiny", path)
    return serve("--no-self-check", *options)


def greedy(server, prompt, steps, top=5, model="tiny"):
    """The text of a greedy reply to token ids, and the `top` log-probabilities of each step."""
    request = {"prompt": prompt, "max_tokens": steps, "temperature": 0, "logprobs": top}
    response = server.post("/v1/completions", {"model": model, **request})
    assert response.status_code == 200, response.text
    choice = response.json()["choices"][0]
    rows = [sorted(step.values(), reverse=True) for step in choice["logprobs"]["top_logprobs"]]
    assert choice["logprobs"]["token_logprobs"] == [row[0] for row in rows]
    return choice["text"], rows
