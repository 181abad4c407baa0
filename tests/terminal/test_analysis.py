"""Recipes, a layer's detail, ranking, tuning and kept runs, on the screen."""

import pytest

from screen import DOWN, ENTER, ESCAPE, TAB


@pytest.fixture
def demo(workbench, trained_demo):
    return workbench("--demo").expect("· warm", seconds=120)


def test_recipes_are_completed_and_explained_for_the_plan_or_one_site(workbench, project):
    screen = workbench(project).expect("0 of 5 on")
    screen.send("f").expect("Format for the plan", "e5m2").send("e4m3", ",", "rou", TAB)
    screen.expect("e4m3,round=", "right on average")
    screen.send(DOWN, DOWN, ENTER).expect("now uses e4m3,round=away")

    screen.send("f", "\x06").expect("Recipe here")
    screen.send("mxfp5", ENTER).expect("Did you mean 'mxfp8'")
    screen.send("\x7f", "4", ENTER).expect("1 site is now on, in mxfp4")
    screen.send("j", "F", "0x0db6d94c", ENTER).expect("3 sites are now on")
    screen.send("d").expect('"mxfp4"', "block=32x32")


def test_attentions_tensors_are_all_in_view_of_a_small_window(workbench, trained_demo):
    demo = workbench("--demo", columns=80, rows=24).expect("· warm", seconds=120)
    demo.send("/", "kind:attention", ENTER, "F", "e4m3,p=e2m1", ENTER, "r").expect("perplexity ")
    demo.send("i").expect("[2 Model]", "p=e2m1", "SQNR dB")

    rows = [line.split() for line in demo.lines if " tensor  " in line[10:]]
    errors = {row[0]: float(row[3]) for row in rows}
    assert list(errors) == ["Q", "K", "V", "P"]
    assert errors["P"] < 25 < errors["Q"]
    demo.send("z").expect("Exponents of P")


def test_one_layer_of_a_site_is_switched_off_by_a_rule(demo):
    demo.send("/", "scope:FeedForward", ENTER, " ", "i").expect("─ first.feed.gate")
    demo.send("l", " ", "r").expect("─ second.feed.gate", "7.7% of FLOPs")
    demo.send("L").expect("1 second.feed.gate", "1 layer: none")
    demo.send(DOWN, ENTER, "r").expect("15% of FLOPs")


def test_rank_tune_compare_and_adopt(demo, workbench):
    demo.send("H", "sites", ENTER).expect("[3 Results]", "11 of 11, on", seconds=120)
    demo.expect_gone("cancel").send(" ", "r").expect("perplexity ")
    demo.send("1").expect("1 of 15 on")
    demo.send("A", "perplexity=5%", ENTER).expect("within the budget of 5%", seconds=120)
    demo.expect("verified").send("1").expect("11 of 15").send("u").expect(" 1 of 15")
    demo.send("q").wait_for_exit()

    again = workbench("--demo").expect("· warm", seconds=120)
    again.send("3").expect("Run 2", "did not use")
    again.send("j", "c", "k").expect("Run 2 against run 1", "+ model.py:")
    again.send(" ", ESCAPE, ESCAPE).expect("11 of 15")
