"""The manual's examples print what it says, and its links lead somewhere."""

import json
import re
import shlex

import pytest

import transcripts
from support import EVALUATOR, MODEL, ROOT, fp8swap, write_tree

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]

HEADLESS = re.compile(r"^    fp8swap ([a-z]+(?: .*)?)$", re.MULTILINE)

# A synopsis; the workbench; what needs the network; and scripts, which test_command.py runs.
LEFT_OUT = re.compile(r"  |^my-project|--hf | -- ")

# What an example prints where the page shows no output. The first command that fits decides.
PRINTS = {
    r"scan my-project --select precise": r"\A\Z",
    r"scan": r"^\S+\.py:\d+:\d+: \w+",
    r"patch .* -o ": r"\A\Z",
    r"patch": r"^\+.*fp8swap\.\w+\(",
    r"run .*--verify": r"^Verified: ",
    r"(run|tune) ": r"^\w+ +[\d.]+ +[\d.]+ +[-+][\d.]+(?s:.*)^\d+% of matrix FLOPs emulated",
    r"rank|runs --search": r"^[-+][\d.]+ .* model\.py:\w+",
    r"explain": r"^fix +harm left +cost",
    r"runs \d": r"^loss +[-+]?[\d.]+ ",
    r"runs": r" my-project +1 .* loss [-+]\d",
    r"export .*--torchao": r"^config = ao.FqnToConfig\(\{\n    .proj.: per_row,",
    r"recipe": r"\b(e4m3|e2m1)\b",
    r"lab": r"^ *-[-+|xO]{40}",  # a chart's axis
    r"doctor": r"^ok +PyTorch +\d",
}


def examples(page):
    lines = HEADLESS.findall(page.read_text())
    return [shlex.split(line) for line in lines if not LEFT_OUT.search(line)]


def is_transcript(page):
    commands = [command for command, _ in transcripts.steps(page)]
    return commands and not any("--hf" in command for command in commands)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_the_commands_print_their_results(page, tmp_path):
    write_tree(tmp_path, {"my-project/model.py": MODEL, "check.py": EVALUATOR})

    for words in examples(page):
        printed, command = fp8swap(*words, cwd=tmp_path).out, " ".join(words)
        if "--json" in words:
            assert json.loads(printed), command
        else:
            wanted = next(output for start, output in PRINTS.items() if re.match(start, command))
            assert re.search(wanted, printed, re.MULTILINE), f"{command}\n{printed}"


@pytest.mark.parametrize("page", list(filter(is_transcript, PAGES)), ids=lambda page: page.name)
def test_transcripts_are_what_the_commands_print(page, tmp_path):
    transcripts.follow(page, tmp_path)


@pytest.mark.parametrize(
    ("shown", "is_right"),
    [
        ("kl 0.0102 ...\n...\ndone", True),
        ("kl 0.012 ...", False),
        ("kl ...\ndone", False),
        ("done\n...\nkl ...", False),
    ],
)
def test_a_wrong_transcript_is_noticed(shown, is_right):
    assert (transcripts.find_missing(shown, "kl   0.01 in 3 s\nmore\ndone") is None) == is_right


def test_the_python_example_runs():
    manual = (ROOT / "docs" / "recipes.md").read_text()
    (example,) = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
