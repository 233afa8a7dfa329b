"""Holds an exported folder, as Belay serves it, to the unsplit model in transformers."""

import json
from functools import cache
from pydoc_data.topics import topics

import numpy as np
from tokenizers import Tokenizer

from support.rig import attempt, faults_of, served_by
from support.tiny_vocabulary import Vocabulary

TOP = 5


class Unsplit:
    """The Hugging Face folder that an export was made from, in float32."""

    def __init__(self, folder):
        import torch
        from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

        torch.set_num_threads(1)  # other tests run beside this one
        self._model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32")
        self._template = AutoTokenizer.from_pretrained(folder)
        self._cache, self._cached = DynamicCache(), []
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokens = [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())]
        words = Vocabulary("byte-level", tokens, merges=[], control=[], bos=None)
        self.ids = {words.piece(i): i for i in range(len(tokens))}
        self._prose = tokenizer.encode(topics["specialnames"]).ids  # Python's own manual

    def prose(self, length, number=0):
        """Texts with different numbers differ from their first token on."""
        starts = list({token: place for place, token in enumerate(self._prose[:2000])}.values())
        return self._prose[starts[number] :][:length]

    def render(self, messages):
        settings = {"add_generation_prompt": True, "return_dict": False}
        return self._template.apply_chat_template(messages, **settings)

    def logprobs(self, tokens, rows):
        """Of what follows each of the last `rows` tokens."""
        import torch

        kept = min(len(self._cached), len(tokens) - rows)
        kept = next((i for i in range(kept) if self._cached[i] != tokens[i]), kept)
        if kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        self._cached = tokens
        with torch.no_grad():
            new = torch.tensor([tokens[kept:]])
            logits = self._model(new, cache=self._cache, logits_to_keep=rows).logits
        return logits[0].double().log_softmax(-1).numpy()


unsplit = cache(Unsplit)


def linked_copy(source, folder):
    """A copy whose genai_config.json may be edited."""
    folder.mkdir()
    for file in source.iterdir():
        (folder / file.name).symlink_to(file)
    (folder / "genai_config.json").unlink()
    (folder / "genai_config.json").write_bytes((source / "genai_config.json").read_bytes())
    return folder


def _alternatives(entry):
    found = entry["top_logprobs"]
    values = found.values() if isinstance(found, dict) else [each["logprob"] for each in found]
    return sorted(values)[-TOP:]


class Trial:
    """Collects a server's greedy replies, and then measures them all against the oracle."""

    def __init__(self, server, oracle):
        self.server, self.oracle = server, oracle
        self._replies = []

    def _ask(self, route, prompt, steps, cached, **fields):
        settings = {"max_tokens": steps, "top": TOP, "options": {"temperature": 0}}
        reply = attempt(self.server, route, prompt, **settings, **fields)
        assert reply.status == 200 and not faults_of(reply), json.dumps(reply.last)
        assert served_by(reply) == [(1, len(reply.logprobs))]
        assert reply.counts[0] == len(prompt)
        assert reply.last["usage"]["prompt_tokens_details"]["cached_tokens"] == cached
        tokens = prompt + [self.oracle.ids[bytes(entry["bytes"])] for entry in reply.logprobs]
        self._replies.append((tokens, reply.logprobs))
        return reply, tokens

    def complete(self, prompt, steps=3, cached=0):
        """Returns the prompt with its reply."""
        return self._ask("/v1/completions", prompt, steps, cached)[1]

    def chat(self, *questions):
        """Returns the answers. Each turn must find the one before it in the cache."""
        messages, tokens = [], []
        for question in questions:
            messages.append({"role": "user", "content": question})
            prompt = self.oracle.render(messages)
            cached = max(len(tokens) - 1, 0)
            reply, tokens = self._ask("/v1/chat/completions", prompt, 40, cached, messages=messages)
            messages.append({"role": "assistant", "content": reply.text})
        return [message["content"] for message in messages[1::2]]

    def cold(self, lengths):
        """Two texts take turns, so the cache never holds a right answer from before."""
        for number, length in enumerate(lengths):
            self.complete(self.oracle.prose(length, number % 2), steps=2)

    def turns_and_rewinds(self, lengths):
        for number, length in enumerate(lengths, 10):
            first = self.complete(self.oracle.prose(length, number), steps=4)
            second = self.complete(first + self.oracle.prose(70), cached=len(first) - 1)
            for kept in (len(second) - 9, length + 2, length - 1, 1):
                self.complete(self._branch(second, kept, 3), cached=kept)

    def last_slot(self, context):
        """A reply that runs into the end, then prompts too near it for a whole window."""
        tokens = self.complete(self.oracle.prose(context - 5, 20), steps=99)
        assert len(tokens) == context
        for kept in (context - 2, context - 7, context - 70):
            self.complete(self._branch(tokens, kept, context - kept), cached=kept)
        refused = attempt(self.server, "/v1/completions", [*tokens, 0])
        assert (refused.status, refused.last["error"]["code"]) == (400, "context_length_exceeded")

    def _branch(self, tokens, kept, length):
        ending = self.oracle.prose(length, 30)
        return tokens[:kept] + (
            self.oracle.prose(length, 31) if ending[0] == tokens[kept] else ending
        )

    def sequences(self):
        """Each prompt with its reply."""
        return [tokens for tokens, _ in self._replies]

    def errors(self):
        """For each token of each reply, the most that it or an alternative is off by."""
        errors = []
        # In this order, the oracle reads each text once.
        for tokens, entries in sorted(self._replies, key=lambda r: (r[0][0], -len(r[0]))):
            rows = self.oracle.logprobs(tokens[:-1], len(entries))
            for row, token, entry in zip(rows, tokens[-len(entries) :], entries, strict=True):
                found = np.array([entry["logprob"], *_alternatives(entry)])
                errors.append(np.abs(found - [row[token], *np.sort(row)[-TOP:]]).max())
        print(f"{len(errors)} tokens are off by {np.mean(errors):.2g}, at most {max(errors):.2g}")
        return np.array(errors)
