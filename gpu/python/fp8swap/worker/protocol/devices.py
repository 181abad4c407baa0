"""Settles `--device`, and names devices for the user."""

import os

import torch

from ..faults import Refusal


def choose(wanted: str, lane: int) -> str:
    """Returns the device, and tells evaluators through `FP8SWAP_DEVICE`. Lanes share out GPUs."""
    has_gpu = wanted != "cpu" and torch.cuda.is_available()
    if wanted.startswith("cuda") and not has_gpu:
        raise Refusal(
            f"--device {wanted} was asked for, but PyTorch {torch.__version__} finds no GPU. "
            "Use --device cpu, or see `fp8swap doctor`."
        )

    device = "cpu"
    if has_gpu:
        count = torch.cuda.device_count()
        index = int(wanted.partition(":")[2] or lane % count)
        if index >= count:
            raise Refusal(f"There is no {wanted}. The GPUs here are cuda:0 to cuda:{count - 1}.")
        if index:
            torch.cuda.set_device(index)
        device = f"cuda:{index}"

    os.environ["FP8SWAP_DEVICE"] = device
    return device


def name(device: str) -> str:
    return torch.cuda.get_device_name(device) if device.startswith("cuda") else device.upper()


def wait(device: str) -> None:
    if device != "cpu" and torch.cuda.is_initialized():
        torch.cuda.synchronize()
