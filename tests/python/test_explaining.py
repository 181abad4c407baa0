"""Explanations, with each cause planted in a model and the shares held against plain PyTorch."""

import html.parser
import json
import re
import shutil
import subprocess

import pytest
import torch
from torch.nn import functional as F

from support import fp8swap, run, write_tree

MODEL = """\
import torch
from torch import nn

torch.manual_seed(0)
layer, head = nn.Linear(64, 48, bias=False), nn.Linear(48, 200)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.head = layer, head

    def forward(self, input_ids, x):
        return self.head(self.layer(x))


ids, x, other = torch.randint(200, (16, 32)), torch.randn(16, 32, 64), torch.randn(16, 32, 64)
with torch.no_grad():
    {}
net = Net().eval()
"""

EVALUATOR = """\
import torch
import fp8swap
from model import ids, net, other, x

def decode(tokens):
    return "".join(f"<b>{token}</b>" for token in tokens)

@torch.no_grad()
def evaluate():
    return {"logits": fp8swap.NextTokens(net(ids, x), ids, decode)}

@torch.no_grad()
def calibrate():
    net(ids, other)
"""

# Two channels that cancel, so that the output stays small and only the weight's error grows.
SPIKE = (
    "layer.weight[:, 5] /= 4; layer.weight[:, 6] = -layer.weight[:, 5] / 1.3; "
    "x[:, 0, 5] = other[:, 0, 5] = 320; x[:, 0, 6] = other[:, 0, 6] = 416"
)
OUTLIERS = "x[..., [3, 40]] *= 20; other[..., [3, 40]] *= 20; head.weight /= 4"


def plant(folder, cause):
    write_tree(folder, {"model.py": MODEL.format(cause), "check.py": EVALUATOR})
    return "--eval", folder / "check.py"


def explain(folder, cause, recipe, *more):
    flags = *plant(folder, cause), "--recipe", recipe, "--json", *(more or ["--layer=layer"])
    return json.loads(fp8swap("explain", *flags).out)


def by_rows(x):
    scale = x.abs().amax(-1, keepdim=True) / 448
    return (x / scale).to(torch.float8_e4m3fn).float() * scale


def plain_harms(cause):
    """The KL with the weight alone rounded, and with the input alone."""
    names = {}
    exec(MODEL.format(cause), names)
    x, weight, head = names["x"], names["layer"].weight.detach(), names["head"]

    def kl(x_used, weight_used):
        before, after = (head(y).log_softmax(-1) for y in (x @ weight.T, x_used @ weight_used.T))
        return F.kl_div(after, before, log_target=True, reduction="none").sum(-1).mean().item()

    return kl(x, by_rows(weight)), kl(by_rows(x), weight), kl(by_rows(x), by_rows(weight))


@pytest.mark.parametrize(
    ("planted", "cause"), [(SPIKE, "spike"), (OUTLIERS, "outliers"), ("pass", "none")]
)
def test_the_harm_and_its_shares_are_what_pytorch_measures(planted, cause, tmp_path):
    found = explain(tmp_path, planted, "rowwise")
    weight, inputs, both = plain_harms(planted)

    assert found["cause"] == cause and found["path"] == "layer"
    assert found["harm"] == pytest.approx(both, rel=0.3)
    assert found["shares"]["weight"] == pytest.approx(weight / (weight + inputs), abs=0.1)
    assert sum(found["shares"].values()) == pytest.approx(1)


def test_a_spike_is_placed_and_weighted_scales_are_its_first_fix(tmp_path):
    found = explain(tmp_path, SPIKE, "rowwise")
    token, fix = found["tokens"][0], found["fixes"][0]

    assert (token["position"], token["channel"], token["amax"]) == (0, 6, 416)
    assert re.fullmatch(r"<b>\d+</b>", token["text"])
    assert {each["index"] for each in found["channels"][:2]} == {5, 6}
    assert "reaches 416" in found["text"] and "at the first token, in channel 6" in found["text"]
    assert fix["bytes"] == 0 and "fit=" in fix["recipe"] and fix["harm"] < 0.7 * found["harm"]

    flags = *plant(tmp_path, SPIKE), "--skip=head", "--recipe", fix["recipe"]
    assert run(*flags)["metrics"]["logits.kl"]["patched"] == pytest.approx(fix["harm"], rel=0.3)
    assert found["fixes"][-1] | {"flops": 0} == {
        "name": "off",
        "recipe": "none",
        "harm": 0,
        "bytes": 64 * 48 - 4 * 48,
        "flops": 0,
    }


def test_tuning_fits_the_weights_before_it_leaves_a_layer_out(tmp_path):
    flags = *plant(tmp_path, SPIKE), "--scheme=fp8-dynamic", "--json"
    nearest, weighted = (run(*flags[:3], f"--fit={fit}") for fit in ("nearest", "weighted"))
    kls = [result["metrics"]["logits.kl"]["patched"] for result in (nearest, weighted)]
    flags += (f"--budget=kl={sum(kls) / 2}",)

    tuned = json.loads(fp8swap("tune", *flags, "--save-plan", tmp_path / "plan.json").out)
    assert tuned["flops_emulated"] == nearest["flops_emulated"] and tuned["verified"]
    assert run(*flags[:2], "--plan", tmp_path / "plan.json")["metrics"] == weighted["metrics"]
    assert (
        json.loads(fp8swap("tune", *flags, "--fit=nearest").out)["flops_emulated"]
        < tuned["flops_emulated"]
    )


def test_outlier_channels_are_named(tmp_path):
    channels = explain(tmp_path, OUTLIERS, "rowwise")["channels"]

    assert {each["index"] for each in channels[:2]} == {3, 40}
    assert channels[0]["share"] + channels[1]["share"] > 0.8


def test_flushed_values_are_counted_and_blocks_cure_them(tmp_path):
    found = explain(tmp_path, "x[0, 0, 0] = 60", "e2m1")
    names = {}
    exec(MODEL.format("pass"), names)
    flushed = (names["x"].abs() <= 60 / 6 / 4).float().mean().item()
    left = {fix["name"]: fix["harm"] / found["harm"] for fix in found["fixes"]}

    assert found["cause"] == "flushing" and f"{flushed:.0%} of the values" in found["text"]
    assert left["blocks"] < 0.1


def test_a_static_scale_that_clips(tmp_path):
    found = explain(tmp_path, "other /= 4", "e4m3,amax=static")

    assert found["cause"] == "clipping" and "A static scale clips the input" in found["text"]
    assert (
        next(fix for fix in found["fixes"] if fix["name"] == "dynamic")["harm"] < found["harm"] / 10
    )


def test_under_a_scheme_only_what_engines_run_is_offered(tmp_path):
    flags = *plant(tmp_path, "other /= 4"), "--scheme=fp8-static", "--layer=layer", "--json"
    names = {fix["name"] for fix in json.loads(fp8swap("explain", *flags).out)["fixes"]}

    assert {"fp8-dynamic", "off"} <= names <= {"fp8-dynamic", "off", "weighted", "gptq"}


@pytest.mark.parametrize(
    ("site", "operands"),
    [
        ("model.py:FusedAttention.forward:attention:0", "qkvp"),
        ("model.py:Attention.forward:matmul:0", "ab"),
        ("model.py:Block.forward:add:1", "ab"),
    ],
)
def test_attention_products_and_adds_are_split_by_operand(site, operands, trained_demo):
    flags = "--demo", "--select", f"id:{site}", "--json"
    found = json.loads(fp8swap("explain", *flags, "--layer", site).out)

    def alone(key):
        recipe = f"{key}=e4m3,only={found['path']}"
        return run(*flags[:3], "--recipe", recipe)["metrics"]["logits.kl"]["patched"]

    measured = {key: alone(key) for key in operands}
    for operand in found["operands"]:
        assert operand["share"] == pytest.approx(
            measured[operand["key"]] / sum(measured.values()), abs=0.1
        )


def test_an_unknown_layer_is_refused(tmp_path):
    refusal = fp8swap("explain", *plant(tmp_path, "pass"), "--layer=nothing", status=1)
    assert "No layer or site that ran is named 'nothing'" in refusal.err


def test_each_token_has_its_kl_and_the_quantiles_are_those_of_all(tmp_path):
    result = run(*plant(tmp_path, SPIKE), "--recipe=rowwise", "--skip=head")
    names = {}
    exec(MODEL.format(SPIKE), names)
    x, weight, head = names["x"], names["layer"].weight, names["head"]
    before, after = (
        head(y).log_softmax(-1) for y in (x @ weight.T, by_rows(x) @ by_rows(weight).T)
    )
    kls = (before.exp() * (before - after)).sum(-1).detach()

    first = result["tokens"][0]
    assert [token["kl"] for token in first] == pytest.approx(kls[0].tolist(), rel=0.02, abs=2e-6)
    assert first[0]["patched"][0] == [
        f"<b>{after[0, 0].argmax()}</b>",
        pytest.approx(after[0, 0].max().exp().item(), abs=1e-3),
    ]
    for name, share in (("median", 0.5), ("p99", 0.99)):
        assert result["metrics"][f"logits.kl_{name}"]["patched"] == pytest.approx(
            kls.quantile(share).item(), rel=0.15
        )


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def in_a_browser(path):
    browser = shutil.which("chromium")
    if not browser:
        pytest.skip("needs Chromium")

    quiet = (f"--disable-{part}" for part in ("gpu", "background-networking", "component-update"))
    command = [browser, "--headless", "--no-sandbox", *quiet, "--dump-dom"]
    command += [f"--user-data-dir={path.parent / 'profile'}", path.as_uri()]
    return Page(
        subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    )


@pytest.mark.parametrize("has_samples", [False, True])
def test_the_report_is_one_page_that_holds_samples_only_on_request(has_samples, tmp_path):
    path, more = tmp_path / "report.html", ["--report-samples"] * has_samples
    fp8swap(
        "tune",
        *plant(tmp_path, SPIKE),
        "--recipe=rowwise",
        "--split",
        "--budget=kl=1",
        "--report",
        path,
        *more,
    )
    page = in_a_browser(path)
    tags = [tag for tag, _ in page.tags]
    links = {each["href"] for _, each in page.tags if "href" in each}

    assert "A spike in the input reaches 416" in page.text and "weighted scales" in page.text
    assert links == {"#" + each["id"] for tag, each in page.tags if tag == "section"} != set()
    assert "circle" in tags and not {"script", "link", "img", "b"} & set(tags)
    assert ("<b>" in page.text) == has_samples and str(tmp_path) not in page.text
