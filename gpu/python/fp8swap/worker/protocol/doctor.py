"""The checks of `fp8swap doctor` that must run inside the user's Python."""

import platform
import sys
from collections.abc import Callable, Iterator

from ..faults import Refusal

Finding = dict[str, str]


def _finding(topic: str, state: str, text: str) -> Finding:
    return {"topic": topic, "state": state, "text": text}


def _try_cast(device: str) -> Finding:
    import torch

    from ..._emu.native import Role
    from ..._ops.cast import cast

    topic = f"{device.upper()} casts"
    values = torch.linspace(-448, 448, 4096)
    try:
        rounded = cast(values.to(device), "e4m3,block=none", Role.FACTOR_A, -1).cpu()
    except (OSError, RuntimeError) as error:
        return _finding(topic, "fail", str(error))

    if not torch.equal(rounded, values.to(torch.float8_e4m3fn).float()):
        return _finding(topic, "fail", "differ from PyTorch's e4m3. Delete build/ and run ./run.")
    return _finding(topic, "ok", "equal PyTorch's e4m3")


def _try_accumulator() -> Iterator[Finding]:
    import torch

    from ..._ops.product import matmul
    from ..._ops.tensor_cores import has_tensor_cores

    a, b = torch.randn(2, 256, 1024, device="cuda")
    if not has_tensor_cores(a.device):
        yield _finding("FP8 sums", "note", "this GPU has no FP8 tensor cores. Use accum=hopper.")
        return

    try:
        results = [
            [matmul(a, b.T, f"e4m3,accum={kind}{mode}") for kind in ("hopper", "native")]
            for mode in ("", "-fast")
        ]
    except RuntimeError as error:
        yield _finding("FP8 sums", "note", str(error))
        return

    usual, fast = ((ours == cards).double().mean().item() for ours, cards in results)
    text = f"accum=hopper gives this card's bits in {usual:.1%} of sums, hopper-fast in {fast:.1%}"
    yield _finding("FP8 sums", "ok" if usual == fast == 1 else "note", text)


def _examine_gpu() -> Iterator[Finding]:
    import torch

    from ..._emu.native import library

    has_gpu = torch.cuda.is_available()
    if has_gpu:
        names = (torch.cuda.get_device_name(i) for i in range(torch.cuda.device_count()))
        yield _finding("GPU", "ok", ", ".join(names))
    else:
        advice = "Check nvidia-smi" if torch.version.cuda else "Install a CUDA build of PyTorch"
        yield _finding("GPU", "note", f"none found, so runs use the CPU. {advice} to use one.")

    version = library().fp8emu_nvrtc_version()
    if version < 0:
        yield _finding("NVRTC", "fail" if has_gpu else "note", library().fp8emu_error().decode())
    else:
        yield _finding("NVRTC", "ok", f"{version // 10}.{version % 10}")

    if has_gpu and version >= 0:
        yield _try_cast("cuda")
        yield from _try_accumulator()


def examine(import_torch: Callable[[], None]) -> Iterator[Finding]:
    yield _finding("Python", "ok", f"{platform.python_version()} at {sys.executable}")
    try:
        import_torch()
    except Refusal as refusal:
        yield _finding("PyTorch", "fail", str(refusal))
        return

    yield _finding("PyTorch", "ok", sys.modules["torch"].__version__)
    cpu = _try_cast("cpu")
    yield cpu
    if cpu["state"] == "ok":
        yield from _examine_gpu()
