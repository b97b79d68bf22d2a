"""Measures what compression loses, beside coremltools' k-means and llama.cpp, and prints Markdown tables.

Results are kept in the work folder. The tables show all that are current, whichever run measured them:
Hexane's last until its binary changes, and the peers' until the model, the text or the peer does.

Example: python bench/quality.py --write
"""

import argparse
import hashlib
import importlib.metadata
import json
import math
import shutil
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import llama_peer
from docs_figures import write_plot, write_section
from hub_files import download
from measured_run import note, run
from quality_report import ResultsByModel, markdown, plot
from quality_texts import write_texts
from quality_variants import COREMLTOOLS, Result, Variant, all_variants
from safetensors import safe_open

BENCH = Path(__file__).resolve().parent
GEMMA3 = "Gemma 3 270M"
MODELS = {size: f"SmolLM2-{size}-Instruct" for size in ("1.7B", "360M", "135M")} | {"gemma3": GEMMA3}
# The larger the model, the fewer variants are worth their time. The peers take only Llama's architecture.
COMMON = ["lut4", "lut4-calibrated", "lut3-calibrated", "q4_k_m"]
USUAL_VARIANTS = {
    "1.7B": COMMON,
    "360M": [*COMMON, "lut4-int4-embeddings", "q4_0"],
    "135M": [*COMMON, "int8", "lut6", "lut3", "kmeans-32", "q4_0"],
    "gemma3": ["lut4", "lut4-int4-embeddings", "lut4-calibrated"],
}

Record = dict[str, Any]


def checkpoint_of(model: str) -> Path:
    if model == GEMMA3:
        # In another process, to keep this one small.
        return Path(run(sys.executable, BENCH / "gemma3_checkpoint.py").output.splitlines()[-1])
    files = ["config.json", "generation_config.json", "tokenizer*.json", "model*.safetensors"]
    return download(f"HuggingFaceTB/{model}", files)


def combined(reports: dict[str, Record]) -> Record:
    """Joins the scores on each text, with every token counting alike."""
    weights = [report["tokens"] for report in reports.values()]

    def mean(name: str) -> float:
        return statistics.fmean([report[name] for report in reports.values()], weights)

    def geometric_mean(name: str) -> float:
        return math.exp(statistics.fmean([math.log(report[name]) for report in reports.values()], weights))

    return {
        "kl": mean("kl"),
        "kl_by_text": {kind: report["kl"] for kind, report in reports.items()},
        "top1": mean("top1"),
        "perplexity": geometric_mean("perplexity"),
        "reference_perplexity": geometric_mean("reference_perplexity"),
        "tokens": sum(weights),
    }


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def streamed_weight_count(checkpoint: Path) -> int:
    """Of the projections and the head, which is as large as the embedding."""
    count = 0
    for path in checkpoint.glob("*.safetensors"):
        with safe_open(path, "numpy") as file:
            shapes = [file.get_slice(name).get_shape() for name in set(file.keys()) - {"lm_head.weight"}]
        count += sum(math.prod(shape) for shape in shapes if len(shape) == 2)
    return count


def recall(path: Path, key: object) -> Record | None:
    stored = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return stored["value"] if stored.get("key") == key else None


def remember(path: Path, key: object, compute: Callable[[], Record]) -> Record:
    if (known := recall(path, key)) is not None:
        return known
    # What the old record describes is about to be overwritten.
    path.unlink(missing_ok=True)
    value = compute()
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps({"key": key, "value": value}, indent=1), encoding="utf-8")
    partial.replace(path)
    return value


@dataclass(frozen=True)
class Setup:
    hexane: Path
    work: Path
    texts: dict[str, Path]
    tokens: int
    threads: int

    def call(self, cache: Path, *arguments: object) -> list[object]:
        return ["env", f"HEXANE_CACHE={cache}", self.hexane, *arguments, "--threads", self.threads]


class Trial:
    """One variant of one model: compressed, then scored."""

    def __init__(self, setup: Setup, model: str, checkpoint: Path, variant: Variant) -> None:
        self.setup, self.checkpoint, self.variant = setup, checkpoint, variant
        self.folder = setup.work / "quality" / model / variant.name
        self.weights = self.folder / "weights"
        self.count = streamed_weight_count(checkpoint)
        self.options = list(variant.options)
        if variant.budget_bits is not None:
            self.options += ["--budget", f"{self.count * variant.budget_bits / 8e6:.0f}MB"]
        if not variant.is_peer:
            maker = [digest(setup.hexane), setup.threads]
        elif variant.series == COREMLTOOLS:
            maker = [importlib.metadata.version("coremltools")]
        else:
            maker = [llama_peer.VERSION]
        # A snapshot's folder is named after its revision.
        self.weights_key = [checkpoint.name, *maker, *self.options]
        self.score_key = [*self.weights_key, *map(digest, setup.texts.values()), setup.tokens]

    def compress(self) -> Record:
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(self.weights, ignore_errors=True)
        if self.variant.is_peer:
            script = [sys.executable, BENCH / "quality_peers.py", "--work", self.setup.work]
            output = run(*script, self.variant.name, self.checkpoint, self.weights).output
            return {"streamed_bytes": int(output.split()[-1])}
        # Calibration writes its text into the cache. Emptying it makes this variant's time include that.
        cache = self.folder.parent / "cache"
        if self.variant.name == "lut4-calibrated":
            shutil.rmtree(cache, ignore_errors=True)
        # A draft table has no bearing on quality, and would hide the time that compression takes.
        options = [*self.options, "--draft-table", "off"]
        conversion = run(
            *self.setup.call(cache, "convert", self.checkpoint, "-o", self.weights, *options, "--json")
        )
        summary = json.loads(conversion.output)
        return {
            "streamed_bytes": sum(chunk["weight_bytes"] for chunk in summary["chunks"]),
            "closing_kl": summary["quality"]["kl"],
            "convert_seconds": conversion.seconds,
            "convert_rss_mb": conversion.peak_rss_mb,
        }

    def score(self) -> Record:
        record = remember(self.folder / "weights.json", self.weights_key, self.compress)
        cache = self.setup.work / "quality" / "cache"
        # At fp32 only the weights differ: `fast` would also round our activations, and not the peers'.
        model = [
            self.weights,
            "--precision",
            "fp32",
            *(["--weights", "fp16"] if self.variant.is_peer else []),
        ]
        against = ["--reference", self.checkpoint, "--max-tokens", self.setup.tokens, "--json"]
        reports = {
            kind: json.loads(run(*self.setup.call(cache, "eval", *model, *against, "--text", text)).output)
            for kind, text in self.setup.texts.items()
        }
        return record | combined(reports)

    def measure(self, again: bool) -> None:
        if again:
            (self.folder / "score.json").unlink(missing_ok=True)
        remember(self.folder / "score.json", self.score_key, self.score)

    def result(self) -> Result | None:
        record = recall(self.folder / "score.json", self.score_key)
        if record is None:
            return None
        return Result(self.variant, bits_per_weight=8 * record["streamed_bytes"] / self.count, **record)


def check_comparable(model: str, results: list[Result]) -> None:
    """Peers' scores outlive the binary that gave them, so they must have met the same reference."""
    first = results[0]
    for result in results:
        same = math.isclose(result.reference_perplexity, first.reference_perplexity, rel_tol=1e-3)
        if result.tokens != first.tokens or not same:
            names = f"{first.variant.name} and {result.variant.name}"
            sys.exit(f"{model}: {names} were scored against different references; run with --rescore")


def parse_arguments() -> tuple[argparse.Namespace, list[Variant]]:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    build = BENCH.parent / "build"
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="default: all")
    parser.add_argument(
        "--variants",
        nargs="*",
        help="those to measure, such as lut4 lut4-calibrated q4_0; default: some for each model",
    )
    parser.add_argument(
        "--budgets", nargs="*", type=float, default=[3.5], help="bits per weight; default: 3.5"
    )
    parser.add_argument("--tokens", type=int, default=700, help="of each text; default: 700")
    parser.add_argument("--threads", type=int, default=2, help="default: 2")
    parser.add_argument("--rescore", action="store_true", help="score again, without compressing again")
    parser.add_argument(
        "--write", action="store_true", help="put the tables and a plot in docs/compression.md"
    )
    parser.add_argument("--work", type=Path, default=build / "bench", help="default: build/bench")
    parser.add_argument(
        "--hexane", type=Path, default=build / "release" / "hexane", help="default: build/release/hexane"
    )
    arguments = parser.parse_args()
    variants = all_variants(arguments.budgets)
    names = [variant.name for variant in variants]
    if unknown := set(arguments.variants or []) - set(names):
        parser.error(f"no variant is called {min(unknown)}; choose from {', '.join(names)}")
    if arguments.tokens < 2 or arguments.threads < 1:
        parser.error("--tokens must be at least 2, and --threads at least 1")
    if shutil.which(arguments.hexane.absolute()) is None:
        parser.error(f"{arguments.hexane} is not a program; build the release preset, or give --hexane")
    return arguments, variants


def main() -> None:
    arguments, variants = parse_arguments()
    work = arguments.work.absolute()
    models: ResultsByModel = {}
    for size in arguments.models:
        model = MODELS[size]
        checkpoint = checkpoint_of(model)
        texts = write_texts(work / "quality", has_chat_template=model != GEMMA3)
        setup = Setup(arguments.hexane.absolute(), work, texts, arguments.tokens, arguments.threads)
        wanted = USUAL_VARIANTS[size] if arguments.variants is None else arguments.variants
        trials = [Trial(setup, model, checkpoint, variant) for variant in variants]
        for trial in trials:
            if trial.variant.name in wanted:
                note(f"{model}: {trial.variant.name}")
                trial.measure(arguments.rescore)
        if results := [result for trial in trials if (result := trial.result())]:
            check_comparable(model, results)
            models[model] = results
    if not models:
        sys.exit(f"{work} has no current results; name some --variants")

    print(markdown(models))
    if arguments.write:
        write_plot("quality.svg", plot(models))
        image = "![KL divergence against bits per weight](images/quality.svg)"
        write_section("compression.md", "quality", f"{image}\n\n{markdown(models)}")


if __name__ == "__main__":
    main()
