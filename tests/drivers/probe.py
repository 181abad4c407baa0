"""Prints a fingerprint of what `probe()` returns in each of the files named."""

import hashlib
import importlib.util
import json
import sys

import torch


def fingerprint(value):
    if isinstance(value, torch.Tensor):
        data = value.detach().flatten().contiguous().view(torch.uint8).numpy().tobytes()
        state = "finite" if value.isfinite().all() else "NOT FINITE"
        return f"{state} {value.dtype} {tuple(value.shape)} {hashlib.sha256(data).hexdigest()}"
    if isinstance(value, (list, tuple)):
        return [fingerprint(item) for item in value if not is_wrapper_name(item)]
    return repr(value)


def is_wrapper_name(item):
    return isinstance(item, str) and item.startswith(("torch_matmul_", "torch_bmm_", "torch_add_"))


def probe(path):
    spec = importlib.util.spec_from_file_location("case", path)
    module = sys.modules["case"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return fingerprint(module.probe())


if __name__ == "__main__":
    print(json.dumps({path: probe(path) for path in sys.argv[1:]}))
