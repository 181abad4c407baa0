"""Writes the original checkpoint again, with the tensors of the quantised layers changed."""

import functools
import json
import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Hashable
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import torch
from torch import Tensor

from ..._calibration.deriving import Sharing
from ..._emu.formats import finfo
from ..._emu.native import Role
from ..._evaluation.progress import progress
from ..._runtime.layer import Layer
from ..._runtime.scopes import scope_of
from .. import memory
from ..evaluation.current import evaluation
from ..faults import Refusal
from . import naming, tensors
from .casts import Cast, Scheme
from .companions import copy_companions, licence_of
from .engine import TESTED, Layout, Place
from .shards import Shards, shard_bytes
from .smoothing import fold_into_norm
from .source import Original
from .targets import name_targets


class _Quantised(NamedTuple):
    layer: Layer
    scheme: Scheme
    place: Place


def _static_amax(layer: Layer, role: int, heads: int | None, width: int | None) -> Tensor:
    amax = layer.static_amax(role, heads, width)
    if amax is None:
        raise Refusal(
            f"{layer.path} never ran on the calibration data, so it has no scale to store. "
            "Raise --calibration-samples, or leave the layer out with --skip."
        )
    return amax


class _Writer:
    def __init__(self, original: Original, sharing: Sharing, layers: list[dict[str, Any]]) -> None:
        self._original, self._model, self._sharing = original, original.model, sharing
        self._stored = original.source.tensors
        self._layout = Layout(self._model, self._stored.shapes)
        self._quantised: dict[str, _Quantised] = {}
        self._cache: Cast | None = None
        self._changed: dict[str, Tensor] = {}  # by their stored names; some are new
        self._whole_scales: dict[str, Tensor] = {}  # by fused group
        self._divisors: dict[str, Tensor] = {}  # by layer: what is folded into its norm

        for entry in layers:
            module = self._model.get_submodule(entry["path"])
            layer = evaluation.switches[entry["site"]].layer_in(scope_of(module))
            (self._add_cache if entry["is_cache"] else self._add_layer)(entry["path"], layer)
        self._check_experts()

        changed = {name: naming.tensor_of(self._model, name) for name in original.merged}
        self._add_changes(changed | self._fold_smoothing())

    def _add_layer(self, path: str, layer: Layer) -> None:
        scheme = Scheme.of_recipe(layer.recipe)
        assert scheme is not None
        self._quantised[path] = _Quantised(layer, scheme, self._layout.find(path))

    def _stored_name(self, name: str) -> str:
        if stored := self._layout.names.find(name):
            return stored
        raise Refusal(
            f"{self._original.source.name} has no tensor {name}, which the export must change. "
            "Save the model with save_pretrained(), and export that folder."
        )

    def _add_cache(self, path: str, layer: Layer) -> None:
        self._cache = cast = Cast.of_recipe(layer.recipe, Role.KEY)
        assert cast is not None
        text = self._model.config.get_text_config()
        heads = getattr(text, "num_key_value_heads", None) or text.num_attention_heads

        inner = next(name for name, _ in self._model.get_submodule(path).named_parameters())
        stored = self._stored_name(naming.saved_name(self._model, f"{path}.{inner}"))
        module = stored.rsplit(".", inner.count(".") + 1)[0]
        for key, role in (("k", Role.KEY), ("v", Role.VALUE)):
            amax = _static_amax(layer, role, heads if cast.block == "head" else None, None)
            scales = tensors.encode_amax(amax, cast, key, torch.float32)
            self._changed |= {f"{module}.{name}": x for name, x in scales.items()}

    def _check_experts(self) -> None:
        """An expert that is a module of its own is in no plan unless a token has reached it."""
        found = (re.match(r".*\.experts\.(?=\d)", path) for path in self._quantised)
        blocks = tuple({each[0] for each in found if each})
        for path, module in self._model.named_modules():
            is_layer = isinstance(module, torch.nn.Linear)
            if is_layer and path.startswith(blocks) and path not in self._quantised:
                raise Refusal(
                    f"No token reached {path}, but all experts of a block must have the same "
                    "scheme. Raise --samples."
                )

    def _fold_smoothing(self) -> dict[str, Tensor]:
        """A layer that is not quantised, but shares the norm, makes up for it in its weight."""
        readers = defaultdict(list)
        for path, norm in self._sharing.norms.items():
            readers[norm].append(path)

        folded: dict[str, Tensor] = {}
        for norm, paths in readers.items():
            width = len(self._model.get_submodule(norm).weight)
            layers = [self._quantised[path].layer for path in paths if path in self._quantised]
            if layers and (divisor := layers[0].smoothing(width)) is not None:
                self._divisors |= dict.fromkeys(paths, divisor)
                folded |= fold_into_norm(norm, self._model.get_submodule(norm), divisor)
                for name in (f"{path}.weight" for path in paths if path not in self._quantised):
                    folded[name] = naming.tensor_of(self._model, name).float().cpu() * divisor.cpu()
        return folded

    def _add_changes(self, changed: dict[str, Tensor]) -> None:
        for names in naming.families(changed):
            for saved, x in naming.as_saved(self._model, {n: changed[n] for n in names}).items():
                self._changed[self._stored_name(saved)] = x

    def _check_shared_scale(self, path: str, own: dict[str, Tensor], cast: Cast) -> None:
        """Values that an earlier release calibrated may not share what engines share."""
        group = self._sharing.groups.get(path)
        if group and (cast.block == "tensor" or cast.scale == "e4m3"):
            scale = own.get("weight_global_scale", own["weight_scale"]).cpu()
            if not torch.equal(self._whole_scales.setdefault(group, scale), scale):
                raise Refusal(
                    f"The parts of {group} need one scale, and the plan's calibrated values have "
                    'several. Remove "calibration" from the plan, to calibrate again.'
                )

    def _check_smoothing(self, path: str, own: Tensor | None) -> None:
        """Nor may they smooth only as a norm can."""
        if own is not None and not (path in self._divisors and own.equal(self._divisors[path])):
            raise Refusal(
                f"The plan's calibrated values smooth {path} in a way that no norm can hold. "
                'Remove "calibration" from the plan, to calibrate again.'
            )

    def _encode(self, path: str) -> dict[str, Tensor]:
        layer, scheme, place = self._quantised[path]
        encoded: dict[str, Tensor] = {}
        read = functools.cache(functools.partial(naming.tensor_of, self._model))
        for (name, expert), parts in place.parts.items():
            weight = read(name) if expert is None else read(name)[expert]
            weight = weight.mT if place.is_transposed else weight
            self._check_smoothing(path, layer.smoothing(weight.size(1)))
            stored, inputs = layer.stored_weight(weight), {}
            if scheme.inputs and scheme.inputs.is_static:
                amax = _static_amax(layer, Role.FACTOR_A, None, weight.size(1))
                inputs = tensors.encode_amax(amax, scheme.inputs, "input", weight.dtype)

            for module, rows in parts.items():
                own = tensors.encode_weight(stored, rows, scheme.weights, weight.dtype)
                self._check_shared_scale(path, own, scheme.weights)
                encoded |= {f"{module}.{key}": x.clone() for key, x in (own | inputs).items()}
        return encoded

    def _copy(self, name: str, changed: Tensor | None) -> dict[str, Tensor]:
        x = self._stored[name]
        return {name: x if changed is None else tensors.narrowed(changed, x.dtype).clone()}

    def expected_bytes(self, original: int) -> int:
        """At least. `original` is the size of the files that it is made from."""
        sizes = {name: torch.Size(shape).numel() for name, shape in self._stored.shapes.items()}
        each_value, saved = original / max(sum(sizes.values()), 1), 0.0
        for layer, _, place in self._quantised.values():
            bits = finfo(layer.recipe.get("format", Role.FACTOR_B)).bits
            saved += sum(sizes.get(name, 0) for name in place.replaced) * (each_value - bits / 8)
        return int(original - saved)

    def write_tensors(self, shards: Shards) -> None:
        """In the original's order. A quantised layer takes the place of its first tensor."""
        owners = {
            name: path for path, each in self._quantised.items() for name in each.place.replaced
        }
        pending = dict.fromkeys(self._quantised)
        for done, name in enumerate(self._stored.shapes):
            progress(done, len(self._stored.shapes))
            changed = self._changed.pop(name, None)
            if name not in owners:
                shards.add(functools.partial(self._copy, name, changed))
            elif pending.pop(owners[name], True) is None:
                shards.add(functools.partial(self._encode, owners[name]))

        for path in pending:
            shards.add(functools.partial(self._encode, path))
        shards.add(self._changed.copy)

    def _treatments(self) -> dict[str, Hashable]:
        """The scheme, or None, of all that an engine might take for a linear layer."""
        matrices = (name for name, shape in self._stored.shapes.items() if len(shape) == 2)
        replaced = {name for each in self._quantised.values() for name in each.place.replaced}
        tables = {
            self._layout.names.find(naming.saved_name(self._model, f"{path}.weight"))
            for path, module in self._model.named_modules()
            if isinstance(module, torch.nn.Embedding)
        }
        found: dict[str, Hashable] = {
            name.removesuffix(".weight"): None
            for name in matrices
            if name.endswith(".weight") and name not in replaced and name not in tables
        }

        for path, module in self._model.named_modules():
            scheme, place = (
                self._quantised[path][1:] if path in self._quantised else (None, Place())
            )
            is_stack = "experts" in path and naming.weights_of(path, module)
            if isinstance(module, torch.nn.Linear) or is_stack:
                stored = [name for parts in place.parts.values() for name in parts]
                fused = filter(None, [self._sharing.groups.get(path)])
                found |= dict.fromkeys([path, *stored, *fused], scheme)

        # A block's experts are one module to an engine.
        return {re.sub(r"(?<=\.experts)\.\d+\..*", "", name): each for name, each in found.items()}

    def _quantised_head(self) -> str | None:
        head = self._model.get_output_embeddings()
        return next(
            (path for path in self._quantised if self._model.get_submodule(path) is head), None
        )

    def quantization_config(self) -> dict[str, Any]:
        counts = Counter(each.scheme for each in self._quantised.values())
        schemes = [scheme for scheme, _ in counts.most_common()]
        targets = name_targets(self._treatments(), schemes[0] if schemes else "")
        targets |= {usual: ["Linear"] for usual in schemes[:1]}
        if (head := self._quantised_head()) and self._quantised[head].scheme == schemes[0]:
            targets[schemes[0]].append(f"re:.*{head.rpartition('.')[2]}$")  # no Linear in vLLM

        groups = [{"targets": targets[each], **each.settings()} for each in schemes]
        formats = {scheme.format for scheme in schemes} or {"dense"}
        return {
            "quant_method": "compressed-tensors",
            "quantization_status": "compressed",
            "format": formats.pop() if len(formats) == 1 else "mixed-precision",
            "config_groups": {f"group_{number}": group for number, group in enumerate(groups)},
            "ignore": targets.get(None, []),
            "kv_cache_scheme": self._cache and self._cache.settings(is_weight=False),
        }

    def config(self) -> dict[str, Any]:
        config = self._original.source.settings("config.json")
        if self._quantised_head():
            for part in filter(None, [config, config.get("text_config")]):
                part["tie_word_embeddings"] = False
        return config | {"quantization_config": self.quantization_config()}

    def rounds_more_than_transformers(self) -> bool:
        """It rounds neither the inputs of stacked experts, nor attention's queries."""
        return self._cache is not None or any(
            scheme.inputs and matrix.expert is not None
            for _, scheme, place in self._quantised.values()
            for matrix in place.parts
        )


def _write(writer: _Writer, original: Original, folder: Path, key: str) -> dict[str, Any]:
    size = sum(path.stat().st_size for path in original.source.weight_paths())
    shards, notes = Shards(folder, shard_bytes(size), key), list[str]()
    if (needed := writer.expected_bytes(size) - shards.bytes) > (
        free := shutil.disk_usage(folder).free
    ):
        raise Refusal(
            f"The checkpoint needs {memory.describe(needed)}, and its disk has "
            f"{memory.describe(free)}. Make room, or name a folder on another disk."
        )
    if shards.resumed:
        notes.append(f"It went on after shard {shards.resumed} of an export that was cut short.")

    for source in filter(None, [original.source, original.adapter]):
        notes += copy_companions(source, folder, original.data)
    (folder / "config.json").write_text(json.dumps(writer.config(), indent=2) + "\n")

    writer.write_tensors(shards)
    if (kind := original.model.config.model_type) not in TESTED:
        notes.append(
            f"Models of the type {kind} are not among those tested in vLLM, which may not serve "
            "them. Compare its outputs there with the original's."
        )

    sizes = (torch.Size(shape).numel() for shape in original.source.tensors.shapes.values())
    return {
        "shards": shards.finish(),
        "bytes": shards.bytes,
        "bf16_bytes": 2 * sum(sizes),
        "rounds_more": writer.rounds_more_than_transformers(),
        "licence": licence_of(original.source),
        "notes": list(dict.fromkeys(notes)),
    }


@torch.no_grad()
def export(
    request: dict[str, Any], original: Original, sharing: Sharing, key: str
) -> dict[str, Any]:
    """The request gives the folder and the layers, which must be switched on. Exports with the
    same `key` write the same.
    """
    if original.source.settings("config.json").get("quantization_config"):
        raise Refusal(f"{original.source.name} is quantised already. Export its original instead.")

    writer = _Writer(original, sharing, request["layers"])
    try:
        return _write(writer, original, Path(os.fsdecode(request["folder"].encode("latin-1"))), key)
    except (OSError, safetensors.SafetensorError) as error:
        raise Refusal(
            f"Cannot write the checkpoint: {error}. Make room, or name a folder on another disk."
        ) from None
