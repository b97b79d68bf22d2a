"""Writes Gemma 4 E2B's assistant model with random weights, for measuring its speed.

Example: python bench/random_drafter.py build/bench/e2b-drafter
"""

import argparse
import tempfile
from pathlib import Path

import torch
import transformers
from random_checkpoint import add_shared_option


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    add_shared_option(parser)
    arguments = parser.parse_args()
    config = transformers.AutoConfig.from_pretrained(arguments.shared / "gemma-4-E2B-it-assistant")
    torch.manual_seed(0)
    model = transformers.Gemma4AssistantForCausalLM(config).bfloat16()
    order = model.get_buffer("masked_embedding.token_ordering")
    order.copy_(torch.randperm(len(order)))
    # The folder appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=arguments.folder.parent) as scratch:
        model.save_pretrained(Path(scratch) / "checkpoint")
        (Path(scratch) / "checkpoint").rename(arguments.folder)


if __name__ == "__main__":
    main()
