"""The default 4-bit conversion of a real model, against transformers."""

import numpy as np
import torch
import transformers
from quality_texts import chats_as_text, code_text, prose_text
from support import hexane_json
from tiny import our_logits

# llama.cpp's Q4_0, at 4.5 bits, has 0.29 on this model in docs/compression.md.
HALF_OF_Q4_0 = 0.145


def test_4_bits_keep_smollm_and_convert_says_how_well(smollm, tmp_path):
    summary = hexane_json("convert", smollm, "-o", tmp_path / "bundle", "--weights", "lut4", "--head", "full")
    tokenizer = transformers.AutoTokenizer.from_pretrained(smollm)
    model = transformers.AutoModelForCausalLM.from_pretrained(smollm, dtype=torch.float32)
    divergences = []
    for text in (prose_text(), code_text(), chats_as_text()):
        ids = tokenizer(text).input_ids[:512]
        with torch.no_grad():
            expected = model(torch.tensor([ids])).logits[0].log_softmax(-1)
        actual = torch.from_numpy(our_logits(tmp_path / "bundle", ids, tmp_path)).log_softmax(-1)
        divergences.append((expected.exp() * (expected - actual)).sum(-1).mean().item())
    assert max(divergences) < HALF_OF_Q4_0
    # One figure cannot fit each kind of text, so it is held to their mean, as in docs/compression.md.
    kl = np.mean(divergences)
    assert np.abs(summary["quality"]["kl"] - kl) < kl / 3
