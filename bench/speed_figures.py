"""The figures that need no rounds: the error of `fast`, conversion, and the Neural Engine's predictions."""

import importlib.metadata
import math

from docs_figures import table
from gemma4_shape import read_text_config
from measured_run import run
from quality import remember
from quality_texts import prose_text
from random_gguf import used_shapes
from speed_setup import E2B, E2B_MOBILE, SMOLLM2_135M, Record, Setup, record, script

COREMLTOOLS_SHARE = 0.25


def measure_precision(setup: Setup) -> str:
    text = setup.work / "precision.txt"
    text.write_text(prose_text(), encoding="utf-8")
    rows = []
    for weights in ("int8", "lut4"):
        bundle = setup.bundle(SMOLLM2_135M, weights)
        options = ["--precision", "fast", "--text", text, "--max-tokens", setup.prompt_tokens]
        report = setup.report("eval", bundle, "--reference", bundle, *options)
        rows.append([f"`{weights}`", f"{report['kl']:.4f}", f"{report['top1']:.1%}"])
    header = ["Weights", "KL divergence", "Same likeliest token"]
    return f"{SMOLLM2_135M} at `fast` against `fp32`, on {report['tokens']} tokens:\n\n{table(header, rows)}"


def time_coremltools(setup: Setup) -> Record:
    def measure() -> Record:
        result = script("coremltools_conversion.py", setup.checkpoint(E2B), "--share", COREMLTOOLS_SHARE)
        return record(result.output.splitlines()[-1]) | {"peak_rss_mb": result.peak_rss_mb}

    key = [importlib.metadata.version("coremltools"), COREMLTOOLS_SHARE]
    return remember(setup.work / "coremltools-conversion.json", key, measure)


def measure_conversion(setup: Setup) -> str:
    ours = setup.conversions[setup.bundle(E2B, "lut4")]
    part = time_coremltools(setup)
    shapes = used_shapes(read_text_config(setup.checkpoint(E2B)))
    del shapes["embed_tokens_per_layer.weight"]  # Looked up on the host. The other embedding is the head.
    weights = sum(math.prod(shape) for shape in shapes.values() if len(shape) == 2)
    seconds = (part["convert_s"] + part["palettise_s"]) * weights / part["weights"] / setup.threads
    gain = seconds / ours.seconds
    rows = [
        ["Time, s", f"{ours.seconds:.0f}", f"{seconds:.0f}, scaled", f"{gain:.1f}"],
        [
            "Peak resident memory, MB",
            f"at most {ours.peak_rss_mb:.0f}",
            f"{part['peak_rss_mb']:.0f} for the part",
            "",
        ],
    ]
    header = ["", "Hexane", f"coremltools {importlib.metadata.version('coremltools')}", "Ratio"]
    return (
        f"Gemma 4 E2B with random weights to 4-bit palettes, on {setup.threads} threads, once:\n\n"
        f"{table(header, rows)}\n"
        f"coremltools was timed on a part: {COREMLTOOLS_SHARE:.0%} of the rows in the first layer, or "
        f"{part['weights'] / 1e6:.1f} million weights. It took {part['convert_s']:.1f} s of one processor\n"
        f"to convert them, and {part['palettise_s']:.1f} s to palettise them with k-means in groups of 32 "
        f"rows. That is scaled to the {weights / 1e6:.0f} million\nweights of the layers and the head, and "
        "divided by the number of threads. Hexane's time is the whole command, which\n"
        "also calibrates, writes the embeddings and the draft table, and checks the result.\n"
    )


def measure_mobile(setup: Setup) -> str:
    def column(model: str, weights: str) -> list[str]:
        bundle = setup.bundle(model, weights)
        conversion = setup.conversions[bundle]
        streamed = sum(chunk["weight_bytes"] for chunk in record(conversion.output)["chunks"])
        size = sum(path.stat().st_size for path in bundle.rglob("*") if path.is_file())
        forecast = record(run(setup.program, "inspect", bundle, "--chip", "a19-pro", "--json").output)
        return [
            f"{size / 1e9:.2f}",
            f"{streamed / 1e6:.0f}",
            f"{conversion.seconds:.0f} s, {conversion.peak_rss_mb:.0f} MB",
            f"{forecast['ane_ops']} of {forecast['ops']}",
            f"{forecast['decode_tok_s']:.1f}",
        ]

    names = [
        "Bundle, GB",
        "Weights read for each token, MB",
        f"Conversion on {setup.threads} threads",
        "Ops on an A19 Pro's Neural Engine, predicted",
        "Decode there, tok/s, predicted",
    ]
    rows = zip(names, column(E2B_MOBILE, "auto"), column(E2B, "lut4"), strict=True)
    header = ["", "From the mobile format", "From bf16, at `lut4`"]
    return f"Gemma 4 E2B with random weights:\n\n{table(header, rows)}"


def measure_predictions(setup: Setup) -> str:
    def inspect(head: str, context: int) -> Record:
        options = ["--chip", "a19-pro", "--weights", "lut4", "--head", head, "--context", context]
        return record(run(setup.program, "inspect", setup.checkpoint(E2B), *options, "--json").output)

    full, short, long = inspect("full", 2048), inspect("short", 2048), inspect("full", 8192)
    rows = [
        ["Memory traffic for each token, full head, GB", f"{full['traffic_bytes'] / 1e9:.3f}"],
        ["Memory traffic for each token, short head, GB", f"{short['traffic_bytes'] / 1e9:.3f}"],
        ["Decode, full head, tok/s", f"{full['decode_tok_s']:.1f}"],
        ["Decode, short head, tok/s", f"{short['decode_tok_s']:.1f}"],
        ["Decode, full head, context 8192, tok/s", f"{long['decode_tok_s']:.1f}"],
        [f"Prefill of {full['prompt_tokens']} tokens, tok/s", f"{full['prefill_tok_s']:.1f}"],
    ]
    widths = ", ".join(map(str, full["widths"]))
    return f"Gemma 4 E2B at `lut4` on an A19 Pro, at context 2048 and iOS's widths ({widths}):\n\n" + table(
        ["", "Predicted"], rows
    )
