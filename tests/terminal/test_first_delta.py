"""From a fresh clone to a delta by keys alone. test_story.py has the choice of an existing file."""

import json
import os
import re
import sys

import tokenizers
import transformers

from screen import DOWN, ENTER, ESCAPE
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
    screen.send(DOWN, ENTER).expect("100% of FLOPs", seconds=LOADING)
    assert re.search(r"loss [-+][.\d]*[1-9]", screen.lines[1])


def test_with_a_new_evaluator_that_stays_outside_the_clone(workbench, tmp_path, home):
    screen = clone_and_run(workbench, tmp_path, env={"EDITOR": "true"})
    screen.send(DOWN, DOWN, DOWN, ENTER).expect("100% of FLOPs", seconds=LOADING)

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

    screen.send(DOWN, DOWN, DOWN, ENTER).expect("· warm", seconds=LOADING)
    screen.send("1").expect("parts.py", "· warm", seconds=LOADING)
    screen.send("a", "r").expect("Untrained weights", "100% of FLOPs", seconds=LOADING)
    assert re.search(r"(KL|error) [.\d]*[1-9]", screen.lines[1])

    screen.send("B", ENTER).expect("Committed to the branch fp8", seconds=LOADING)
    assert "Verified" in git(folder, "log", "-1", "fp8")
    assert "blocks/parts.py:Mlp.__init__:linear:0" in git(folder, "show", "fp8:model.py")


def press_offered(screen, label):
    """Presses the key that the bottom line shows for this."""
    screen.until(lambda: f" {label} " in screen.lines[-1] and "cancel" not in screen.lines[-1])
    key = re.search(rf"(\S+) {label} ", screen.lines[-1])[1]
    return screen.send(key)


def test_the_bottom_line_leads_from_a_model_to_a_tuned_checkpoint(workbench, tmp_path):
    save_llama(tmp_path / "tiny")
    screen = workbench("--hf", "tiny", "--length", 16, "--device", "cpu", columns=80, rows=24)
    screen.expect("[2 Model]", "fp8-dynamic", "KL ", "Harm in this plan", seconds=LOADING)
    whole = float(re.search(r"KL ([-.e\d]+)", screen.lines[1])[1])

    press_offered(screen, "tune").send(ENTER).expect("within the budget of", seconds=LOADING)
    assert float(re.search(r"KL ([-.e\d]+)", screen.lines[1])[1]) < whole
    press_offered(screen, "ship").expect(">checkpoint").send(ENTER, ENTER)
    screen.expect("vllm serve", seconds=LOADING)

    config = json.loads((tmp_path / "tiny-fp8-dynamic" / "config.json").read_text())
    assert any("layers" in pattern for pattern in config["quantization_config"]["ignore"])


def test_with_a_hugging_face_model_and_on_to_a_checkpoint(workbench, tmp_path):
    save_llama(tmp_path / "tiny")
    screen = clone_and_run(workbench, tmp_path).send(ENTER, "tiny", ENTER)
    screen.expect("Harm in this plan", seconds=LOADING).expect_gone("cancel")

    screen.send("E", *[DOWN] * 5, ENTER, "6", ENTER).expect("Samples              6")
    screen.command("option --length 16").expect("Length               16")
    screen.command("option --generate 4").expect("Generate             4")
    screen.send("r").until(
        lambda: re.search(r"^ 6 windows of 16 tokens", screen.text, re.M), "the data", LOADING
    )
    screen.expect_gone("cancel", seconds=LOADING).resize(120, 40)
    screen.send("3", "]").expect("Text 1 of", "Baseline", "Patched")

    screen.send("X").expect("not now: it needs a GPU").send(ESCAPE)
    screen.send("A", ENTER).expect("[frontier]", "Held out", seconds=LOADING).expect_gone("cancel")
    screen.send(ENTER, "G", " ").expect("This is now the plan")

    screen.send("2", "g", " ").expect("3 unservable", "must have the same scheme")
    screen.send("X", ENTER, ENTER).expect("q_proj", "Adopt the nearest plan").send("y")
    screen.expect("Exported", seconds=LOADING)
    config = json.loads((tmp_path / "tiny-fp8-dynamic" / "config.json").read_text())
    assert any("k_proj" in pattern for pattern in config["quantization_config"]["ignore"])
    assert "--device cpu --hf " in (tmp_path / "tiny-fp8-dynamic" / "README.md").read_text()


def test_one_key_measures_the_frozen_model(gpu, workbench, tmp_path):
    save_llama(tmp_path / "small", width=256)
    screen = workbench("--hf", "small", "--samples", 2, "--scheme", "fp8-dynamic", "--device", gpu)
    screen.expect("Harm in this plan", seconds=LOADING).expect_gone("cancel")
    screen.send("X", "speed", ENTER)
    screen.until(lambda: "against bf16, on" in screen.text or "failed" in screen.text, seconds=600)

    assert re.search(r"decode +[.\d]+ ms +[.\d]+ ms", screen.text), screen.text
    assert 50 < int(re.search(r"weights .* MB +(\d+)%", screen.text)[1]) < 65
