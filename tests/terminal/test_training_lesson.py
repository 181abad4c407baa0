"""The teaching guide's lesson on training: a run diverges, and is cured by keys alone."""

from screen import ENTER


def test_a_diverging_run_is_drawn_blamed_and_cured(workbench):
    screen = workbench("--demo", "--steps", "60", columns=80, rows=24)
    screen.expect("The command trains", "te-current", seconds=90)
    screen.send("a", "f", "none,grad=e2m1", ENTER, "r")
    screen.expect("under way", "o baseline", "With FP8: step", seconds=60)
    screen.expect("Training is worse from", "Biased rounding in dgrad", "layer head:", seconds=60)

    screen.send("G").expect("Step 60").send("2").expect("Gradient error near step 60", "step 50 ")
    screen.send("3", "g", "2").expect("Gradient error near step 1 ", "grad.round=stochastic")
    screen.send("3", ENTER).expect("round gradients at random").send(ENTER)
    screen.expect("Added grad.round=stochastic").send("r")
    screen.expect("Run 2,", seconds=60)
    assert "worse" not in screen.lines[1] and "Training" in screen.lines[1]
