"""The main job, as a new user does it."""

import re

from screen import CLEAR_LINE, DOWN, ENTER, ESCAPE
from servers import PASSWORD, web_server
from support import EVALUATOR, MODEL, commit_all, git, read_tree, write_tree

LOADING = 180


def delta_on(screen):
    return float(re.search(r" \w+ ([-+][-+.e\d]+)%", screen.lines[1])[1])


def run_and_wait(screen, share):
    screen.send("r").expect(f"{share} of FLOPs", seconds=LOADING)
    screen.until(lambda: "cancel" not in screen.text)
    return delta_on(screen)


def test_from_the_demo_to_a_patch_of_ones_own_code(workbench, trained_demo, project, tmp_path):
    screen = workbench("--demo").expect("0 of 15 on", "self.qkv = nn.Linear(WIDTH, 3 * WIDTH)")
    screen.until(lambda: screen.cell("def __init__").fg != "default", "syntax colours")

    screen.send(" ", DOWN, " ").expect("2 of 15 on")
    screen.send("d").expect('+         self.out = fp8swap.swap(nn.Linear, "e4m3")(WIDTH, WIDTH)')
    first = run_and_wait(screen.send(ESCAPE), "15%")
    assert "█" in screen.raw.decode()

    screen.send("j", "j", " ").expect("Not measured", "before: perplexity")
    assert 0 != run_and_wait(screen, "19%") != first
    screen.send("3").expect("Run 2", "logits.top1_agreement", "Warm")

    with web_server(tmp_path) as web:
        commit_all(project).rename(tmp_path / "net.git")
        screen.send("o", DOWN, DOWN, ENTER, f"http://tester:{PASSWORD}@{web.host}/private/net.git")
        screen.send(ENTER).expect("net (main)", "0 of 5 on")
    assert b"Cloning" in screen.raw
    assert PASSWORD.encode() not in screen.raw

    screen.send("a", "r").expect("How should the model be evaluated?")
    screen.send(DOWN, DOWN, ENTER).expect("Choices", " check.py ").send(DOWN, ENTER)
    screen.expect("100% of FLOPs", seconds=LOADING)
    assert delta_on(screen) != 0
    screen.send("X", "verify", ENTER).expect("verified", seconds=LOADING)

    screen.send("w", ENTER).expect("Saved fp8swap.patch: 5 sites in 1 file").send("q")
    assert screen.wait_for_exit() == 0
    git(tmp_path / "net.git", "apply", tmp_path / "fp8swap.patch")
    assert "fp8swap.add(fp8swap.matmul(y, x.mT" in (tmp_path / "net.git" / "model.py").read_text()


def test_the_model_stays_loaded_until_its_code_changes(workbench, project, tmp_path):
    loads = tmp_path / "loads"
    write_tree(project, {"check.py": f"open({str(loads)!r}, 'a').write('x')\n{EVALUATOR}"})
    screen = workbench(project, "--eval", project / "check.py").expect("0 of 5 on")

    first = run_and_wait(screen.send(" "), "33%")
    run_and_wait(screen.send("j", "j", " "), "67%")
    assert run_and_wait(screen.send("u"), "33%") == first
    assert loads.read_text() == "x"

    write_tree(project, {"model.py": MODEL.replace("self.proj(x)", "self.proj(x) * 3")})
    screen.send("r").until(lambda: "of FLOPs" in screen.text and delta_on(screen) != first)
    assert loads.read_text() == "xx"


def test_the_selection_survives_a_hang_a_crash_and_an_exception(workbench, project):
    def evaluate_with(body):
        write_tree(
            project, {"check.py": f"import os, time, fp8swap\ndef evaluate():\n    {body}\n"}
        )

    evaluate_with("fp8swap.progress(1, 2, 'Half done'); time.sleep(999)")
    screen = workbench(project, "--eval", project / "check.py").expect("0 of 5 on").send(" ")
    screen.expect("50% Half done", seconds=LOADING).send("\x03").expect("was cancelled")
    screen.send("3").expect('check.py", line 3, in evaluate')

    evaluate_with("os.abort()")
    screen.send("r").expect("The worker crashed", seconds=LOADING)
    evaluate_with("1 / 0")
    screen.send("r").expect("ZeroDivisionError", "1 / 0", seconds=LOADING)
    screen.send("1").expect("1 of 5 on")


def test_what_cannot_be_opened_is_explained_and_loses_nothing(workbench, project, tmp_path):
    screen = workbench(tmp_path / "missing").expect("There is no folder or file", "Open a path")
    screen.send(DOWN, ENTER, "pro", "\t").expect("Path: project/").send(ENTER).expect("0 of 5 on")

    with web_server(tmp_path) as web:
        screen.send(" ").command(f"clone http://{web.host}/plain/missing.git").expect(
            "Cannot clone"
        )
        screen.command(f"clone http://{web.host}/stall/net.git").expect("Cloning net")
        screen.send(ESCAPE).expect("Cancelled.")
    screen.send(ESCAPE).expect("1 of 5 on")


def test_the_key_bar_offers_only_keys_that_do_something(workbench, project):
    screen = workbench(columns=80, rows=24).expect("Try the demo", "q quit")
    assert "esc back" not in screen.text

    screen.command(f"open {project}").expect("0 of 5 on").send("o").expect("esc back")
    screen.send("?").expect("pgdn more").send("G").expect_gone("pgdn more")


def test_recent_code_opens_again_and_nothing_runs_unasked(workbench, project):
    write_tree(project, {"check.py": "raise SystemExit\ndef evaluate(): ..."})
    workbench(project, "--eval", project / "check.py").expect("0 of 5 on").send("q").wait_for_exit()

    screen = workbench().expect("Open again").send("G", ENTER).expect("0 of 5 on")
    screen.read(0.5)
    assert b"Starting" not in screen.raw


def test_writing_committing_and_reverting(workbench, project):
    before = read_tree(commit_all(project))
    screen = workbench(project).expect("0 of 5 on").send(" ")

    screen.send("B", CLEAR_LINE, "mine", ENTER).expect("Committed to the branch mine")
    screen.send("W").expect("[y/N]").send("n").expect_gone("[y/N]")
    assert read_tree(project) == before

    screen.send("W", "y").expect("Changed 1 site", "the file has a swap here", "1 of 5 on")
    assert git(project, "diff", "mine") == ""
    screen.command("revert").send("y").expect("Reverted 1 site", "0 of 5 on")
    assert read_tree(project) == before


def test_in_a_large_library_the_sites_that_ran_are_pointed_out(workbench, project):
    write_tree(project, {"others.py": "def f(a, b):\n" + "    a = a @ b\n" * 150})
    screen = workbench(project, "--eval", project / "check.py", columns=80, rows=24)
    screen.expect("Your model runs 4 sites", "ran:yes", seconds=LOADING)
    screen.send("/", "ran:yes", ENTER).expect("0 of 4 on")


def test_a_runs_table_keeps_each_site_on_one_line_of_a_narrow_window(workbench, project):
    name = "a_model_whose_file_has_a_long_name"
    write_tree(project, {f"{name}.py": MODEL, "model.py": f"from {name} import Net\n"})
    screen = workbench(project, "--eval", project / "check.py", columns=80, rows=24)
    run_and_wait(screen.expect("0 of 5 on").send(" "), "33%")
    screen.send("3", "\x1b[6~").expect("%  Net.__init__:linear:0")


def test_a_wrapped_interval_stays_under_its_column(workbench, trained_demo):
    screen = workbench("--demo", columns=80, rows=24).expect("· warm", seconds=120)
    screen.send("a", "r").expect("perplexity ", seconds=120).send("3").expect(
        "logits.top1_agreement"
    )
    row = next(n for n, line in enumerate(screen.lines) if line.startswith(" logits.top1"))
    assert re.fullmatch(r" {40,}.*\] *", screen.lines[row + 1])
