"""Prefill and decoding beside llama.cpp, and for Gemma 4 beside LiteRT-LM."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace

import litert_peer
from docs_figures import table
from llama_peer import DECODE_CHOICES, PACKAGE, PREFILL_CHOICES, VERSION, LlamaBench, build_llama_program
from measured_run import note
from quality import remember
from speed_setup import E2B, LLAMA_1B, SMOLLM2_135M, Setup, ratios, script, summary


@dataclass(frozen=True)
class Race:
    title: str
    model: str
    weights: str
    gguf_kind: str
    # Layers repeat, so these few choose llama-bench's settings as well as all would.
    tuning_layers: int
    with_litert: bool = False


E2B_RACE = Race("Gemma 4 E2B with random weights", E2B, "lut4", "q4_0", 5, with_litert=True)
LLAMA_1B_RACE = Race("Llama 3.2 1B's shape with random weights", LLAMA_1B, "lut4", "q4_0", 2)
SMOLLM2_RACE = Race(SMOLLM2_135M, SMOLLM2_135M, "int8", "q8_0", 10)


def best_settings(setup: Setup, race: Race, llama: LlamaBench) -> tuple[str, str]:
    """For prefill, and for decoding."""
    prefill = f"-p {setup.prompt_tokens} -n 0"
    # Filling the cache warms the model up.
    decode = f"-p 0 -n {setup.new_tokens} -d {setup.prompt_tokens} --no-warmup"

    def tune() -> dict[str, str]:
        shallow = replace(llama, model=setup.gguf(race.model, race.gguf_kind, race.tuning_layers))
        return {
            "prefill": shallow.tune(prefill, PREFILL_CHOICES),
            "decode": shallow.tune(decode, DECODE_CHOICES),
        }

    best = remember(
        setup.work / f"{race.model}-settings.json", [VERSION, setup.threads, prefill, decode], tune
    )
    return best["prefill"], best["decode"]


def measure_race(race: Race, setup: Setup) -> str:
    program = build_llama_program(setup.work, "llama-bench")
    # Only with Q4_0 weights does llama.cpp name its kernel.
    probe = setup.gguf(LLAMA_1B_RACE.model, LLAMA_1B_RACE.gguf_kind, LLAMA_1B_RACE.tuning_layers)
    cpu, kernel = LlamaBench(program, probe, setup.threads).identify()
    llama = LlamaBench(program, setup.gguf(race.model, race.gguf_kind), setup.threads)
    prefill_options, decode_options = best_settings(setup, race, llama)
    litert = (
        litert_peer.prepare_litert(setup.work, setup.checkpoint(race.model)) if race.with_litert else None
    )
    bundle = setup.bundle(race.model, race.weights)
    lengths = ["--prompt-tokens", setup.prompt_tokens, "--new-tokens", setup.new_tokens]

    ours: dict[str, list[float]] = defaultdict(list)
    theirs: dict[str, list[float]] = defaultdict(list)
    googles: dict[str, list[float]] = defaultdict(list)
    bandwidth = []
    # Taking turns spreads any drift in the machine's speed over both.
    for number in range(1, setup.rounds + 1):
        note(f"{race.model}: round {number} of {setup.rounds}")
        bandwidth.append(float(script("read_bandwidth.py", setup.threads).output))
        result = setup.hexane("bench", bundle, "--backend", "cpu", "--head", "full", *lengths)
        report = json.loads(result.output)
        streamed = sum(chunk["weight_bytes"] for chunk in report["chunks"] if chunk["decode_ms"] > 0)
        ours["prefill"].append(report["prefill_tok_s"])
        ours["decode"].append(report["decode_tok_s"])
        ours["stream"].append(streamed * report["decode_tok_s"] / 1e9)
        ours["load"].append(report["load_s"])
        ours["memory"].append(result.peak_rss_mb)
        decode = llama.measure(decode_options)
        theirs["decode"].append(decode.tokens_per_second)
        theirs["memory"].append(decode.peak_rss_mb)
        theirs["prefill"].append(llama.measure(prefill_options).tokens_per_second)
        if litert:
            for name, value in litert.measure(setup.threads, setup.prompt_tokens, setup.new_tokens).items():
                googles[name].append(value)

    def compared(title: str, name: str) -> list[str]:
        cells = [title, summary(ours[name])]
        for peer in (theirs, googles) if litert else (theirs,):
            cells += [summary(peer[name]), summary(ratios(ours[name], peer[name]))]
        return cells

    rows = [
        compared(f"Prefill of {setup.prompt_tokens} tokens, tok/s", "prefill"),
        compared(f"Decode of {setup.new_tokens} tokens after them, tok/s", "decode"),
        compared("Peak resident memory, MB", "memory"),
    ]
    header = ["", f"Hexane, `{race.weights}`", f"llama.cpp, {race.gguf_kind.upper()}", "Ratio"]
    litert_note = ""
    if litert:
        header += ["LiteRT-LM, int4", "Ratio"]
        litert_note = (
            f"LiteRT-LM {litert_peer.VERSION} ran its own benchmark, on the same checkpoint "
            "as litert-torch exports it: "
            "4 bits with a scale for each row,\nprefill in steps of 128, and a cache of 1024.\n"
        )
    rows.append(["Load, s", summary(ours["load"]), *[""] * (len(header) - 2)])
    shares = [100 * share for share in ratios(ours["stream"], bandwidth)]
    return (
        f"{race.title}, on {setup.threads} threads of {cpu}, in {setup.rounds} rounds:\n\n"
        f"{table(header, rows)}\n"
        f"Decoding reads {streamed / 1e6:.0f} MB of weights for each token, "
        f"at {summary(shares)} percent of the\n"
        f"{summary(bandwidth)} GB/s that the fastest of six plain reads of memory reached "
        "in the same rounds.\n"
        f"llama.cpp is from {PACKAGE} {VERSION}, built for this processor (its Q4_0 kernel is `{kernel}`).\n"
        f"llama-bench ran with `{prefill_options}` and `{decode_options}`.\n"
        f"{litert_note}"
    )
