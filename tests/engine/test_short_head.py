"""The short head against transformers' logits."""

import json

import numpy as np
import pytest
import tiny
import torch
import transformers
from support import hexane, hexane_json, refusal
from tiny import our_logits, random_ids

VOCABULARY = 33000
IDS = random_ids(20)


def with_head_of_rank(rank, folder, **changes):
    model = tiny.make_llama(folder, vocab_size=VOCABULARY, num_hidden_layers=1, eos_token_id=None, **changes)
    with torch.no_grad():
        weight = model.model.lm_head.weight
        weight.copy_(torch.randn(VOCABULARY, rank) @ torch.randn(rank, 72) * 3 / (rank * 72) ** 0.5)
    model.model.save_pretrained(folder)
    return model


@pytest.mark.parametrize(
    ("weights", "tied", "tolerance"), [("fp16", True, 0.03), ("fp16", False, 0.03), ("lut6", False, 1.0)]
)
def test_candidates_get_their_exact_scores(weights, tied, tolerance, tmp_path):
    model = with_head_of_rank(12, tmp_path / "model", tie_word_embeddings=tied)
    hexane("convert", model.folder, "-o", tmp_path / "bundle", "--weights", weights, "--head", "short")
    expected = model.logits(IDS)
    best = expected.argsort(axis=1)[:, -5:]
    short, full = (
        our_logits(tmp_path / "bundle", IDS, tmp_path, *options) for options in (("--head", "short"), ())
    )
    # A rank of 8 cannot give these, so it is the host that did.
    assert np.median(np.abs(np.take_along_axis(short - expected, best, 1))) < tolerance
    assert np.abs(short - expected).mean() > 3 * np.abs(full - expected).mean()


def test_a_schema_or_a_bias_chooses_among_exact_scores(tmp_path):
    """Few of the tokenizer's 260 tokens are among the likeliest, and their estimates are poor."""
    model = with_head_of_rank(72, tmp_path / "model")
    bundle = tmp_path / "bundle"
    hexane("convert", model.folder, "-o", bundle, "--weights", "fp16", "--head", "short")
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.folder)
    digits = tokenizer.convert_tokens_to_ids(list("123456789"))
    (tmp_path / "schema.json").write_text(json.dumps({"enum": list(range(1, 10))}))
    blanks = tokenizer.encode(" \n", add_special_tokens=False)
    by_schema = ["--schema", tmp_path / "schema.json", *(f"--logit-bias={id}=-100" for id in blanks)]
    by_bias = [f"--logit-bias={id}=100" for id in digits]
    for prompt in ["One", "Two", "Three", "Four", "Five", "Six"]:
        expected = model.logits(tokenizer.encode(prompt))[-1, digits]
        for options in (by_schema, by_bias):
            text = hexane_json(
                "run",
                bundle,
                prompt,
                "--raw",
                "--max-tokens",
                1,
                "--temperature",
                0,
                "--precision",
                "fp32",
                *options,
            )["text"]
            assert expected.max() - expected[int(text) - 1] < 0.03


@pytest.mark.parametrize(("choice", "is_kept"), [("short", True), ("auto", False)])
def test_it_is_made_only_on_request_and_is_then_the_default(choice, is_kept, tmp_path):
    model = with_head_of_rank(6, tmp_path / "model")
    bundle = tmp_path / "bundle"
    assert hexane_json("convert", model.folder, "-o", bundle, "--head", choice)["short_head"] == is_kept
    hexane("verify", bundle)
    listed = {file["path"] for file in json.loads((bundle / "hexane.json").read_text())["files"]}
    assert listed | {"hexane.json"} == {
        str(path.relative_to(bundle)) for path in bundle.rglob("*") if path.is_file()
    }
    timed = hexane_json("bench", bundle, "--prompt-tokens", 4, "--new-tokens", 2)["chunks"][-1]["name"]
    assert timed == ("short_head.mlpackage" if is_kept else "head_0.mlpackage")
    if not is_kept:
        assert "--head short" in refusal("run", bundle, "Hi", "--head", "short")


def test_gemma_4_moves_few_bytes(shared):
    full, short = (
        hexane_json("inspect", shared / "models/gemma-4-E2B-it", "--head", head) for head in ("full", "short")
    )
    assert full["traffic_bytes"] <= 1.25e9
    assert short["chunks"][-1]["weight_bytes"] <= full["chunks"][-1]["weight_bytes"] / 4
    assert short["ane_ops"] == short["ops"]
