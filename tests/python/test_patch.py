"""The ways to keep a patch, and plans."""

import json
import resource
import runpy
import shutil
import stat

import pytest
import torch

from support import CASES, MODEL, commit_all, fp8swap, git, read_tree, scan, write_tree

SITE = "y = a @ b\n"


def test_git_applies_the_patch_to_awkward_files(tmp_path):
    code = shutil.copytree(CASES / "rewrite", tmp_path / "code")
    write_tree(code, dict.fromkeys(["a b.py", 'q"uote.py', "new\nline.py", "模型/é.py"], SITE))
    (code / "a b.py").chmod(0o755)
    written = shutil.copytree(code, tmp_path / "written")

    fp8swap("patch", code, "--select", "all", "-o", tmp_path / "out.patch")
    git(commit_all(code), "apply", tmp_path / "out.patch")
    fp8swap("patch", written, "--select", "all", "--write")
    assert read_tree(code) == read_tree(written)


@pytest.mark.parametrize(("folder", "applied_in"), [("src", "."), ("src", "src"), ("env", "env")])
def test_a_patch_for_part_of_a_repository_applies(folder, applied_in, tmp_path):
    top = write_tree(tmp_path / "top", {".gitignore": "env\n", "src/a.py": SITE, "env/a.py": SITE})
    fp8swap("patch", commit_all(top) / folder, "-o", tmp_path / "out.patch")
    git(top / applied_in, "apply", tmp_path / "out.patch")
    assert "fp8swap.matmul" in (top / folder / "a.py").read_text()


def test_adds_are_only_swapped_on_purpose(project):
    assert "fp8swap.add" not in fp8swap("patch", project).out
    assert "fp8swap.add" in fp8swap("patch", project, "--select", "kind:add").out


def test_a_patched_tree_keeps_its_recipes_unless_told_otherwise(project):
    fp8swap("patch", project, "--write", "--select", "kind:linear", "--recipe", "E5M2")
    fp8swap("patch", project, "--write")
    assert [site["recipe"] for site in scan(project)][:3] == ["e5m2", "e4m3", None]

    fp8swap("patch", project, "--write", "--recipe", "rowwise")
    fp8swap("patch", project, "--revert", "--select", "kind:matmul")
    assert [site["recipe"] for site in scan(project)][:3] == ["rowwise", None, None]


def test_writing_keeps_the_mode_and_leaves_nothing_behind(project):
    (project / "model.py").chmod(0o750)
    fp8swap("patch", project, "--write")
    assert stat.S_IMODE((project / "model.py").stat().st_mode) == 0o750
    assert sorted(read_tree(project)) == ["check.py", "model.py"]


def test_without_room_for_every_file_none_is_changed(tmp_path):
    write_tree(tmp_path, {"a.py": SITE, "b.py": SITE + "#" * 50000})
    before = read_tree(tmp_path)

    def limit_space():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10000, 10000))

    done = fp8swap("patch", tmp_path, "--write", status=1, preexec_fn=limit_space)
    assert "No file was changed" in done.err
    assert read_tree(tmp_path) == before


def test_an_installed_package_needs_a_yes(tmp_path):
    package = write_tree(tmp_path / "site-packages" / "net", {"a.py": SITE})
    assert "--yes" in fp8swap("patch", package, "--write", status=1).err
    assert (package / "a.py").read_text() == SITE

    fp8swap("patch", package, "--write", "--yes")
    assert (package / "a.py").read_text() != SITE


def test_a_branch_leaves_head_index_and_work_tree_alone(project):
    (project / "model.py").chmod(0o755)
    commit_all(project)
    git(write_tree(project, {"staged.txt": "x"}), "add", "staged.txt")

    def state():
        return read_tree(project), git(project, "status", "-bs"), git(project, "rev-parse", "HEAD")

    before = state()
    done = fp8swap("patch", project, "--branch", "fp8")
    assert f"git -C {project} switch fp8" in done.err
    assert state() == before
    assert git(project, "diff", "--name-only", "main", "fp8") == "model.py"
    assert git(project, "ls-tree", "fp8", "model.py").startswith("100755")
    assert "fp8swap.swap(nn.Linear" in git(project, "show", "fp8:model.py")


@pytest.mark.parametrize(
    ("steps", "has_branches"),
    [
        ("init; add .; commit -m Add; update-index --split-index", True),
        ("init; add .; commit -m Add; sparse-checkout set --sparse-index src", True),
        (
            "init; add .; commit -m Add; config core.repositoryFormatVersion 1; "
            "config extensions.worktreeConfig true",
            True,
        ),
        ("init --object-format=sha256; add .; commit -m Add", False),
    ],
)
def test_repositories_in_gits_newer_formats(steps, has_branches, tmp_path):
    files = {"src/a.py": SITE, "other/b.py": SITE, ".gitattributes": "*.py text\n"}
    top = write_tree(tmp_path / "top", files)
    for step in steps.split(";"):
        git(top, *step.split())

    done = fp8swap("patch", top / "src", "--branch", "fp8", status=0 if has_branches else 1)
    if has_branches:
        assert git(top, "diff", "--name-only", "HEAD", "fp8") == "src/a.py"
    else:
        assert "cannot open this repository" in done.err

    fp8swap("patch", top / "src", "-o", tmp_path / "out.patch")
    git(top / "src", "apply", tmp_path / "out.patch")
    assert "fp8swap.matmul" in (top / "src/a.py").read_text()


def test_a_branchs_author_is_found_as_git_finds_it(project, monkeypatch):
    git(commit_all(project), "config", "user.name", "from the settings")
    monkeypatch.delenv("GIT_AUTHOR_NAME")
    fp8swap("patch", project, "--branch", "fp8")
    assert (
        git(project, "log", "-1", "--format=%an %ae", "fp8")
        == "from the settings tests@example.org"
    )


def test_a_branch_stores_line_ends_as_the_repository_wants(tmp_path):
    write_tree(tmp_path, {".gitattributes": "*.py text eol=crlf\n", "a.py": b"y = a @ b\r\n"})
    fp8swap("patch", commit_all(tmp_path), "--branch", "fp8")
    assert git(tmp_path, "diff", "--numstat", "main", "fp8").split() == ["3", "1", "a.py"]
    assert git(tmp_path, "cat-file", "-s", "fp8:a.py") == str(
        len(git(tmp_path, "show", "fp8:a.py")) + 1
    )


def test_a_branch_is_refused_with_the_reason(project):
    def refusal(name):
        return fp8swap("patch", project, "--branch", name, status=1).err

    assert "not in a git repository" in refusal("fp8")
    commit_all(project)
    assert "exists already" in refusal("main")
    assert "not a valid name" in refusal("a..b")
    write_tree(project, {"new.py": SITE})
    assert "new.py is not in the last commit" in refusal("fp8")
    (project / "model.py").write_text(MODEL + "# edited\n")
    assert "differs from the last commit" in refusal("fp8")


def test_the_mpemu_style_lists_what_it_leaves(project):
    write_tree(project, {"free.py": SITE})
    done = fp8swap("patch", project, "--style", "mpemu")
    assert "+        self.torch_matmul_0 = Matmul()\n" in done.out
    assert "free.py:1: this matmul is left as it is: it has no module `self`" in done.err
    assert "model.py:8: this linear is left as it is: mpemu has no wrapper" in done.err


def test_a_plan_is_replayed_on_a_newer_checkout(project, tmp_path):
    plan = tmp_path / "plan.json"
    fp8swap(
        "patch", project, "--select", "kind:matmul,linear", "--recipe", "e5m2", "--save-plan", plan
    )

    (project / "model.py").unlink()
    newer = MODEL.replace("        y = self", "        x = x @ x.T\n        y = self")
    newer = newer.replace("def unused", "def renamed").replace("(16, 16)", "(8, 8)")
    write_tree(project, {"model.py": newer.replace("y @ x.mT", "y@x.mT")})

    on = [site for site in scan(project, "--plan", plan) if site["on"]]
    assert [site["text"] for site in on] == ["y@x.mT", "torch.matmul(scores, x)", "x @ x"]
    assert {site["recipe"] for site in on} == {"e5m2"}
    assert (
        "(nn.Linear(16, 16)) is no longer in the code"
        in fp8swap("patch", project, "--plan", plan).err
    )


def test_a_plan_follows_a_file_that_moved(project, tmp_path):
    fp8swap("patch", project, "--select", "kind:linear", "--save-plan", tmp_path / "plan.json")
    (project / "model.py").rename(project / "net.py")
    assert "+++ b/net.py" in fp8swap("patch", project, "--plan", tmp_path / "plan.json").out


def test_a_plan_of_version_1_opens(project):
    sites = scan(project, "--plan", CASES / "stored" / "plan-1.json")
    assert [site["recipe"] for site in sites][:4] == ["e5m2", None, "rowwise", None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 99}, "newer fp8swap"),
        ({"recipe": "e9"}, "damaged"),
        ({"format": "x"}, "is not an"),
    ],
)
def test_a_plan_that_cannot_be_used_is_refused(change, message, project, tmp_path):
    plan = json.loads((CASES / "stored" / "plan-1.json").read_text())
    write_tree(tmp_path, {"plan.json": json.dumps(plan | change)})
    assert message in fp8swap("patch", project, "--plan", tmp_path / "plan.json", status=1).err


def test_a_patch_of_version_1_runs_and_reverts(tmp_path):
    stored = CASES / "stored" / "patch-1"
    copy = shutil.copy(stored / "model.py", tmp_path)
    git(commit_all(tmp_path), "apply", stored / "fp8.patch")

    plain, patched = (runpy.run_path(str(path))["Net"]() for path in (stored / "model.py", copy))
    patched.load_state_dict(plain.state_dict())
    x = torch.randn(2, 8, 16)
    assert 0.01 < (patched(x) - plain(x)).norm() / plain(x).norm() < 0.15

    fp8swap("patch", tmp_path, "--revert")
    assert git(tmp_path, "diff") == ""
