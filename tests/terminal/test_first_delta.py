"""From a fresh clone to a delta by keys alone. test_story.py has the choice of an existing file."""

import json
import os
import re
import sys

import tokenizers
import transformers

from screen import DOWN, ENTER
from support import LIBRARY, MODEL, commit_all, git, write_tree

LOADING = 180
SCRIPT = """\
import torch
from model import Net

torch.manual_seed(0)
if __name__ == "__main__":
    print("loss:", Net()(torch.randn(16, 16)).square().mean().item())
"""


def clone_and_run(workbench, tmp_path, **options):
    origin = commit_all(write_tree(tmp_path / "net", {"model.py": MODEL, "eval.py": SCRIPT}))
    screen = workbench("--device", "cpu", columns=80, rows=24, **options).expect("Clone a URL")

    screen.send(DOWN, DOWN, ENTER, origin.as_uri(), ENTER).expect("0 of 5 on").send("a", "r")
    return screen.expect("How should the model be evaluated?")


def save_llama(folder, width=16):
    letters = tokenizers.ByteLevelBPETokenizer()
    letters.train_from_iterator([], special_tokens=["<e>"], show_progress=False)
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=letters._tokenizer, eos_token="<e>"
    ).save_pretrained(folder)

    sizes = {"hidden_size": width, "intermediate_size": 2 * width, "num_attention_heads": 2}
    config = transformers.LlamaConfig(
        vocab_size=257, num_hidden_layers=2, initializer_range=0.3, **sizes
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)


def test_with_a_script_of_the_repository(workbench, tmp_path):
    screen = clone_and_run(workbench, tmp_path).send(DOWN, ENTER).expect("python eval.py")
    screen.send(DOWN, ENTER).expect("loss: ", "100% of matrix FLOPs", seconds=LOADING)
    assert "delta +0 " not in screen.text


def test_with_a_new_evaluator_that_stays_outside_the_clone(workbench, tmp_path, home):
    screen = clone_and_run(workbench, tmp_path, env={"EDITOR": "true"})
    screen.send(DOWN, DOWN, DOWN, ENTER).expect("100% of matrix FLOPs", seconds=LOADING)

    (evaluator,) = (home / "state" / "fp8swap" / "evaluators").iterdir()
    assert "from model import Net" in evaluator.read_text()
    assert git(tmp_path / "net", "status", "--porcelain") == ""

    screen.send("q").wait_for_exit()
    workbench((tmp_path / "net").as_uri()).expect("5 of 5 on").send("E").expect("(*) An existing")


DIFFUSION = """\
import torch
from blocks import Mlp
from torch import nn


class Denoiser(nn.Module):
    def __init__(
        self,
        width,  # of a patch, (for example) 64
        input_size: int = 8,
        in_channels=5,
        num_classes=7,
    ):
        super().__init__()
        self.labels, self.mlp = nn.Embedding(num_classes, width), Mlp(width)
        self.first = nn.Linear(in_channels * input_size**2, width)
        self.last = nn.Linear(width, 8)
        nn.init.zeros_(self.last.weight)

    def forward(self, x, t, y, mask=None):
        return self.last(self.mlp(self.first(x.flatten(1)) + self.labels(y) * t[:, None].sin()))
"""


def test_from_the_template_to_a_branch_that_reaches_a_package(workbench, tmp_path):
    library = write_tree(tmp_path / "site-packages", LIBRARY)
    folder = commit_all(write_tree(tmp_path / "net", {"model.py": DIFFUSION}))
    env = {"EDITOR": "true", "PYTHONPATH": os.pathsep.join([str(library), *sys.path[1:]])}
    screen = workbench(folder, "--device", "cpu", env=env).expect("0 of 3 on").send("E")

    screen.send(DOWN, DOWN, DOWN, ENTER).expect("model warm", seconds=LOADING)
    screen.send("1").expect("parts.py", "model warm", seconds=LOADING)
    screen.send("a", "r").expect("Untrained weights", "100% of matrix FLOPs", seconds=LOADING)
    assert "delta +0 " not in screen.text

    screen.send("B", ENTER).expect("Committed to the branch fp8", seconds=LOADING)
    assert "Verified" in git(folder, "log", "-1", "fp8")
    assert "blocks/parts.py:Mlp.__init__:linear:0" in git(folder, "show", "fp8:model.py")


def test_with_a_hugging_face_model_and_on_to_a_checkpoint(workbench, tmp_path):
    save_llama(tmp_path / "tiny")
    screen = clone_and_run(workbench, tmp_path).send(ENTER, "tiny", ENTER)
    screen.expect("transformers", "model warm", seconds=LOADING)

    screen.send("E", *[DOWN] * 5, ENTER, "6", ENTER).expect("Samples              6")
    screen.command("length 16").expect("Length               16")
    screen.command("generate 4").expect("Generate             4")
    screen.send("S", "fp8-dynamic", ENTER).expect("The plan is now fp8-dynamic", seconds=LOADING)
    screen.send("r").expect("perplexity: ", "vs bf16", seconds=LOADING)
    screen.resize(80, 24)
    screen.until(lambda: re.search(r"^ The first sample: \S", screen.text, re.M), "the sample")
    screen.resize(120, 40)
    screen.send("8").expect("text 1 of", "Baseline", "Patched")

    screen.send("Z").expect("needs a GPU")
    screen.send("A", ENTER).expect("Saving against delta", "the best within", seconds=LOADING)
    screen.send("G", ENTER).expect("This is now the plan")

    screen.send("6", " ").expect("3 unservable", "must have the same scheme")
    screen.send("X", ENTER).expect("q_proj", "Adopt the nearest plan").send("y")
    screen.expect("Exported", seconds=LOADING)
    config = json.loads((tmp_path / "tiny-fp8-dynamic" / "config.json").read_text())
    assert any("k_proj" in pattern for pattern in config["quantization_config"]["ignore"])
    assert "--device cpu --hf " in (tmp_path / "tiny-fp8-dynamic" / "README.md").read_text()


def test_one_key_measures_the_frozen_model(gpu, workbench, tmp_path):
    save_llama(tmp_path / "small", width=256)
    screen = workbench("--hf", "small", "--samples", 2, "--scheme", "fp8-dynamic", "--device", gpu)
    screen.expect("fp8-dynamic", "model warm", seconds=LOADING).send("Z")
    screen.until(lambda: "against bf16, on" in screen.text or "failed" in screen.text, seconds=600)

    assert re.search(r"decode +[.\d]+ ms +[.\d]+ ms", screen.text), screen.text
    assert 50 < int(re.search(r"weights .* MB +(\d+)%", screen.text)[1]) < 65
