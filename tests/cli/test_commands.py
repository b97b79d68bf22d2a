"""What each command promises."""

import hashlib
import json
import os
import pty
import shutil
import subprocess

import pytest
import tiny
import torch
import transformers
from support import BUILD, hexane, hexane_json, refusal
from tokenizers import Tokenizer, decoders, models

EXACT = ("--weights", "fp16", "--precision", "fp32")


def answer(model, *options, prompt="Hello", **more):
    return hexane_json("run", model, prompt, *EXACT, *options, **more)


def file_hashes(folder):
    return {
        str(p.relative_to(folder)): hashlib.sha256(p.read_bytes()).hexdigest()
        for p in folder.rglob("*")
        if p.is_file()
    }


def test_run_answers_through_the_template(family):
    messages = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(family.folder)
    options = ("--system", "Be brief", "--max-tokens", 20, "--speculate", "off")
    result = answer(family.folder, *options)
    assert (
        result["prompt_ids"]
        == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
    )
    family.assert_greedy(result["prompt_ids"], result["ids"])
    assert (len(result["ids"]), result["steps"], result["finish_reason"]) == (20, 19, "length")
    streamed = subprocess.check_output(
        [BUILD / "hexane", "run", family.folder, "Hello", *EXACT, *map(str, options)]
    )
    assert streamed.decode() == result["text"] + "\n"


def test_a_raw_gemma_prompt_has_exactly_one_bos(gemma, llama):
    def prompt_ids(model, text):
        return answer(model.folder, "--raw", "--max-tokens", 0, prompt="-", input=text)["prompt_ids"]

    assert prompt_ids(gemma, "<turn>") == prompt_ids(gemma, "<bos><turn>") == [2, 3]
    assert prompt_ids(llama, "\ufeff<turn>") == [3]


def test_a_seed_repeats_and_another_differs(gemma):
    def sampled(seed, threads):
        return answer(
            gemma.folder, "--temperature", 1, "--max-tokens", 30, "--seed", seed, "--threads", threads
        )["ids"]

    assert sampled(1, 1) == sampled(1, 3) != sampled(2, 1)


def test_the_models_sampling_defaults_apply(llama, tmp_path):
    folder = llama.copy(tmp_path / "model")
    tiny.edit_json(folder / "generation_config.json", do_sample=True, temperature=5.0, top_k=2)
    result = answer(folder, "--max-tokens", 40, "--seed", 1)
    logits = llama.logits(result["prompt_ids"] + result["ids"])[len(result["prompt_ids"]) - 1 : -1]
    ranks = {int((row > row[token] + 0.01).sum()) for row, token in zip(logits, result["ids"], strict=True)}
    assert ranks == {0, 1}


@pytest.mark.parametrize("place", ["config.json", "generation_config.json", "tokenizer_config.json"])
def test_a_stop_id_counts_wherever_it_is_declared(llama, place, tmp_path):
    free = answer(llama.folder, "--max-tokens", 12)["ids"]
    stop = free[-1]
    folder = llama.copy(tmp_path / "model")
    spelling = transformers.PreTrainedTokenizerFast.from_pretrained(folder).convert_ids_to_tokens(stop)
    tiny.edit_json(
        folder / place, **({"eos_token": spelling} if "tokenizer" in place else {"eos_token_id": [stop]})
    )
    prompt_ids = answer(folder, "--max-tokens", 0)["prompt_ids"]
    assert prompt_ids == answer(llama.folder, "--max-tokens", 0)["prompt_ids"]
    result = answer(folder)
    assert (result["ids"], result["finish_reason"]) == (free[: free.index(stop)], "stop")


def test_stop_ids_are_the_union_and_never_a_spelling(gemma, tmp_path):
    folder = gemma.copy(tmp_path / "model")
    text_config = json.loads((folder / "config.json").read_text()) | {"eos_token_id": 10}
    config = {"model_type": "gemma4", "eos_token_id": [11, 12], "text_config": text_config}
    (folder / "config.json").write_text(json.dumps(config))
    tiny.edit_json(folder / "generation_config.json", eos_token_id=13)
    tokenizer = folder / "tokenizer.json"
    tokenizer.write_text(tokenizer.read_text().replace("<eos>", "</s>").replace("<pad>", "<|endoftext|>"))
    tiny.edit_json(folder / "tokenizer_config.json", eos_token={"content": "<turn>"})
    hexane("convert", folder, "-o", tmp_path / "bundle")
    assert json.loads((tmp_path / "bundle/hexane.json").read_text())["stop_ids"] == [3, 10, 11, 12, 13]


def test_a_stop_string_cuts_the_text(llama):
    options = ("--temperature", 1, "--seed", 3, "--max-tokens", 100)
    text = answer(llama.folder, *options)["text"]
    stop = next(
        text[i : i + 2]
        for i in range(10, len(text))
        if text[i : i + 2].isascii() and text[i : i + 2].isalnum()
    )
    result = hexane_json("run", llama.folder, "--stop", "[no,ne]", "--stop", stop, "Hello", *EXACT, *options)
    assert (result["text"], result["finish_reason"]) == (text[: text.index(stop)], "stop")


def test_a_stop_string_may_be_a_control_token(llama):
    options = ("--temperature", 3, "--seed", 1, "--max-tokens", 1500)
    free = answer(llama.folder, *options)["ids"]
    result = answer(llama.folder, *options, "--stop", "<turn>")
    assert (result["ids"], result["finish_reason"]) == (free[: free.index(3)], "stop")


def test_the_models_penalties_apply(family, tmp_path):
    banned = answer(family.folder, "--max-tokens", 1)["ids"]
    folder = family.copy(tmp_path / "model")
    penalties = dict(repetition_penalty=1.7, suppress_tokens=banned)
    tiny.edit_json(folder / "generation_config.json", **penalties)
    result = answer(folder, "--max-tokens", 20)
    prompt = torch.tensor([result["prompt_ids"]])
    expected = family.model.generate(
        prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=20, do_sample=False, **penalties
    )
    assert result["prompt_ids"] + result["ids"] == expected[0].tolist()


def test_settings_that_will_not_hold_are_reported(llama, tmp_path):
    folder = llama.copy(tmp_path / "model", max_position_embeddings=100)
    tiny.edit_json(folder / "generation_config.json", no_repeat_ngram_size=3, num_beams=1)
    warnings = hexane("convert", folder, "-o", tmp_path / "bundle").stderr
    assert "`max_position_embeddings` of 100" in warnings and "no_repeat_ngram_size" in warnings
    assert "num_beams" not in warnings


def test_raw_text_keeps_the_space_that_a_decoder_strips_at_the_start(llama, tmp_path):
    folder = llama.copy(tmp_path / "model")
    words = [f"▁{letter}" for letter in map(chr, range(0x100, 0x200))]
    tokenizer = Tokenizer(models.BPE({word: i for i, word in enumerate(["a", *words])}, []))
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").unlink()
    result = answer(folder, "--raw", "--max-tokens", 3, prompt="a")
    assert result["text"].startswith(" ")
    assert "a" + result["text"] == tokenizer.decode(result["prompt_ids"] + result["ids"])


def test_padded_rows_are_never_sampled(tmp_path):
    model = tiny.make_llama(tmp_path / "model", vocab_size=1000, eos_token_id=None)
    assert max(answer(model.folder, "--temperature", 2, "--max-tokens", 100)["ids"]) < tiny.TOKENIZER_SIZE


def test_prompts_at_the_edge_of_the_context(llama):
    options = ("--raw", "--context", 40)
    for length in [30, 39, 40]:
        result = answer(llama.folder, *options, prompt="a" * length)
        assert (len(result["ids"]), result["finish_reason"]) == (40 - length, "length")
    message = refusal("run", llama.folder, "a" * 41, *options)
    assert "41 tokens" in message and "40" in message and "--context" in message


def test_tokenize_needs_no_weights(llama, tmp_path):
    folder = llama.copy(tmp_path / "model")
    (folder / "model.safetensors").unlink()
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained(folder)
    (tmp_path / "text").write_bytes("<bos>é\r\n".encode())
    assert hexane_json("tokenize", folder, "--file", tmp_path / "text") == tokenizer.encode("<bos>é\r\n")
    (tmp_path / "chat").write_text(json.dumps([{"role": "user", "content": "<turn>"}]))
    assert hexane_json("tokenize", folder, "--messages", tmp_path / "chat").count(3) == 1


def test_equal_input_gives_equal_bytes_and_a_true_manifest(gemma, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    (gemma.copy(tmp_path / "elsewhere") / "LICENSE").write_text("Terms")
    shutil.copytree(tmp_path / "elsewhere", tmp_path / "copy")
    summary = hexane_json("convert", tmp_path / "elsewhere", "-o", first, "--threads", 1)
    hexane("convert", tmp_path / "copy", "-o", second, "--threads", 3)
    hashes = file_hashes(first)
    assert hashes == file_hashes(second)
    assert summary["weights"] == "lut4" and "LICENSE" in hashes
    text = (first / "hexane.json").read_text()
    assert str(tmp_path) not in text
    del hashes["hexane.json"]
    assert {file["path"]: file["sha256"] for file in json.loads(text)["files"]} == hashes


def test_the_cache_is_reused_until_the_checkpoint_or_the_options_change(llama, tmp_path):
    folder = llama.copy(tmp_path / "model")

    def converts(*options):
        result = hexane(
            "run", folder, "Hi", "--max-tokens", 1, *options, env={"HEXANE_CACHE": str(tmp_path / "cache")}
        )
        return "Converting" in result.stderr

    assert [converts(), converts(), converts("--context", 64), converts("--force")] == [
        True,
        False,
        True,
        True,
    ]
    shutil.copy2(llama.folder / "model.safetensors", folder)
    assert converts()
    (folder / "results.json").write_text("{}")
    assert not converts()
    assert len(list(tmp_path.glob("cache/*"))) == 2
    for table in tmp_path.glob("cache/*/embedding_0.safetensors"):
        table.unlink()
    assert converts()


def test_bench_reports_each_package(gemma):
    result = hexane_json("bench", gemma.folder, "--prompt-tokens", 70, "--new-tokens", 3)
    assert min(result[key] for key in ["prefill_tok_s", "decode_tok_s", "load_s", "peak_rss_mb"]) > 0
    assert [chunk["name"] for chunk in result["chunks"]] == [
        "layers_0_3.mlpackage",
        "layers_4_6.mlpackage",
        "head_0.mlpackage",
    ]


def test_the_bar_appears_only_on_a_terminal(llama, tmp_path):
    assert (
        hexane("convert", llama.folder, "-o", tmp_path / "piped").stderr
        == "Measuring activations\nConverting\nMaking the draft table\n"
    )
    terminal, child_end = pty.openpty()
    subprocess.run(
        [BUILD / "hexane", "convert", llama.folder, "-o", tmp_path / "shown"], stderr=child_end, check=True
    )
    assert b"Converting [" in os.read(terminal, 4096)


@pytest.mark.parametrize("command", ["run", "convert", "tokenize", "logits", "predict", "bench"])
def test_help_has_an_example(command):
    assert f"Example:\n  hexane {command} " in hexane(command, "--help").stdout


@pytest.mark.parametrize(
    "words",
    [
        "",
        "dance",
        "run model",
        "run model hi --weights int5",
        "run model hi --top-p 2",
        "run model hi --seed -1",
        "run model hi --raw --system s",
        "convert model",
        "convert model -o out --context many",
        "logits model --ids 1,x -o out",
        "logits model --ids 1 -o out --width 7",
        "tokenize model",
        "tokenize model --file a --messages b",
        "predict model -o out -i x",
    ],
)
def test_wrong_usage_exits_with_2(words):
    result = hexane(*words.split(), status=2)
    assert result.stderr and not result.stdout
