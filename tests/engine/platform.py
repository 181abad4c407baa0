"""vLLM's CPU platform, without its demands for triton-cpu and for a processor with FP8."""

import vllm.triton_utils
import vllm.v1.worker.cpu.shm  # vLLM's own stubs for streams and pinned memory
from vllm.model_executor.models import registry
from vllm.platforms.cpu import CpuPlatform
from vllm.v1.attention.backends.registry import AttentionBackendEnum

_check_config = CpuPlatform.check_and_update_config.__func__


def _check_without_triton(cls, config):
    vllm.triton_utils.HAS_TRITON = True
    try:
        _check_config(cls, config)
    finally:
        vllm.triton_utils.HAS_TRITON = False


def _attention_backend(cls, selected, attn_selector_config, **_):
    name = "CPU_MLA" if attn_selector_config.use_mla else "CPU_ATTN"
    return AttentionBackendEnum[name].get_path()


def install():
    CpuPlatform.check_and_update_config = classmethod(_check_without_triton)
    CpuPlatform.get_attn_backend_cls = classmethod(_attention_backend)
    registry._run_in_subprocess = lambda work: work()  # which saves a second import of vLLM
