"""Loads checkpoints in vLLM. It reads one job a line, as JSON, and forks for each.

A job has a `folder`, a file of `inputs` as the tokenizer gives them, and a file for the `outputs`.
"""

import gc
import importlib
import json
import logging
import os
import sys
import tempfile
import traceback
from pathlib import Path

import numpy
import torch
from safetensors import safe_open
from transformers import conversion_mapping
from vllm import PoolingParams
from vllm.config import set_current_vllm_config
from vllm.distributed import init_distributed_environment, initialize_model_parallel
from vllm.engine.arg_utils import EngineArgs
from vllm.forward_context import set_forward_context
from vllm.model_executor.layers.fused_moe import RoutedExperts
from vllm.model_executor.layers.quantization.input_quant_fp8 import QuantFP8
from vllm.model_executor.model_loader import get_model
from vllm.v1.pool.metadata import PoolingMetadata, PoolingStates

from . import attention, experts, linear, platform, recurrent

CODES = "F8_E4M3", "I8", "U8", "I32"
WEIGHTS = "weight", "weight_packed"

# vLLM's check for parameters that were never loaded names some of these models' that were.
MISTRACKED = "qwen2_moe", "granitemoehybrid"


def load(folder):
    config = EngineArgs(
        model=folder,
        dtype="float32",
        enforce_eager=True,
        max_model_len=256,
        enable_prefix_caching=False,
        compilation_config={"custom_ops": ["none"]},
    ).create_engine_config()
    is_tracked = config.model_config.hf_config.model_type not in MISTRACKED
    config.load_config.model_loader_extra_config = {"enable_weights_track": is_tracked}
    QuantFP8.enabled = classmethod(lambda cls: False)  # fp8-block would force the compiled one

    with set_current_vllm_config(config), tempfile.TemporaryDirectory() as scratch:
        init_distributed_environment(1, 0, f"file://{scratch}/store", 0, "gloo")
        initialize_model_parallel(1, 1)
        return config, get_model(vllm_config=config)


def count_stored_codes(folder):
    count = 0
    for path in Path(folder).glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            for name in filter(lambda name: name.rpartition(".")[2] in WEIGHTS, file.keys()):
                is_coded = file.get_slice(name).get_dtype() in CODES
                count += file.get_tensor(name).nbytes if is_coded else 0
    return count


def count_held_codes(model):
    """vLLM takes codes for the weights of an unquantised layer without a word."""
    count = 0
    for module in model.modules():
        is_routed = isinstance(module, RoutedExperts)
        method = module.quant_method if is_routed else getattr(module, "scheme", None)
        if method is not None and "Unquantized" not in type(method).__name__:
            codes = [x for name, x in module.named_parameters() if name.endswith(WEIGHTS)]
            count += sum(x.numel() if x.is_floating_point() else x.nbytes for x in codes)
    return count


def pool(config, model, states):
    tasks = model.pooler.get_supported_tasks()
    parameters = PoolingParams(task="classify" if "classify" in tasks else "embed")
    parameters.use_activation = False if "classify" in tasks else None
    parameters.verify(config.model_config)

    length = torch.tensor([len(states)])
    metadata = PoolingMetadata(length, None, None, [parameters], [PoolingStates()])
    metadata.build_pooling_cursor(numpy.array([len(states)]), length, states.device)
    return model.pooler(states, metadata)[0][None]


@torch.no_grad()
def predict(config, model, given):
    """Log-probabilities of each next token; or else the embedding, or the scores."""
    ids, positions = torch.tensor(given["input_ids"]), torch.arange(len(given["input_ids"]))
    types = given.get("token_type_ids", [])
    more = {"token_type_ids": torch.tensor(types)} if any(types) else {}
    positions = positions.expand(3, -1) if config.model_config.uses_mrope else positions

    with set_current_vllm_config(config), set_forward_context(None, config, num_tokens=len(ids)):
        states = model(input_ids=ids, positions=positions, intermediate_tensors=None, **more)
        if config.model_config.runner_type == "pooling":
            return pool(config, model, states).float()
        return model.compute_logits(states)[:-1].float().log_softmax(-1)


class Warnings(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.texts = []
        logging.getLogger("vllm").addHandler(self)

    def emit(self, record):
        self.texts.append(record.getMessage())


def judge(job):
    warnings = Warnings()
    config, model = load(job["folder"])
    inputs = json.loads(Path(job["inputs"]).read_text())
    torch.save([predict(config, model, given) for given in inputs], job["outputs"])
    return {
        "warnings": warnings.texts,
        "stored_codes": count_stored_codes(job["folder"]),
        "held_codes": count_held_codes(model),
    }


def main():
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for part in (platform, linear, attention, recurrent, experts):
        part.install()
    importlib.import_module("vllm.model_executor.models.transformers")  # once, for all children
    conversion_mapping.get_checkpoint_conversion_mapping("llama")
    gc.freeze()  # vLLM collects twice for each model

    for line in sys.stdin:
        if child := os.fork():
            if os.waitpid(child, 0)[1]:
                print(json.dumps({"error": "vLLM crashed"}), file=answers)
            continue

        try:
            answer = judge(json.loads(line))
        except Exception:
            answer = {"error": traceback.format_exc()}
        print(json.dumps(answer), file=answers)
        os._exit(0)


if __name__ == "__main__":
    main()
    os._exit(0)  # or Triton lists all that it has leaked
