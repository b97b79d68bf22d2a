"""Speculative decoding: the tokens that a pass yields on real models, and the time that this saves."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from docs_figures import table
from measured_run import note, run
from speculation_prompts import OPEN_QUESTIONS, PROMPTS
from speed_setup import E2B, SMOLLM2_1_7B, SMOLLM2_135M, SMOLLM2_360M, Record, Setup, record, summary

ANSWER_TOKENS = 128
# An answer loops if more than this share of its runs of LOOP_LENGTH tokens have come before.
LOOP_LENGTH = 8
LOOP_SHARE = 0.1
# john-rocky/coreai-model-zoo, gemma4-mixedbit-qat-transplant.md: E2B's own drafter, with 7 drafts a pass.
PUBLISHED_DRAFTER_RATE = 3.31


def generate(setup: Setup, bundle: Path, prompt: str, *options: object) -> Record:
    return setup.report("run", bundle, prompt, "--max-tokens", ANSWER_TOKENS, "--seed", 1, *options)


def loops(ids: list[int]) -> bool:
    runs = [tuple(ids[start : start + LOOP_LENGTH]) for start in range(len(ids) - LOOP_LENGTH + 1)]
    return len(runs) - len(set(runs)) > LOOP_SHARE * len(runs)


def decoded_tokens(answers: Sequence[Record]) -> float:
    return float(sum(answer["tokens_per_pass"] * answer["steps"] for answer in answers))


def tokens_per_pass(answers: Sequence[Record]) -> float:
    return decoded_tokens(answers) / sum(int(answer["steps"]) for answer in answers)


def acceptance_column(setup: Setup, bundle: Path) -> tuple[list[str], float]:
    """The cells, and the greedy rate on open questions."""

    def answers(prompts: list[str], temperature: float) -> list[Record]:
        note(f"{bundle.name}: {len(prompts)} answers at temperature {temperature}")
        return [
            generate(setup, bundle, each, "--widths", 8, "--temperature", temperature) for each in prompts
        ]

    free = [[each for each in answers(OPEN_QUESTIONS, heat) if not loops(each["ids"])] for heat in (0, 0.7)]
    cells = [f"{tokens_per_pass(kept):.2f} ({len(kept)} answers)" for kept in free]
    cells += [f"{tokens_per_pass(answers(PROMPTS[kind], 0)):.2f}" for kind in ("Editing", "Extraction")]
    return cells, tokens_per_pass(free[0])


def predicted_speed(setup: Setup, rate: float, *options: object) -> list[str]:
    command = ["inspect", setup.checkpoint(E2B), "--chip", "a19-pro", "--tokens-per-pass", f"{rate:.2f}"]
    report = record(run(setup.program, *command, *options, "--json").output)
    parts = report["speculation"]
    times = [f"{parts[name]:.1f}" for name in ("calls_ms", "host_ms", "drafting_ms")]
    return [f"{rate:.2f}", *times, f"{report['speculative_tok_s']:.1f}"]


def measure_acceptance(setup: Setup) -> str:
    models = {SMOLLM2_360M: "int8", SMOLLM2_1_7B: "lut4"}
    columns, rates = zip(
        *(acceptance_column(setup, setup.bundle(*each)) for each in models.items()), strict=True
    )
    kinds = [
        "Open questions, greedy",
        "Open questions, temperature 0.7",
        "Editing, greedy",
        "Extraction, greedy",
    ]
    header = ["Tokens a pass", *(f"{model}, `{weights}`" for model, weights in models.items())]
    drafter = ["--drafter", setup.drafter()]
    predictions = [
        ["The draft table, at the lower greedy rate above", *predicted_speed(setup, min(rates))],
        ["Its drafter, at the published rate", *predicted_speed(setup, PUBLISHED_DRAFTER_RATE, *drafter)],
    ]
    predicted = ["Guesses from", "Tokens a pass", "Calls, ms", "Host, ms", "Drafting, ms", "Predicted tok/s"]
    return (
        f"At width 8, with answers of up to {ANSWER_TOKENS} tokens to {len(OPEN_QUESTIONS)} "
        "open questions, and to "
        "two prompts of each other kind.\n"
        f"An answer to an open question is left out if over {LOOP_SHARE:.0%} of its "
        f"runs of {LOOP_LENGTH} tokens "
        "are repeats.\n\n"
        f"{table(header, zip(kinds, *columns, strict=True))}\n"
        "Gemma 4 E2B at `lut4` on an A19 Pro, at context 2048, if it accepted guesses at those rates:\n\n"
        f"{table(predicted, predictions)}"
    )


def speed_row(setup: Setup, bundle: Path, prompts: list[str], temperature: float) -> list[str]:
    """Each answer is written four times, as on, off, off, on, so that a drift in speed cancels."""
    gains, speculating = [], []
    are_the_same = True
    for prompt in prompts * setup.rounds:
        modes = ("on", "off", "off", "on")
        runs = [
            generate(setup, bundle, prompt, "--temperature", temperature, "--speculate", mode)
            for mode in modes
        ]
        seconds = [float(each["decode_s"]) for each in runs]
        gains.append((seconds[1] + seconds[2]) / (seconds[0] + seconds[3]))
        speculating += [runs[0], runs[3]]
        are_the_same = are_the_same and all(each["ids"] == runs[0]["ids"] for each in runs)
    return [f"{tokens_per_pass(speculating):.2f}", summary(gains), "yes" if are_the_same else "no"]


def measure_speculation(setup: Setup) -> str:
    cases = {
        "Editing, greedy": (PROMPTS["Editing"], 0.0),
        "Open questions, greedy": (OPEN_QUESTIONS[:2], 0.0),
        "Open questions, temperature 2": (OPEN_QUESTIONS[:2], 2.0),
    }
    rows = []
    for model, weights in ((SMOLLM2_135M, "lut4"), (SMOLLM2_360M, "int8")):
        for kind, (prompts, temperature) in cases.items():
            note(f"{model}: {kind}")
            cells = speed_row(setup, setup.bundle(model, weights), prompts, temperature)
            rows.append([f"{model}, `{weights}`", kind, *cells])
    header = ["Model", "Prompts", "Tokens a pass", "Speed with / without", "Same tokens"]
    return (
        f"On {setup.threads} threads, with two prompts of each kind in {setup.rounds} rounds. "
        f"Each answer is a new process, so it includes\nmeasuring the costs.\n\n{table(header, rows)}"
    )


def measure_drafter(setup: Setup) -> str:
    bundle = setup.bundle(E2B, "lut4", with_drafter=True)
    rows = []
    for prompt_tokens in (512, 2040):
        lengths = ["--prompt-tokens", prompt_tokens, "--new-tokens", 2]
        reports = [setup.report("bench", bundle, *lengths) for _ in range(setup.rounds)]
        rows.append(
            [f"One draft after {prompt_tokens} tokens", summary([each["draft_ms"] for each in reports])]
        )
    search = statistics.median(each["logit_search_ms"] for each in reports)
    rows.append(["Finding the 8 largest of 262144 logits", f"{search:.3f}"])
    return f"Gemma 4 E2B and its drafter with random weights, on one core:\n\n{table(['', 'ms'], rows)}"
