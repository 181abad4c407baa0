"""Choosing sites, the diff, the saved plan, themes and settings."""

import json
import re
import shutil
import sys

import pytest

from screen import CLEAR_LINE, DOWN, ENTER, ESCAPE, TAB
from support import CASES, MODEL, ROOT, scan, write_tree


@pytest.fixture
def screen(workbench, project):
    write_tree(project, {"parts/other.py": "def f(x):\n    return x @ x\n"})
    return workbench(project).expect("0 of 6 on")


def saved_plans(home):
    return sorted((home / "state" / "fp8swap" / "plans").glob("*.json"))


def test_groups_have_counts_three_states_and_fold(screen):
    screen.send(" ").expect("[-] model.py", "1/5", "[x] __init__", "[ ] parts/")
    screen.send("h", "h").expect("▸ [x] __init__").send("h", " ").expect("[x] Net", "5 of 6 on")
    screen.send("z").expect("x @ x").send("z").expect("▸ [x] model.py", "▸ [ ] other.py")


def test_ranges_alike_sites_undo_and_redo(screen):
    screen.send("j", "j", "v", "j", "j", " ").expect("3 of 6 on")
    screen.send("G", "*").expect("5 of 6 on", "2 sites switched on")
    screen.send("u").expect("3 of 6 on").send("u").expect("0 of 6 on").send("U").expect("3 of 6 on")


def test_the_filter_follows_each_key(screen):
    screen.send("/", "scor").expect("/scor: 0 of 1 on").send(ESCAPE).expect(" 0 of 6 on")
    screen.send("/", "kind:mat").expect("kind: takes").send("mul", ENTER, "a").expect("4 of 4 on")
    screen.send("/", CLEAR_LINE, "status:unlikely", ENTER).expect("len(x) + 1", "and 4 hidden")


def test_the_flat_list_sorts(screen):
    screen.send("T").expect("by place", "parts/other.py:2")
    screen.send("s", "s", "s").expect("by kind")
    assert screen.find("matmul y @")[0] < screen.find("add    y @")[0] < screen.find("linear nn")[0]


def test_a_review_steps_through_the_sites(screen):
    screen.send("p").expect("Review 1 of 6").send("y", "n", "y").expect("Review 4 of 6: 2 of 6 on")
    screen.send("n", "n", "y").expect("The review is over", "3 of 6 on")


def test_the_preview_tells_nested_sites_apart(screen):
    def marked():
        row = screen.cells.buffer[screen.find("scores = y @")[0]]
        return "".join(row[x].data for x in range(60, 120) if row[x].underscore)

    screen.send("j", "j").until(lambda: marked() == "y @ x.mT")
    screen.send("j").until(lambda: marked() == "y @ x.mT + x")


def test_the_diff_marks_words_moves_and_toggles(screen):
    screen.send("a", "d").expect("6 sites in 2 files")
    assert screen.cell("fp8swap.swap(nn").reverse
    assert not screen.cell("nn.Linear, ").reverse

    screen.send("}").expect("─ parts/other.py").send("]", " ").expect("5 sites in 1 file")
    screen.send("/", "proj = ", ENTER, " ").expect("4 sites in 1 file")
    screen.send("l").expect("from column 17").expect_gone("import fp8swap")
    screen.send("u", "u").expect("6 sites in 2 files")


def test_the_recipe_and_the_style_change_the_diff(screen):
    screen.send("a", "f", "e4n3", ENTER).expect("Did you mean 'e4m3'")
    screen.send(CLEAR_LINE, "row", TAB, ENTER, "d").expect('"rowwise"')
    screen.command("style").expect("self.torch_matmul_0 = Matmul()", "cannot swap 2 of your sites")


def test_saving_offers_each_style_with_its_preview(screen, tmp_path):
    screen.send("a", "w").expect(">fp8swap", "torchao", "fp8swap.matmul(y, x.mT")
    screen.send(DOWN).expect(">apply", "FP8SWAP_PLAN", "leaves out 5 of your sites")
    screen.send(DOWN, DOWN).expect(">torchao", "fp8_torchao.py", "the model must run first")
    screen.send(ESCAPE).expect("[1 Code]").expect_gone("style")

    screen.send("w", DOWN, ENTER).expect("Saved fp8swap.patch", "apply style", "[1 Code]")
    assert "+++ b/fp8swap.plan.json" in (tmp_path / "fp8swap.patch").read_text()


def test_the_editor_opens_at_the_site_and_the_selection_is_kept(workbench, project, tmp_path):
    script = (
        "import sys\nprint('line', sys.argv[1])\nopen(sys.argv[2], 'a').write('z = x + x\\n')\n"
    )
    write_tree(tmp_path, {"editor.py": script})
    screen = workbench(project, env={"EDITOR": f"{sys.executable} {tmp_path}/editor.py"})

    screen.expect("0 of 5 on").send(" ", "e").expect("1 of 6 on")
    before, _, after = screen.raw.partition(b"line +8")
    assert before.rfind(b"\x1b[?1049l") > before.rfind(b"\x1b[?1049h")
    assert b"\x1b[?1049h" in after


def test_the_mouse_works_and_can_be_turned_off(screen):
    screen.click("[ ] forward", 1).expect("3 of 6 on")
    screen.click("4 Lab").expect("[4 Lab]", "[play]")
    row, column = screen.send("1").find("[x] forward")
    screen.send("".join(f"\x1b[<0;{column + 2};{row + 1}{end}" for end in "Mm")).expect("0 of 6 on")
    screen.command("mouse").expect("The mouse is off")
    assert screen.raw.rfind(b"1000l") > screen.raw.rfind(b"1000h")


def test_a_mouse_event_that_means_nothing_does_not_stop_the_screen(screen):
    release, right_button, sideways_wheel = "0;5;3m", "2;5;3M", "66;5;3M"
    for event in (release, right_button, sideways_wheel):
        screen.send("\x1b[<0;5;3M", f" d\x1b[<{event}").expect("1 site in 1 file")
        screen.send("1", "u").expect("0 of 6 on")


def test_the_command_line_completes_and_complains(screen):
    screen.send(":", "toggle-sh", TAB, ENTER).expect("6 of 6 on")
    screen.command("frobnicate").expect("no action 'frobnicate'")


def test_the_docs_give_every_key_of_the_help_that_is_not_for_moving(workbench):
    screen = (
        workbench(rows=200)
        .expect("Try the demo")
        .send("?")
        .expect("pgdn more")
        .send("G")
        .expect("Filters")
    )
    first, start = screen.find("toggle-shown")
    end = screen.find("Switch all that the list")[1]
    entries = [
        line for line in screen.lines[first : screen.find("Filters")[0]] if line[:3] == "   "
    ]
    names = [line[start:end].strip() for line in entries if line.strip()]

    assert len(names) > 50
    assert [line for line in entries if line[start - 1] + line[end - 1] != "  "] == []
    manual = (ROOT / "docs" / "workbench.md").read_text()
    keys = {line.split()[0] for line in entries if re.match(r" +(: |[^: ])", line)}
    assert {key for key in keys if f"`{key}" not in manual.replace("\\|", "|")} <= {"pgup", "pgdn"}


@pytest.mark.parametrize("place", "1234")
def test_the_help_begins_with_one_page_for_the_place(place, workbench, project):
    screen = workbench(project, columns=80, rows=24).expect("0 of 5 on").send(place)
    screen.expect(f"[{place} ").read()
    keys = [offer.split()[0] for offer in screen.lines[-1].strip().split("  ")]
    screen.send("?").expect("this place first")
    assert set(keys) - {"?", "q", "esc"} <= {
        line.split()[0] for line in screen.lines[3:22] if line.strip()
    }


def test_kill_9_loses_nothing(workbench, project, home):
    screen = workbench(project).expect("0 of 5 on").send(" ", "j", " ")
    screen.until(lambda: any(path.read_text().count('"id"') == 4 for path in saved_plans(home)))
    screen.process.kill()
    screen.process.wait()

    write_tree(project, {"model.py": MODEL.replace("(16, 16)", "(8, 8)")})
    screen = workbench(project).expect("3 of 5 on", "no longer in the code").send("G", " ", "q")
    screen.wait_for_exit()
    workbench(write_tree(project, {"model.py": MODEL})).expect("5 of 5 on")


def test_a_plan_is_exported_and_replayed(screen, project, tmp_path):
    screen.send(" ").command("export-plan mine.json").expect("Exported")
    assert [
        site["kind"] for site in scan(project, "--plan", tmp_path / "mine.json") if site["on"]
    ] == ["linear"]
    screen.command("clear").expect("0 of 6 on").command("import-plan mine.json").expect("1 of 6 on")


def test_two_workbenches_keep_their_own_plans(workbench, project, home):
    first = workbench(project).expect("0 of 5 on").send(" ")
    first.until(lambda: saved_plans(home))
    second = workbench(project).expect("0 of 5 on").send("M").expect("Another workbench")

    second.send("q", "a", "q").wait_for_exit()
    first.send("q").wait_for_exit()
    assert sorted(len(json.loads(path.read_text())["sites"]) for path in saved_plans(home)) == [
        1,
        5,
    ]

    third = workbench(project).expect("1 of 5 on", "take-plan").command("take-plan")
    third.expect("5 of 5 on").send("u").expect("1 of 5 on")


def test_undo_reaches_back_across_a_rescan(screen, project):
    screen.send(" ").expect("1 of 6 on")
    write_tree(project, {"more.py": "def g(x):\n    return x @ x\n"})
    screen.send("R").expect("1 of 7 on").send("u").expect("0 of 7 on")


def test_one_key_moves_a_lost_site_to_the_nearest(workbench, project):
    workbench(project).expect("0 of 5 on").send(" ", "q").wait_for_exit()
    write_tree(project, {"model.py": MODEL.replace("(16, 16)", "(8, 8)")})

    screen = workbench(project).expect("0 of 5 on", "Press = to take the nearest")
    screen.send("=").expect("1 of 5 on", "Moved 1 lost site").send("u").expect("0 of 5 on")


def test_a_toggle_during_the_first_scan_is_saved(workbench, tmp_path, home):
    source = "def f(a, b):\n    a = a @ b\n" + "    c = g(a, [1, 2, 3], k=b.x.y)\n" * 600
    tree = write_tree(
        tmp_path / "tree", {f"m{i}.py": f"{source}# {tmp_path} {i}" for i in range(1500)}
    )

    screen = workbench(tree).expect("[ ]", "Scanning").send(" q")
    assert screen.wait_for_exit() == 0
    assert json.loads(saved_plans(home)[0].read_text())["sites"]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": "fp8', "damaged"), ('{"format": "fp8swap-plan", "version": 9}', "newer")],
)
def test_an_unreadable_plan_is_reported_and_left_untouched(text, message, workbench, project, home):
    workbench(project).expect("0 of 5 on").send(" ", "q").wait_for_exit()
    [path] = saved_plans(home)
    path.write_text(text)

    screen = workbench(project).expect("(M: more)").send("M").expect(message)
    screen.send("q", "a", "q").wait_for_exit()
    assert path.read_text() == text
    workbench(project).expect("5 of 5 on")


def luminance(colour):
    channels = [int(colour[at : at + 2], 16) / 255 for at in (0, 2, 4)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def hard_to_read(screen):
    """The inks and papers of letters with less than WCAG's contrast of 4.5 to 1."""
    cells = (cell for row in screen.cells.buffer.values() for cell in row.values())
    pairs = {(cell.fg, cell.bg) for cell in cells if cell.data.isalnum()}
    known = [pair for pair in pairs if all(re.fullmatch("[0-9a-f]{6}", each) for each in pair)]
    return {
        pair
        for pair in known
        if max(map(luminance, pair)) + 0.05 < 4.5 * (min(map(luminance, pair)) + 0.05)
    }


def test_every_theme_switches_live_and_can_be_read(screen):
    papers, faint = set(), {}
    screen.send(" ")
    for path in sorted((ROOT / "themes").glob("*.ini")):
        screen.send("t", path.stem, ENTER).read()
        papers.add(screen.cell("1 of 6 on").bg)
        for keys in ("v", "j", "vk", "d", "2", "4", "E", "X", "\x03?", "q1"):
            screen.send(*keys).read()
            faint |= dict.fromkeys(hard_to_read(screen), path.stem)

    assert faint == {}
    assert len(papers) == 4
    assert ", line " not in screen.send("M").expect("theme = dark").text


def test_settings_that_name_a_removed_action_keep_their_keys(workbench, project, home):
    settings = "[keys]\nlayers = ctrl-n\nrank = f5\nrank-layers = f6\nnext-theme = f7\n"
    write_tree(home / "config" / "fp8swap", {"config.ini": settings})
    screen = workbench(project).expect("0 of 5 on")

    screen.send("\x0e").expect("Model]").send("1", "\x1b[18~").expect("Theme:")
    for key in ("\x1b[15~", "\x1b[17~", "H"):
        screen.send(ESCAPE).expect("q quit").send(key).expect("Find the harm")
    screen.send(ESCAPE, "M").expect("There have been no messages")


def test_stored_settings_and_themes_of_version_1_open(workbench, project, home):
    shutil.copytree(CASES / "stored" / "config-1", home / "config" / "fp8swap")
    screen = (
        workbench(project).expect("0 of 5 on", "e5m2", "x toggle").send("x").expect("1 of 5 on")
    )
    assert screen.cell("1 of 5 on").fg == "red"
    screen.send("M").expect("There have been no messages")


def test_mistakes_in_settings_are_named_by_line(workbench, project, home):
    settings = "\ufeff[settings]\r\nmouse = maybe\r\nnonsense\r\ntheme = mine\r\n"
    settings += "[keys]\r\nquit = Q\r\nfly = f"
    write_tree(
        home / "config" / "fp8swap",
        {"config.ini": settings.encode(), "themes/mine.ini": "[styles]\ntext = mauve"},
    )

    screen = workbench(project, columns=200).expect("0 of 5 on", "Q quit").send("M")
    screen.expect(
        "config.ini, line 2", "config.ini, line 3", "config.ini, line 7", "mine.ini, line 2"
    )


def test_a_large_tree_starts_folded(workbench, tmp_path):
    files = {f"models/m{i}/net.py": MODEL for i in range(100)}
    screen = workbench(write_tree(tmp_path / "large", files)).expect("0 of 500 on", "▸ [ ] m0/")
    screen.send(DOWN, "l", "l", "l").expect("nn.Linear(16, 16)", "▾ [ ] m1/", "▸ [ ] m10/")
