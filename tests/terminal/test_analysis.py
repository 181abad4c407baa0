"""Recipes, inspecting, ranking, tuning and kept runs, on the screen."""

import pytest

from screen import DOWN, ENTER, ESCAPE, TAB


@pytest.fixture
def demo(workbench, trained_demo):
    return workbench("--demo").expect("model warm", seconds=120)


def test_recipes_are_completed_and_explained_for_the_plan_or_one_site(workbench, project):
    screen = workbench(project).expect("0 of 5 on")
    screen.send("f").expect("Recipe for the plan", "more range, half the precision")
    screen.send(",", "rou", TAB).expect("e4m3,round=", "right on average")
    screen.send(DOWN, DOWN, ENTER).expect("now uses e4m3,round=away")

    screen.send("f", "\x06").expect("Recipe here")
    screen.send("mxfp5", ENTER).expect("Did you mean 'mxfp8'")
    screen.send("\x7f", "4", ENTER).expect("1 site is now on, in mxfp4")
    screen.send("j", "F", "0x0db6d94c", ENTER).expect("3 sites are now on")
    screen.send("d").expect('"mxfp4"', "block=32x32")


def test_attentions_six_tensors_are_shown_and_edited(demo):
    demo.send("/", "kind:attention", ENTER, " ").expect("dS", "not run yet")
    demo.send("i", "j", "j", "j", ENTER, "e2m1", ENTER, "r").expect(
        "p=e2m1", "perplexity: baseline"
    )
    demo.expect("Histogram of the exponents of P")

    errors = {
        line[1:].split()[0]: float(line[1:].split()[3])
        for line in demo.lines
        if " tensor  " in line[10:]
    }
    assert errors["P"] < 25 < errors["Q"]


def test_one_layer_of_a_site_is_skipped(demo):
    demo.send("/", "scope:FeedForward", ENTER, " ", "i").expect(
        "first.feed.gate", "second.feed.gate"
    )
    demo.send("G", " ", "r").expect("7.7% of matrix FLOPs")
    demo.send("7").expect("second.feed.gate", "none", "1 layer")
    demo.send("-", "r").expect("15% of matrix FLOPs")


def test_rank_tune_compare_and_restore(demo, workbench):
    demo.send("b").expect("11 of 11, on", seconds=120)
    demo.send(" ", "r").expect("[x]", "perplexity: baseline")
    demo.send(ENTER).expect("1 of 1")
    demo.send("O", "perplexity=5%", ENTER).expect("Held out: perplexity", seconds=120)
    demo.expect("11 of 1", "verified").send("u").expect(" 1 of 1")
    demo.send("q").wait_for_exit()

    again = workbench("--demo").expect("model warm", seconds=120)
    again.send("3").expect("Run 2 of demo", "did not use")
    again.send("j", "c", "k").expect("Run 2 against run 1", "+ model.py:")
    again.send(ENTER, ESCAPE).expect("11 of 1")
