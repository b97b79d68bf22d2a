"""Measures Hexane's speed beside llama.cpp and coremltools, and prints Markdown tables.

What is missing in the work folder is built first (30 GB in all). The peers' best settings and coremltools'
time are remembered there, in JSON files; remove those to measure them again.

Example: python bench/speed.py --write
"""

import argparse
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from docs_figures import write_section
from random_checkpoint import add_shared_option
from speed_figures import measure_conversion, measure_mobile, measure_precision, measure_predictions
from speed_races import E2B_RACE, LLAMA_1B_RACE, SMOLLM2_RACE, measure_race
from speed_setup import BENCH, Setup
from speed_speculation import measure_acceptance, measure_drafter, measure_speculation

SECTIONS: dict[str, Callable[[Setup], str]] = {
    "e2b": partial(measure_race, E2B_RACE),
    "llama-1b": partial(measure_race, LLAMA_1B_RACE),
    "smollm2": partial(measure_race, SMOLLM2_RACE),
    "precision": measure_precision,
    "conversion": measure_conversion,
    "mobile": measure_mobile,
    "predictions": measure_predictions,
    "acceptance": measure_acceptance,
    "drafter": measure_drafter,
    "speculation": measure_speculation,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    build = BENCH.parent / "build"
    parser.add_argument(
        "--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="default: all"
    )
    counts = {"rounds": 3, "threads": 2, "prompt-tokens": 512, "new-tokens": 64}
    for name, default in counts.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--write", action="store_true", help="put the tables in the manual")
    parser.add_argument("--work", type=Path, default=build / "bench", help="default: build/bench")
    parser.add_argument(
        "--hexane", type=Path, default=build / "release" / "hexane", help="default: build/release/hexane"
    )
    add_shared_option(parser)
    arguments = parser.parse_args()
    for name in counts:
        if getattr(arguments, name.replace("-", "_")) < 1:
            parser.error(f"--{name} must be at least 1")
    if shutil.which(arguments.hexane.absolute()) is None:
        parser.error(f"{arguments.hexane} is not a program; build the release preset, or give --hexane")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    setup = Setup(
        program=arguments.hexane.absolute(),
        work=arguments.work.absolute(),
        shared=arguments.shared,
        threads=arguments.threads,
        rounds=arguments.rounds,
        prompt_tokens=arguments.prompt_tokens,
        new_tokens=arguments.new_tokens,
    )
    setup.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.sections:
        text = SECTIONS[name](setup)
        print(text, flush=True)
        if arguments.write:
            write_section("mobile.md" if name == "mobile" else "performance.md", name, text)


if __name__ == "__main__":
    main()
