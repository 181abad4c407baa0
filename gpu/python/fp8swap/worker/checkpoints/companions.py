"""Copies the files that stand beside a model's weights."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from .source import Source

_OTHER_WEIGHTS = re.compile(
    r"(.*/)?(onnx|openvino|coreml|original)/.*|.*\.(onnx(_data)?|gguf|h5|msgpack|ot|tflite|keras)"
    r"|[^/]*\.(safetensors|bin)(\.index\.json)?|[^/]*\.(pt|pth|ckpt|nemo)|adapter_config\.json"
)
_HIDDEN = re.compile(r"(.*/)?(\.|__pycache__/).*")

# What training leaves in a folder may hold the user's data. A model on the Hub is public as it is.
_FROM_TRAINING = re.compile(
    r"(checkpoint-|global_step)\d+/.*|(runs|wandb|logs?)/.*|trainer_state\.json"
    r"|.*\.(csv|tsv|jsonl|ndjson|parquet|arrow|log|pkl|ipynb|gz|zip)"
    r"|(?!.*\.py$)(.*[-_./])?(data|datasets?|train|valid|validation|eval|test|results|predictions)[-_./].*"
)

_ORIGINAL_CARD = "fp8swap/original-README.md"


def _is_private(name: str, source: Source, data: list[Path]) -> bool:
    path = Path(source.name, name).resolve()
    return bool(_FROM_TRAINING.fullmatch(name)) or any(map(path.is_relative_to, data))


def copy_companions(source: Source, folder: Path, data: list[Path]) -> Iterator[str]:
    """All but the weights and config.json, and the `data` that was measured. It yields notes."""
    names, is_whole = source.list_files()
    left_out = []
    for name in names:
        if name == "config.json" or _OTHER_WEIGHTS.fullmatch(name) or _HIDDEN.fullmatch(name):
            continue
        if source.is_local and _is_private(name, source, data):
            left_out.append(name.partition("/")[0])
            continue

        target = folder / (_ORIGINAL_CARD if name == "README.md" else name)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source.fetch(name), target)

    if left_out:
        named = ", ".join(list(dict.fromkeys(left_out))[:8])
        yield f"These may hold your data, and were not copied: {named}."
    if not is_whole:
        yield (
            f"The Hub's list of the files of {source.name} could not be had, so only cached ones "
            "were copied. Check that the licence and any processor's files are there."
        )


def licence_of(source: Source) -> dict[str, str]:
    """As the original's model card names it."""
    import huggingface_hub

    try:
        about = (card := source.find("README.md")) and huggingface_hub.metadata_load(card)
    except Exception:  # YAML has errors of its own
        return {}
    keys = "license", "license_name", "license_link", "pipeline_tag"
    return {key: about[key] for key in keys if about and isinstance(about.get(key), str)}
