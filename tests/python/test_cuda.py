"""What only a GPU or its compiler can show."""

import math
import os
import shutil
import subprocess

import pytest
import torch

import fp8swap
import reference
from direct import Cast
from fp8swap._emu import native
from fp8swap._emu.native import Operation
from support import PROGRAM, ROOT


@pytest.fixture
def nvrtc():
    if native.library().fp8emu_nvrtc_version() < 0:
        pytest.skip("needs NVRTC, which comes with PyTorch's CUDA wheels")
    return native.library()


@pytest.mark.parametrize(
    ("architecture", "rows", "recipe", "operation", "axis", "dtype"),
    [
        (75, 4096, "e4m3,a.fit=search", Operation.OPERAND, 1, torch.bfloat16),
        (75, 8, "nvfp4", Operation.DECODE, 1, torch.float16),
        (90, 8, "e4m3,quotient=match", Operation.QUANTIZE, 1, torch.bfloat16),
        (90, 4096, "e5m2,block=row,icp", Operation.QUANTIZE, 0, torch.float16),
        (90, 4096, "int8sym,block=row", Operation.ENCODE, 1, torch.float32),
        (90, 4096, "int4,block=1x128,round=stochastic", Operation.ENCODE, 1, torch.float32),
        (89, 4096, "e4m3,block=128x128", Operation.OPERAND, 1, torch.float16),
        (990, 4096, "fa3-kernel", Operation.OPERAND, 1, torch.bfloat16),  # as PTX
    ],
)
def test_every_kind_of_cast_compiles(architecture, rows, recipe, operation, axis, dtype, nvrtc):
    cast = Cast(torch.empty(rows, 4096, dtype=dtype, device="meta"), recipe, operation, axis, 0)
    native.check(nvrtc.fp8emu_cast_compile(cast.handle, architecture))


def test_the_products_compile_except_for_too_old_a_gpu(nvrtc):
    native.check(nvrtc.fp8emu_products_compile(75))
    with pytest.raises(RuntimeError, match="could not compile for sm_1"):
        native.check(nvrtc.fp8emu_products_compile(1))


def test_a_c_program_builds_on_the_installed_headers(tmp_path):
    subprocess.run(["cmake", "--install", PROGRAM.parent, "--prefix", tmp_path], check=True)
    folder = next(tmp_path.rglob("libfp8emu.so")).parent
    command = ["cc", "-Wall", "-Wextra", "-Werror", ROOT / "tests/drivers/user.c", "-lfp8emu"]
    paths = [f"-I{tmp_path}/include", f"-L{folder}", f"-Wl,-rpath,{folder}"]
    subprocess.run([*command, *paths, "-o", tmp_path / "user"], check=True)

    assert subprocess.check_output([tmp_path / "user"], text=True) == "7e 38 1\n448 1\n1.25\n"


def test_a_users_own_kernel_calls_the_rounding_header(tmp_path, gpu):
    nvcc = shutil.which("nvcc", path=f"{os.environ['PATH']}:/usr/local/cuda/bin")
    if not nvcc:
        pytest.skip("needs nvcc")

    command = [
        nvcc,
        "-arch=native",
        f"-I{fp8swap.include_folder()}",
        ROOT / "tests/drivers/user.cu",
    ]
    subprocess.run([*command, "-o", tmp_path / "user"], check=True)
    got = torch.tensor(
        [float(word) for word in subprocess.check_output([tmp_path / "user"]).split()]
    )
    assert torch.equal(got, reference.quantize(torch.arange(1024) * 0.515625, "e4m3", "none"))


def test_a_tensor_filled_on_a_side_stream_is_cast_on_it(gpu):
    fp8swap.quantize(torch.ones(1 << 20, device=gpu), "e4m3")
    x = torch.zeros(1 << 20, device=gpu)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        got = fp8swap.quantize(x.fill_(448.0), "e4m3")
    torch.cuda.synchronize()
    assert (got == 448.0).all()


@pytest.mark.parametrize("recipe", ["e4m3", "rowwise", "mxfp8"])
def test_more_than_two_to_the_31_elements(recipe, gpu):
    x = torch.ones(2**31 + 128, dtype=torch.bfloat16, device=gpu)
    assert (fp8swap.quantize(x, recipe) == 1).all()
    assert (fp8swap.quantize(x.view(-1, 128), recipe) == 1).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("recipe", ["e4m3,block=128x128", "e5m2,block=128x128,scale=e8m0"])
def test_large_blocks_of_16_bit_values_give_the_cpus_bits(recipe, dtype, gpu):
    x = torch.randn(300, 520).to(dtype)
    x[128:256, :128] = 0
    x[3, 130:134] = torch.tensor([math.nan, math.inf, -math.inf, -0.0])
    x[130, 300], x[299, 519] = -torch.finfo(dtype).max, -1e4
    assert reference.same_bits(fp8swap.quantize(x.to(gpu), recipe), fp8swap.quantize(x, recipe))

    on_gpu, on_cpu = (fp8swap.add(y, y, recipe) for y in (x.to(gpu), x))  # which keeps masks
    assert reference.same_numbers(on_gpu, on_cpu)


def test_inside_a_cuda_graph(gpu):
    def work():
        noisy = fp8swap.quantize(x, "e4m3,round=stochastic")
        return fp8swap.quantize(x, "e4m3"), fp8swap.quantize(x, "rowwise", axis=0), noisy

    x, graph = torch.randn(4096, 64, device=gpu), torch.cuda.CUDAGraph()
    work()
    with torch.cuda.graph(graph):
        whole, columns, noisy = work()

    x.normal_().mul_(0.01)
    graph.replay()
    first = noisy.clone()
    graph.replay()
    assert torch.equal(whole.cpu(), reference.quantize(x, "e4m3"))
    assert torch.equal(columns.cpu(), reference.quantize(x, "e4m3", "row", 0))
    assert not torch.equal(noisy, first)


def test_statistics_do_not_wait_for_the_gpu(gpu):
    x, statistics = torch.randn(256, 256, device=gpu), fp8swap.Statistics()
    fp8swap.quantize(x, statistics=statistics)
    torch.cuda._sleep(500_000_000)
    fp8swap.quantize(x, statistics=statistics)

    assert not torch.cuda.current_stream().query()
    assert statistics.read().count == 2 * x.numel()
