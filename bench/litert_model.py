"""Exports a Gemma 4 checkpoint for LiteRT-LM, with 4-bit weights and a scale for each row.

It runs in the environment that litert_peer.py makes. E2B takes about 45 GB of disk meanwhile.

Example: python bench/litert_model.py build/bench/e2b-checkpoint build/bench/e2b-litert
"""

import argparse
import importlib
import shutil
import tempfile
from pathlib import Path
from typing import Any

EXPORTER = "litert_torch.generative.export_hf"


def give_tensors_unique_names(generator: Any) -> None:  # noqa: ANN401
    """The only converter that fits E2B in 24 GB repeats tensor names, which the quantiser refuses."""
    for number, graph in enumerate(generator.float_model.subgraphs):
        for index, tensor in enumerate(graph.tensors):
            tensor.name = b"%s_%d_%d" % (tensor.name, number, index)


def remove_floats_as_it_goes() -> None:
    library: Any = importlib.import_module(f"{EXPORTER}.core.export_lib")
    quantise = library.quantize_model

    def quantise_and_remove(path: str, recipe: str) -> str:
        for folder in Path(path).parent.glob("*_intermediates"):
            shutil.rmtree(folder)
        result = str(quantise(path, recipe))
        Path(path).unlink()
        return result

    library.quantize_model = quantise_and_remove


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("folder", type=Path)
    arguments = parser.parse_args()
    quantiser: Any = importlib.import_module("ai_edge_quantizer.params_generator")
    quantiser.ParamsGenerator._check_tensor_names_are_unique = give_tensors_unique_names
    remove_floats_as_it_goes()
    # The folder appears whole or not at all.
    with tempfile.TemporaryDirectory(dir=arguments.folder.parent) as scratch:
        importlib.import_module(f"{EXPORTER}.export").export(
            model=str(arguments.checkpoint),
            output_dir=f"{scratch}/model",
            prefill_lengths=[128],
            cache_length=1024,
            quantization_recipe="dynamic_wi4_afp32",
            externalize_embedder=True,
            single_token_embedder=True,
            export_vision_encoder=False,
            export_audio_encoder=False,
            use_jinja_template=False,
            use_v2=True,
        )
        Path(scratch, "model").rename(arguments.folder)


if __name__ == "__main__":
    main()
