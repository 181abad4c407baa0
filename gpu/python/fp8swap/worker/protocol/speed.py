"""Times a language model in bf16 and frozen, on the two workloads that the cost model predicts."""

import gc
import statistics
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch

import fp8swap

from .. import internals
from ..faults import Refusal
from . import devices
from .channel import Channel, Message

_FIRST_WITH_FP8 = (8, 9)
_ROUNDS, _CALLS = 5, 4
_MOST_COMPILATIONS = 256  # blocks that differ in their recipes are compiled apart

Work = Callable[[], object]


def _as_graph(work: Work) -> Work:
    graph = torch.cuda.CUDAGraph()
    work()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def _seconds(work: Work, device: str) -> float:
    """The median of several rounds, after one that compiles."""
    times = []
    for _ in range(1 + _ROUNDS):
        devices.wait(device)
        started = time.perf_counter()
        for _ in range(_CALLS):
            work()
        devices.wait(device)
        times.append((time.perf_counter() - started) / _CALLS)
    return statistics.median(times[1:])


def _weight_bytes(model: torch.nn.Module) -> int:
    tensors = (*model.parameters(), *model.buffers())
    return sum({t.data_ptr(): t.numel() * t.element_size() for t in tensors}.values())


def _time(model: Any, message: Message, device: str) -> Message:
    """The step has a mask, as transformers would otherwise make one only inside a CUDA graph."""
    vocabulary = model.get_input_embeddings().num_embeddings
    prompt = torch.randint(vocabulary, message["prefill"], device=device)
    tokens = torch.randint(vocabulary, (message["decode"], 1), device=device)
    mask = tokens.new_ones(len(tokens), 1, 1, 1, dtype=torch.bool)

    torch.compiler.reset()
    for module in model.modules():
        if type(module).__name__ in (internals.block_class_names(model) or ()):
            module.compile(dynamic=False)

    prefill = _seconds(lambda: model(prompt, use_cache=False, logits_to_keep=1), device)
    step = _as_graph(lambda: model(tokens, attention_mask=mask, use_cache=False))
    return {"prefill": prefill, "decode": _seconds(step, device), "bytes": _weight_bytes(model)}


def _load(message: Message, device: str) -> Any:
    import transformers

    gc.collect()
    options = {"trust_remote_code": message["trust"]}
    config = transformers.AutoConfig.from_pretrained(message["model"], **options)
    longest = getattr(config.get_text_config(), "max_position_embeddings", message["prefill"][1])
    if config.is_encoder_decoder or longest < message["prefill"][1]:
        raise Refusal(
            f"Speed is measured on causal language models that take {message['prefill'][1]} "
            "tokens. For this one, call fp8swap.freeze(model), and time your own workload."
        )

    loader = transformers.AutoModelForCausalLM
    return loader.from_pretrained(message["model"], dtype=torch.bfloat16, **options).to(device)


def _freeze(model: Any, plan: str) -> list[str]:
    """Returns what freezing warned of."""
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", UserWarning)
        fp8swap.freeze(fp8swap.apply(model, plan))
    return [str(each.message) for each in heard if issubclass(each.category, UserWarning)]


@torch.no_grad()
def time_frozen(channel: Channel, message: Message) -> Message:
    device = devices.choose(message["device"], 0)
    if device == "cpu" or torch.cuda.get_device_capability(device) < _FIRST_WITH_FP8:
        raise Refusal(
            f"{devices.name(device)} has no FP8 tensor cores, so speed cannot be measured on it. "
            "That needs an Ada, Hopper or Blackwell GPU."
        )
    internals.compiler_config.cache_size_limit = _MOST_COMPILATIONS

    channel.send("progress", label="Freezing, compiling and timing", share=0.0)
    model = _load(message, device)
    notes = _freeze(model, message["plan"])
    frozen = _time(model, message, device)
    del model

    channel.send("progress", label="Compiling and timing bf16", share=0.6)
    bf16 = _time(_load(message, device), message, device)
    return {"bf16": bf16, "frozen": frozen, "notes": notes, "device_name": devices.name(device)}
