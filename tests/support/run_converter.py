"""Usage: run_converter.py LLAMA_CPP_SOURCE SPLIT_RULE ARGUMENTS...

Runs llama.cpp's convert_hf_to_gguf.py. That names a tokenizer's split rule by a hash of its
output and refuses one that it has not met, such as a tiny model's, so it is told the rule.
"""

import runpy
import sys

source, split_rule, *arguments = sys.argv[1:]
sys.path[0] = source

from conversion.base import TextModel  # noqa: E402

TextModel.get_vocab_base_pre = lambda *_: split_rule
sys.argv = [f"{source}/convert_hf_to_gguf.py", *arguments]
runpy.run_path(sys.argv[0], run_name="__main__")
