"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest

from support import EVALUATOR, MODEL, ROOT, fp8swap, write_tree

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

HEADLESS = re.compile(r"^    fp8swap ([a-z]+(?: .*)?)$", re.MULTILINE)

# A synopsis; the workbench; what needs the network; and scripts, which test_command.py runs.
LEFT_OUT = re.compile(r"  |^my-project|--hf | -- ")


def examples(page):
    lines = HEADLESS.findall(page.read_text())
    return [shlex.split(line) for line in lines if not LEFT_OUT.search(line)]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_the_commands_run_in_their_order(page, tmp_path):
    write_tree(tmp_path, {"my-project/model.py": MODEL, "check.py": EVALUATOR})

    for words in examples(page):
        fp8swap(*words, cwd=tmp_path)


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
