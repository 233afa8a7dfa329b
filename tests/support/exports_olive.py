"""Runs the Olive workflow in the file that is its argument, with Olive's packages on the path."""

import sys

import torch
from olive.data.registry import Registry
from olive.workflows import run


@Registry.register_dataloader()
def token_rows(dataset, rows, **_):
    """Calibration data from lists of token ids."""
    batches = (torch.tensor([row]) for row in rows)
    return [{"input_ids": ids, "attention_mask": torch.ones_like(ids)} for ids in batches]


if __name__ == "__main__":
    run(sys.argv[1])
