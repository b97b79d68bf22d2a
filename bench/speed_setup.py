"""What the speed benchmark's sections share: the models, made once in the work folder, and summaries."""

import json
import statistics
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hub_files import download
from measured_run import Run, note, run

BENCH = Path(__file__).resolve().parent
E2B, E2B_MOBILE, LLAMA_1B = "e2b", "e2b-mobile", "llama-1b"
SMOLLM2_135M, SMOLLM2_360M = "SmolLM2-135M-Instruct", "SmolLM2-360M-Instruct"
SMOLLM2_1_7B = "SmolLM2-1.7B-Instruct"

Record = dict[str, Any]


def record(text: str) -> Record:
    return dict(json.loads(text))


def script(name: str, *arguments: object) -> Run:
    """In another process, to keep this one small."""
    return run(sys.executable, BENCH / name, *arguments)


def summary(values: Sequence[float]) -> str:
    """The median, then the range."""
    median = statistics.median(values)
    if abs(median) >= 200:
        decimals = 0
    elif abs(median) >= 10:
        decimals = 1
    else:
        decimals = 2
    return f"{median:.{decimals}f} ({min(values):.{decimals}f} to {max(values):.{decimals}f})"


def ratios(above: Sequence[float], below: Sequence[float]) -> list[float]:
    return [one / other for one, other in zip(above, below, strict=True)]


@dataclass
class Setup:
    program: Path
    work: Path
    shared: Path
    threads: int
    rounds: int
    prompt_tokens: int
    new_tokens: int
    conversions: dict[Path, Run] = field(default_factory=dict)

    def hexane(self, *arguments: object) -> Run:
        return run(self.program, *arguments, "--threads", self.threads, "--json")

    def report(self, command: str, bundle: Path, *options: object) -> Record:
        return record(self.hexane(command, bundle, *options, "--backend", "cpu").output)

    def checkpoint(self, model: str) -> Path:
        if model not in (E2B, E2B_MOBILE, LLAMA_1B):
            files = ["config.json", "generation_config.json", "tokenizer*.json", "model*.safetensors"]
            return download(f"HuggingFaceTB/{model}", files)
        folder = self.work / f"{model}-checkpoint"
        if not folder.exists():
            note(f"Writing {folder}")
            if model in (E2B, E2B_MOBILE):
                script("random_checkpoint.py", model, folder, "--shared", self.shared)
            else:
                script("llama_models.py", "1b", self.checkpoint(SMOLLM2_135M), folder)
        return folder

    def drafter(self) -> Path:
        folder = self.work / "e2b-drafter"
        if not folder.exists():
            note(f"Writing {folder}")
            script("random_drafter.py", folder, "--shared", self.shared)
        return folder

    def gguf(self, model: str, kind: str, layers: int | None = None) -> Path:
        path = self.work / (f"{model}-{kind}-{layers}-layers.gguf" if layers else f"{model}-{kind}.gguf")
        if not path.exists():
            note(f"Writing {path}")
            writer = ["random_gguf.py"] if model == E2B else ["llama_models.py", kind]
            script(*writer, self.checkpoint(model), path, *(["--layers", layers] if layers else []))
        return path

    def bundle(self, model: str, weights: str, *, with_drafter: bool = False) -> Path:
        """Converted once in each run, so that it is this binary's."""
        folder = self.work / (f"{model}-{weights}-drafter" if with_drafter else f"{model}-{weights}")
        if folder not in self.conversions:
            checkpoint = self.checkpoint(model)
            note(f"Converting to {folder}")
            options: list[object] = ["--weights", weights, "--force"]
            if with_drafter:
                options += ["--drafter", self.drafter()]
            self.conversions[folder] = self.hexane("convert", checkpoint, "-o", folder, *options)
        return folder
