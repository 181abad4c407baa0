"""Includes and imports point one way, between the layers and at every depth inside them."""

import ast
import re
from collections import defaultdict

import pytest

from fp8swap.worker import internals
from fp8swap.worker.faults import Refusal
from support import ROOT, write_tree

BELOW = {
    "ui": {"core", "rewrite", "base", "gpu/emu"},
    "core": {"rewrite", "base", "gpu/emu"},
    "rewrite": {"base"},
    "base": set(),
    "gpu/emu": set(),
}

# Each library's headers, and the layers that may know it.
LIBRARIES = {
    r"(ncursesw/)?(n?curses|term)\.h": {"ui"},
    r"tree_sitter/.*": {"rewrite"},
    r"git2(\.h|/.*)": {"core", "rewrite"},
    r"curl/.*|archive.*\.h": {"core"},
    r"jansson\.h": {"ui", "core"},
}


def includes(root, layer):
    """Each source file of a layer, with each name that it includes."""
    for path in sorted((root / layer).rglob("*")):
        if path.suffix in {".c", ".h", ".cu", ".cuh"}:
            for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.M):
                yield path, name


def find_header(root, layer, path, name):
    candidates = (folder / name for folder in (path.parent, root / layer, root))
    return next((header.resolve() for header in candidates if header.is_file()), None)


def is_allowed(root, layer, path, name):
    if header := find_header(root, layer, path, name):
        return any(header.is_relative_to(root / other) for other in {layer, *BELOW[layer]})
    return all(layer in users for header, users in LIBRARIES.items() if re.fullmatch(header, name))


def offences(root, layer):
    found = list(includes(root, layer))
    assert found, f"{layer} has no sources"
    return [
        f"{path.relative_to(root)} includes {name}"
        for path, name in found
        if not is_allowed(root, layer, path, name)
    ]


@pytest.mark.parametrize("layer", BELOW)
def test_includes_point_down(layer):
    assert offences(ROOT, layer) == []


@pytest.mark.parametrize("name", ["ui/page.h", "../ui/page.h", "curses.h", "tree_sitter/api.h"])
def test_an_include_that_points_elsewhere_is_found(tmp_path, name):
    for file, text in {"ui/page.h": "", "core/job.c": f'#include "{name}"\n'}.items():
        (tmp_path / file).parent.mkdir()
        (tmp_path / file).write_text(text)

    assert offences(tmp_path.resolve(), "core") == [f"core/job.c includes {name}"]


def imports(package):
    """Each module of a package with each that it imports from there, inside functions too."""
    for path in sorted(package.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                for member in (source / name.name for name in node.names):
                    if member.is_dir() or member.with_suffix(".py").is_file():
                        yield path, member
                    else:
                        yield path, source / "__init__" if source.is_dir() else source


def folders_in_cycles(dependencies):
    """Inside each folder, its folders and its files are parts. A file and its header are one."""
    graph = defaultdict(set)
    for paths in dependencies:
        ancestries = ([*reversed(path.parents), path.with_suffix("")] for path in paths)
        for user, used in zip(*ancestries, strict=False):
            if user != used:
                graph[user].add(used)
                break

    def reached_from(part):
        found, waiting = set(), [part]
        while waiting:
            new = graph.get(waiting.pop(), set()) - found
            found |= new
            waiting += new
        return found

    return sorted(
        f"{part} -> {used.name}"
        for part, uses in graph.items()
        for used in uses
        if (part.is_dir() or used.is_dir()) and part in reached_from(used)
    )


@pytest.mark.parametrize("layer", BELOW)
def test_no_folders_include_each_other(layer):
    headers = [(path, find_header(ROOT, layer, path, name)) for path, name in includes(ROOT, layer)]
    assert folders_in_cycles([pair for pair in headers if pair[1]]) == []


def test_no_packages_import_each_other():
    assert folders_in_cycles(imports(ROOT / "gpu" / "python" / "fp8swap")) == []


def test_a_cycle_between_deep_folders_is_found(tmp_path):
    files = {"a/b/x.py": "from ..c import y", "a/c/y.py": "", "a/c/z.py": "from ..b.x import f"}
    found = folders_in_cycles(imports(write_tree(tmp_path, files)))
    assert found == [f"{tmp_path}/a/b -> c", f"{tmp_path}/a/c -> b"]


def private_names(path):
    """Those that a file takes from another object or package."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr):
            is_own = (
                ast.unparse(node.value) in ("self", "super()", "os", "sys")
                or node.attr == "_replace"
            )
            yield from [] if is_own else [ast.unparse(node)]
        elif isinstance(node, ast.ImportFrom) and not node.level and "._" in node.module:
            yield node.module


def test_the_worker_takes_private_names_through_one_module():
    files = {*(ROOT / "gpu/python/fp8swap/worker").rglob("*.py")}
    files.remove(ROOT / "gpu/python/fp8swap/worker/internals.py")
    assert [f"{path.name}: {name}" for path in files for name in private_names(path)] == []


def test_a_private_name_is_there_or_is_refused_by_name(monkeypatch):
    assert all(getattr(internals, name) is not None for name in internals.NAMES)

    monkeypatch.setitem(internals.NAMES, "dropped", "torch:_C._dropped")
    with pytest.raises(Refusal, match=r"needs torch._C._dropped, .* torch \d"):
        internals.dropped()
