"""A seeded storm of keys, clicks and resizes. tests/run also puts it to the sanitizers' builds."""

import json
import random
import shutil

import pytest

from screen import ENTER, ESCAPE
from support import CASES, commit_all, write_tree


def layer(path):
    counted = {"calls": 2, "flops": 3, "backward_flops": 0, "precise": "", "bypassed": ""}
    counted |= {"weight_bytes": 1024, "weight_count": 256}
    rounded = {"recipe": "e4m3", "rounded": True, "rounded_backward": False}
    tensors = {"a": {"count": 4, "exponents": {"1": 4}}}
    return {"path": path, "weight": [16, 16], "tensors": tensors, **counted, **rounded}


LAYERS = {0: ["a.0.b", "a.1.b", "a.2.b", "head"], 1: [""], 2: ["a.0", "a.1"]}
REPLY = {
    "event": "done",
    "repeats": True,
    "cold": False,
    "computed": "",
    "flops": 30,
    "unreached": {},
    "device": "cpu",
    "device_name": "CPU",
    "digest": "",
    "seconds": 1,
    "notes": [],
    "sites": [{"site": site, "layers": [*map(layer, LAYERS[site])]} for site in LAYERS],
    "metrics": [
        {"output": "loss", "measure": "", "baseline": "1", "patched": "nan"},
        {"output": "logits", "measure": "kl", "baseline": "0", "patched": "0.5"},
    ],
    "depth": [{"path": "a.0", "error": 0.1}, {"path": "a.1", "error": 0.2}],
    "refusal": "",
    "output": "logits",
    "estimates": [
        {"site": site, "path": path, "harm": [len(path) / 50] * 3}
        for site in LAYERS
        for path in LAYERS[site]
    ],
}

# Answers like a worker, at once and without PyTorch, so that a storm can hold many runs.
QUICK_WORKER = f"""\
#!/bin/sh
echo '{{"event": "ready", "protocol": 3}}'
while read -r request; do
    case $request in *'"answer"'* | *'"where"'*) continue ;; esac
    echo '{{"event": "source", "path": "model.py"}}'
    echo '{{"event": "progress", "label": "Working", "share": 0.5}}'
    echo '{json.dumps(REPLY)}'
done
"""

# The storm may open the demo, whose files are the project's own and must stay as they are.
EDITOR = """\
#!/bin/sh
case $2 in */worker/demo/*) ;; *) echo "z = a + b" >>"$2" ;; esac
"""

FILTERS = ["/add\r", "/status:any\r", "/\x15\r", "/ran:yes\r", "/kind:\x1b"]
COMMANDS = [
    ":clear\r",
    ":revert\ry",
    ":export-plan\r\ry",
    ":import-plan\r\r",
    ":open code\r",
    ":rule a.*=none\r",
    ":style\r",
    ":verify\r",
    ":harm recipes\r",
    ":harm sites\r",
    ":harm layers\r",
    ":harm here\r",
    ":harm schemes\r",
    ":speed\r",
    ":scheme nvfp4,kv-cache\r",
    ":rule *.b=e5m2\r",
    ":tune kl=0.6 layers\r",
    ":export-torchao\r\ry",
]

# Ctrl-C first closes any prompt, so that no / or : ever becomes part of a path or an address.
KEYS = [
    *"jjjjkkhl   vaa*pynuUzTsPgGdd111333rrRM?[[]]{}nnNyeWBwxo\t44iiic",
    *"222222--||=E",
    *[ENTER, ESCAPE, ESCAPE, "\x03", "\x1b[6~", "\x1b[5~", "\x1b[D", "\x7f", "é", "\x1b[99~"],
    *[f"\x03{line}" for line in FILTERS + COMMANDS],
    *[
        "fe5m2\r",
        "F\x1b[B\x1b[B\r",
        "A\r",
        "H\r",
        "H\r",
        "L\x1b[B\r",
        "t\x1b[B\r",
        "X\r\x03",
        "f\t\x1b",
        "Wy",
        "\x1b[200~pasted\r\x1b[201~",
        "\x1b[<64;5;5M",
        "\x1b[<65;5;5M",
    ],
]


@pytest.mark.parametrize("seed", range(3))
def test_a_storm_ends_cleanly(seed, workbench, project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("GIT_SSH_COMMAND", "false")
    code = shutil.copytree(project, tmp_path / "code")
    shutil.copytree(CASES / "rewrite", code / "odd cases")
    write_tree(tmp_path, {"worker": QUICK_WORKER, "editor": EDITOR})
    for name in ("worker", "editor"):
        (tmp_path / name).chmod(0o755)

    arguments = [
        commit_all(code).as_uri(),
        "--eval",
        code / "check.py",
        "--python",
        tmp_path / "worker",
    ]
    screen = workbench(*arguments, env={"EDITOR": str(tmp_path / "editor")}).expect("· warm")
    rng = random.Random(seed)

    for step in range(900):
        roll = rng.random()
        if " demo" in screen.lines[0]:
            screen.send("\x03", ESCAPE, "1").command("open code")
        elif roll < 0.04:
            screen.resize(
                rng.choice([1, 29, 30, 50, 80, 111, 200]), rng.choice([1, 8, 9, 14, 24, 60])
            )
        elif roll < 0.12:
            screen.send(f"\x1b[<0;{rng.randint(1, 12)};{rng.randint(1, 24)}M")
        else:
            screen.send(rng.choice(KEYS))

        if step % 50 == 49:
            screen.send("\x03", ESCAPE, "1")
        assert screen.process.poll() is None, screen.raw[-3000:].decode(errors="replace")

    screen.send("\x03").command("quit").send("q", "q")
    assert screen.wait_for_exit() == 0, screen.raw[-3000:].decode(errors="replace")
    assert b"Sanitizer" not in screen.raw


def test_the_map_outlives_rules_that_are_replaced_by_the_same(workbench, project, tmp_path):
    write_tree(tmp_path, {"worker": QUICK_WORKER})
    (tmp_path / "worker").chmod(0o755)
    screen = workbench(project, "--eval", project / "check.py", "--python", tmp_path / "worker")
    screen.expect("· warm").send("a", "2")

    for _ in range(2):
        screen.command("rule *.b=e5m2").expect("Added").send("F", "e2m1", ENTER).expect("now in")
        screen.send("F", "e2m1", ENTER).expect("now in", "◆e2m1", "e5m2")
    assert screen.send("q").wait_for_exit() == 0
