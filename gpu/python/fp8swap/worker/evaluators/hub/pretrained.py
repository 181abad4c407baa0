"""Loads a model's configuration, its processor and its weights, through transformers."""

import copy
import json
import math
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers

from ... import internals, memory
from ...checkpoints.locating import Unstreamable, read_headers
from ...checkpoints.paging import Pager, leaving_matrices_out
from ...checkpoints.source import ADAPTER, Source
from ...faults import Refusal
from ...streaming.lockstep import find_blocks
from . import adapters, checkpoint
from .tasks.choosing import Kind

_DEVICE_MAPS = ("auto", "balanced", "balanced_low_0", "sequential")
_RESIDENT_SHARE = 0.75  # of the free memory, that the weights may take without being streamed
_WORTH_READING = 1 << 30  # bytes, from which our reader fills a GPU sooner than transformers does


def _device_map(given: str) -> Any:
    if given in _DEVICE_MAPS:
        return given
    try:
        return dict(json.loads(Path(given).read_bytes()))
    except (OSError, ValueError, TypeError):
        raise Refusal(
            f"--device-map takes {', '.join(_DEVICE_MAPS)}, or a JSON file that gives each module "
            f"a device, not '{given}'."
        ) from None


def _has_soft_cap(config: Any) -> bool:
    parts = (getattr(config, name, None) for name in getattr(config, "sub_configs", {}))
    is_own = bool(getattr(config, "attn_logit_softcapping", None))
    return is_own or any(_has_soft_cap(part) for part in parts if part is not None)


class Pretrained:
    def __init__(self, options: dict[str, Any]) -> None:
        self.name, self._trusts, self._dtype = options["model"], options["trust"], options["dtype"]
        self.source = named = Source(self.name, options.get("revision"))
        self.commit, self.adapter = named.commit, named if named.find(ADAPTER) else None
        self.merged: list[str] = []
        self.pager: Pager | None = None  # once a model that is streamed has been loaded
        self._place, self._commit = self.name, named.commit
        if self.adapter:
            self.source = adapters.find_base(named)
            self._place, self._commit = self.source.name, self.source.commit
        if self.adapter is self.source:
            self._links = adapters.without_adapter(named)
            self._place, self._commit = self._links.name, None

        self._placing: dict[str, Any] = {}
        if given := options.get("device_map"):
            import accelerate  # noqa: F401  # so that its absence is named before anything loads

            self._spill = tempfile.TemporaryDirectory(prefix="fp8swap-weights-")
            self._placing = {"device_map": _device_map(given), "offload_folder": self._spill.name}

        self._has_own_code = False
        settings, _ = self.call(transformers.PretrainedConfig.get_config_dict)
        self._has_own_code = "auto_map" in settings
        self.config = self._fetch("AutoConfig")

        # timm saves the count of classes among its arguments, and transformers passes it again.
        if self.config.model_type == "timm_wrapper" and self.config.model_args:
            self.config.model_args.pop("num_classes", None)

    def call(self, loader: Any, **options: Any) -> Any:
        try:
            return loader(self._place, revision=self._commit, **options)
        except torch.cuda.OutOfMemoryError:
            raise
        except Exception as error:  # transformers, safetensors and the hub each have their own
            if self._has_own_code and not self._trusts and isinstance(error, ValueError):
                raise Refusal(
                    f"{self.name} needs code of its own, which is not run unless you allow it. "
                    "Read that code, and then pass --trust-remote-code."
                ) from None
            reason = " ".join(str(error).split())[:400]
            raise Refusal(
                f"Cannot load {self.name}: {reason}\n--hf takes a model's name or folder."
            ) from None

    def _fetch(self, auto_class: str, **options: Any) -> Any:
        loader = getattr(transformers, auto_class).from_pretrained
        return self.call(loader, trust_remote_code=self._trusts, **options)

    def _own_processor(self, auto_class: str) -> Any:
        """An adapter may bring its own tokenizer, with the template that it was trained on."""
        if self.adapter and self.adapter is not self.source:
            if self.adapter.find("tokenizer_config.json"):
                loader = getattr(transformers, auto_class).from_pretrained
                return loader(self.name, revision=self.commit, trust_remote_code=self._trusts)
        return self._fetch(auto_class)

    def processor(self, kind: Kind) -> Any:
        processor = self._own_processor(kind.task.processor_class)
        if kind.task.medium != "text":
            return processor

        # With none of its files, transformers makes a tokenizer that knows no words.
        if len(processor) <= len(processor.all_special_ids) + 1:
            raise Refusal(f"{self.name} has no tokenizer. Save its tokenizer in the same folder.")
        if processor.pad_token is None:
            processor.pad_token = processor.eos_token or processor.convert_ids_to_tokens(0)
        return processor

    def _dtype_on(self, device: str) -> Any:
        is_own_type = self._dtype == "auto" and device != "cpu"
        return "auto" if is_own_type else getattr(torch, self._dtype, torch.float32)

    def _size_on(self, device: str) -> int:
        """Of the weights. 0 where it is not known, or a device map has the say."""
        has_files = self.source.find("model.safetensors") or self.source.find(
            "model.safetensors.index.json"
        )
        if self._placing or not has_files or getattr(self.config, "quantization_config", None):
            return 0
        if (dtype := self._dtype_on(device)) == "auto":
            return sum(path.stat().st_size for path in self.source.weight_paths())
        return sum(math.prod(shape) for shape in self.source.tensors.shapes.values()) * int(
            dtype.itemsize
        )

    def _read(self, kind: Kind, device: str, streams: bool) -> tuple[Any, list[str]]:
        if self.adapter:
            raise Unstreamable("its adapter would have to be merged first, by merge_and_unload()")
        with leaving_matrices_out():
            model, notes = self._load(kind, device)

        stored = read_headers(self.source.weight_paths())
        pager = Pager(
            model, list(find_blocks(model)) if streams else [], stored, torch.device(device)
        )
        self.pager = pager if streams else None
        return model, notes

    def model(self, kind: Kind, processor: Any, device: str) -> tuple[Any, list[str]]:
        """The model on its devices, and notes on how it differs from the checkpoint."""
        size, free = self._size_on(device), memory.free(torch.device(device))
        sizes, model = (
            f"take {memory.describe(size)}, and {memory.describe(free)} may be used",
            None,
        )
        streams = size > _RESIDENT_SHARE * free
        if streams or (device != "cpu" and size > _WORTH_READING):
            try:
                model, notes = self._read(kind, device, streams)
            except Unstreamable as reason:
                if size > free:
                    raise Refusal(
                        f"The weights of {self.name} {sizes}. It cannot be streamed, as {reason}. "
                        "Give it more memory, or pass --device-map auto."
                    ) from None
        if model is None:
            model, notes = self._load(kind, device)
            memory.count_weights(size)
        if self.pager:
            notes.append(f"The model is streamed a block at a time: its weights {sizes}.")

        # A decoder that classifies finds a text's end by this.
        text_config = model.config.get_text_config()
        if kind.task.medium == "text" and getattr(text_config, "pad_token_id", 0) is None:
            text_config.pad_token_id = processor.pad_token_id
        if getattr(text_config, "use_cache", False):
            text_config.use_cache = False

        internals.keep_experts_code(model)
        return (model if self._placing else model.to(device)).eval(), notes

    def _load(self, kind: Kind, device: str) -> tuple[Any, list[str]]:
        keyword = "torch_dtype" if transformers.__version__.startswith("4.") else "dtype"
        dtype = self._dtype_on(device)

        # transformers' default, PyTorch's fused attention, would leave the cap out.
        attention = {"attn_implementation": "eager"} if _has_soft_cap(self.config) else {}
        model, report = self._fetch(
            kind.auto_class,
            config=copy.deepcopy(self.config),
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            use_kernels=False,  # which would take the place of the code that has the sites
            **{keyword: dtype},
            **attention,
            **self._placing,
        )

        folder = self.source.fetch("config.json").parent
        unused = kind.task.unused_weights
        running = str(model.dtype).removeprefix("torch.")
        notes = list(checkpoint.check(self.name, folder, self.config, report, running, unused))

        if self.adapter:
            self.merged = adapters.merge(model, self.adapter)
            notes.append(f"The adapter in {self.name} is merged into {len(self.merged)} weights.")

        if places := dict.fromkeys(map(str, getattr(model, "hf_device_map", {}).values())):
            names = ", ".join(f"cuda:{place}" if place.isdigit() else place for place in places)
            notes.append(f"The device map puts the weights on: {names}.")
        return model, notes
