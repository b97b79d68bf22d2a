"""Installs LiteRT-LM in an environment of its own, and runs its benchmark on the CPU."""

import json
import sys
import venv
from dataclasses import dataclass
from pathlib import Path

from measured_run import note, run

BENCH = Path(__file__).resolve().parent
VERSION = "0.20.1"
# The exporter imports TensorFlow without declaring it.
PACKAGES = [f"litert-lm-api=={VERSION}", "litert-torch==0.10.0", "tensorflow-cpu"]

BENCHMARK = """
import json, sys, litert_lm
model, threads, prompt_tokens, new_tokens = sys.argv[1], *map(int, sys.argv[2:])
backend = litert_lm.Backend.CPU(thread_count=threads)
result = litert_lm.Benchmark(model, backend, prefill_tokens=prompt_tokens, decode_tokens=new_tokens).run()
print(json.dumps([result.last_prefill_tokens_per_second, result.last_decode_tokens_per_second]))
"""


@dataclass(frozen=True)
class LiteRt:
    python: Path
    model: Path

    def measure(self, threads: int, prompt_tokens: int, new_tokens: int) -> dict[str, float]:
        result = run(self.python, "-c", BENCHMARK, self.model, threads, prompt_tokens, new_tokens)
        prefill, decode = json.loads(result.output.splitlines()[-1])
        return {"prefill": prefill, "decode": decode, "memory": result.peak_rss_mb}


def prepare_litert(work: Path, checkpoint: Path) -> LiteRt:
    environment = work / f"litert-{VERSION}"
    python = environment / "bin" / "python"
    if not (environment / "installed").exists():
        note(f"Installing LiteRT-LM {VERSION} and its exporter")
        venv.create(environment, clear=True)
        run(sys.executable, "-m", "pip", "--python", python, "install", *PACKAGES)
        (environment / "installed").touch()
    folder = work / f"{checkpoint.name.removesuffix('-checkpoint')}-litert"
    if not folder.exists():
        note(f"Writing {folder}, which takes several minutes")
        run(python, BENCH / "litert_model.py", checkpoint, folder)
    return LiteRt(python, folder / "model.litertlm")
