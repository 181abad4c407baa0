"""The Lab's known answers."""

import json
import statistics

import pytest

from support import fp8swap


def lab(*arguments):
    """Without a Python, which the Lab must not need."""
    done = fp8swap("lab", *arguments, "--json", env={"FP8SWAP_PYTHON": "/nowhere", "PATH": ""})
    return json.loads(done.out)


def test_a_number_and_its_neighbours():
    row = lab("formats", "--value", "0.3")["rows"][0]
    assert (row["format"], row["bits"], row["value"]) == ("e4m3", "0 0101 010", 0.3125)
    assert (row["below"], row["above"]) == (0.28125, 0.34375)


def test_the_a100s_roofline():
    rows = {row["dtype"]: row for row in lab("roofline", "--gpu", "a100-40gb")["rows"]}
    for dtype, balance, intensity, bound in [
        ("fp32", 12.5, 85, "compute"),
        ("tf32", 100, 85, "memory"),
        ("fp16", 201, 171, "memory"),
        ("bf16", 201, 171, "memory"),
    ]:
        assert rows[dtype]["balance"] == pytest.approx(balance, rel=0.005)
        assert (round(rows[dtype]["intensity"]), rows[dtype]["bound"]) == (intensity, bound)


@pytest.mark.parametrize(
    ("first", "second", "ratio"), [("bf16", "fp16", 8), ("fp16", "bf16", 1 / 8)]
)
def test_errors_stand_as_the_mantissas_predict(first, second, ratio):
    found = lab("precision", "--first", first, "--second", second)
    assert found["predicted"] == ratio
    assert list(found["ratios"].values()) == pytest.approx([ratio] * 4, rel=1 / 16)


def test_flash_attention_3s_result():
    runs = [lab("attention", "--seed", seed)["rows"] for seed in range(3)]
    plain, fa3 = (statistics.mean(rows[i]["rmse"] for rows in runs) for i in (0, 1))

    assert len({rows[1]["rmse"] for rows in runs}) == 3
    assert fa3 < min(1.05e-2, 0.6 * plain)


def test_incoherence_processing_pays_against_large_outliers():
    sweep = {row["outlier_size"]: row for row in lab("gemm")["sweep"]}
    assert sweep[32]["error"] > 1.5 * sweep[1]["error"]
    assert sweep[32]["error_with_icp"] < 0.75 * sweep[32]["error"]


@pytest.mark.parametrize(
    "line",
    [
        "attention --length 99999999",
        "attention --head_size -1",
        "gemm --input_size 65536,65536",
        "precision --size 1e12",
        "roofline --size 0",
    ],
)
def test_absurd_sizes_are_refused_by_name(line):
    assert line.split()[1].lstrip("-") in fp8swap("lab", *line.split(), status=2).err
