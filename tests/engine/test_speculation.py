"""Speculation and saved sessions change the work, and never the answer."""

import collections
import hashlib
import json
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tiny
import torch
from support import SMOLLM, hexane, hexane_json, refusal, run, shared_bundle

STORY = "The old clock in the hall struck nine, and the cat woke up. " * 2


def answer(model, prompt, *options, context=2048):
    bundle = shared_bundle(model.folder, "--weights", "fp16", "--context", context)
    return hexane_json("run", bundle, prompt, "--raw", "--precision", "fp32", *options)


@pytest.fixture(scope="module", params=["gemma", "llama"])
def repeater(request, tmp_path_factory):
    """Its blocks are weak, so the next token mostly follows from the last, and answers fall into loops."""
    folder = tmp_path_factory.mktemp("repeater")
    model = getattr(tiny, f"make_{request.param}")(folder, eos_token_id=None, tie_word_embeddings=False)
    with torch.no_grad():
        model.model.model.embed_tokens.weight *= 24
        model.model.lm_head.weight *= 4
    model.model.save_pretrained(folder)
    return model


@pytest.mark.parametrize("widths", ["1,8,64", "8"])
def test_greedy_answers_are_transformers_in_fewer_passes(repeater, widths):
    result = answer(repeater, STORY, "--max-tokens", 150, "--widths", widths, context="160,400")
    repeater.assert_greedy(result["prompt_ids"], result["ids"])
    assert len(result["ids"]) == 150 and result["steps"] < 110


def test_a_seed_gives_the_same_sample_either_way(repeater):
    options = ("--max-tokens", 200, "--widths", 8, "--top-k", 2, "--temperature", 0.4, "--seed", 3)
    on, off = (answer(repeater, STORY, *options, "--speculate", choice) for choice in ("on", "off"))
    assert on["ids"] == off["ids"]
    assert on["steps"] < off["steps"] == 199


def test_stops_and_limits_hold_inside_a_pass(repeater):
    whole = answer(repeater, STORY, "--max-tokens", 80, "--speculate", "off", "--widths", 8)
    for count in range(70, 79):
        assert answer(repeater, STORY, "--max-tokens", count, "--widths", 8)["ids"] == whole["ids"][:count]
    assert (
        answer(repeater, STORY, "--widths", 8, context=len(whole["prompt_ids"]) + 80)["ids"] == whole["ids"]
    )


def test_it_backs_off_where_guesses_fail(llama):
    assert answer(llama, STORY, "--max-tokens", 100, "--temperature", 5, "--seed", 1)["steps"] == 99


def test_a_model_with_states_does_not_speculate(tiny_model):
    assert answer(tiny_model("lfm2"), STORY, "--max-tokens", 100, "--widths", 8)["steps"] == 99


def test_a_real_model_copies_several_tokens_a_pass(smollm):
    text = "The committee will meet on Tuesday in the small hall to discuss the budget for the new library."
    command = ("run", SMOLLM, f"Repeat this sentence exactly: {text}", "--temperature", 0, "--max-tokens", 40)
    on, off = (hexane_json(*command, "--widths", 8, "--speculate", choice) for choice in ("on", "off"))
    assert on["ids"] == off["ids"]
    assert on["steps"] < off["steps"] / 1.8


def answers(bundle, *requests):
    """The answers of one session to each request in turn, at width 8."""
    return json.loads(run("tests/draft_tool", bundle, input=json.dumps({"answers": requests})).stdout)


@pytest.mark.slow
def test_sampling_through_a_tree_keeps_transformers_distribution(repeater):
    prompt, top_k, length, count = [2, 40, 41, 42, 40, 41], 2, 5, 4000
    expected = {(): 1.0}
    for _ in range(length):
        longer = {}
        for start, probability in expected.items():
            best = torch.tensor(repeater.logits([*prompt, *start])[-1]).topk(top_k)
            for token, share in zip(
                best.indices.tolist(), (best.values / 3).softmax(0).tolist(), strict=True
            ):
                longer[(*start, token)] = probability * share
        expected = longer
    requests = [
        {"prompt": prompt, "max_tokens": length, "top_k": top_k, "temperature": 3, "seed": seed}
        for seed in range(count)
    ]
    samples = answers(shared_bundle(repeater.folder, "--weights", "fp16"), *requests)
    assert np.mean([sample["steps"] for sample in samples]) < 0.8 * (length - 1), "few guesses were accepted"
    seen = collections.Counter(tuple(sample["ids"]) for sample in samples)
    assert set(seen) <= set(expected)
    assert min(expected.values()) * count > 5
    chi_square = sum((seen[ids] - count * share) ** 2 / (count * share) for ids, share in expected.items())
    # With 31 degrees of freedom, chance passes 61.1 once in a thousand.
    assert len(expected) == 32 and chi_square < 61.1


def test_one_answer_teaches_the_next_nothing(repeater):
    bundle = shared_bundle(repeater.folder, "--weights", "fp16", "--draft-table", "off")
    request = {"prompt": [2, 50, 60, 70], "max_tokens": 24}
    first, other, again = answers(bundle, request, request | {"prompt": [2, 90], "max_tokens": 200}, request)
    assert other["steps"] < 100, "an answer does learn from itself"
    assert again == first


def test_a_bundles_table_guesses_from_the_first_token(repeater):
    requests = [{"prompt": [2, token], "max_tokens": 8} for token in range(40, 100)]
    steps = {}
    for choice in ("on", "off"):
        bundle = shared_bundle(repeater.folder, "--weights", "fp16", "--draft-table", choice)
        assert (bundle / "draft_table.safetensors").exists() == (choice == "on")
        steps[choice] = sum(each["steps"] for each in answers(bundle, *requests))
    assert steps["on"] < 0.7 * steps["off"]


def test_a_schemas_forced_text_is_guessed(llama, tmp_path):
    (tmp_path / "schema.json").write_text(json.dumps({"const": "Quick zephyrs blow, vexing daft Jim"}))
    on, off = (
        answer(llama, "Hi", "--schema", tmp_path / "schema.json", "--widths", 8, "--speculate", choice)
        for choice in ("on", "off")
    )
    assert on["ids"] == off["ids"] and off["tokens_per_pass"] == 1
    assert on["tokens_per_pass"] == pytest.approx(off["steps"] / on["steps"])
    assert on["tokens_per_pass"] > 4


@pytest.mark.parametrize("weights", ["fp16", "int8", "lut4"])
@pytest.mark.parametrize("precision", ["fast", "fp32"])
def test_on_the_cpu_a_steps_width_changes_no_bit_even_where_a_cache_wraps(
    gemma, tmp_path, weights, precision
):
    ids = ",".join(str(4 + 37 * index % 250) for index in range(77))
    bundle = shared_bundle(gemma.folder, "--weights", weights)
    for width in (1, 8):
        options = ("--width", width, "--precision", precision, "-o", tmp_path / f"{width}.npy")
        hexane("logits", bundle, "--ids", ids, *options)
    assert (tmp_path / "1.npy").read_bytes() == (tmp_path / "8.npy").read_bytes()


@pytest.mark.parametrize(
    ("tensor", "value", "named"),
    [
        ("tokens", 260, "outside the vocabulary"),
        ("probabilities", np.nan, "no probability"),
        ("ngrams", 999, "ascend"),
    ],
)
def test_a_damaged_table_is_named(llama, tmp_path, tensor, value, named):
    bundle = shutil.copytree(shared_bundle(llama.folder), tmp_path / "bundle")
    path = bundle / "draft_table.safetensors"
    stored = safetensors.numpy.load_file(path)[tensor]
    damaged = stored.copy()
    damaged[0, 0] = value
    path.write_bytes(path.read_bytes().replace(stored.tobytes(), damaged.tobytes()))
    message = refusal("run", bundle, "Hi")
    assert "draft_table.safetensors" in message and named in message


def resealed(path, old, new):
    content = path.read_bytes()[:-64].replace(old, new, 1)
    path.write_bytes(content + hashlib.sha256(content).hexdigest().encode())


def test_a_session_file_is_refused_if_damaged_and_left_alone(llama, tmp_path):
    file = tmp_path / "chat.session"
    command = ("run", shared_bundle(llama.folder), "Hi", "--max-tokens", 3, "--session", file)
    hexane(*command)
    whole = file.read_bytes()
    for content, named in [
        (whole[:-100], "cut off"),
        (whole[:20], "cut off"),
        (b"my notes", "no saved session"),
    ]:
        file.write_bytes(content)
        assert named in refusal(*command)
        assert file.read_bytes() == content
    for old, new, named in [
        (b'"format_version":2', b'"format_version":3', "version is 3"),
        (b'"messages":[]', b'"messages":[{"role":"user","content":"Hi"}]', "holds a conversation"),
        (b'"context":2048', b'"context":9', "context"),
        (b'"positions":[[0,', b'"positions":[[', "positions"),
    ]:
        file.write_bytes(whole)
        resealed(file, old, new)
        assert named in refusal(*command)


def test_another_bundles_session_is_computed_again(llama, gemma, tmp_path):
    other_rope = tiny.make_llama(tmp_path / "model", eos_token_id=None, rope_theta=20.0)
    (tmp_path / "session").touch()
    for model in (llama, other_rope, gemma):
        result = answer(model, STORY, "--max-tokens", 8, "--session", tmp_path / "session")
        model.assert_greedy(result["prompt_ids"], result["ids"])
