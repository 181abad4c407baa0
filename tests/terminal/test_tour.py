"""The guided lesson and the Lab, on the screen."""

from screen import ENTER


def test_the_tour_can_be_followed_to_its_end(workbench, trained_demo):
    screen = workbench("--tour", columns=80, rows=24)

    def step(number, *keys):
        screen.expect(f"Tour, step {number} of 10", seconds=90).send(*keys)

    screen.expect("· warm", seconds=120)
    step(1, "/", "kind:matmul", ENTER, " ", "/", "\x05\x15", ENTER)
    step(2, "d")
    screen.expect("fp8swap.matmul(")
    step(3, "r")
    step(4, "1", "a")
    step(5, "f", "e2m1", ENTER, "r")
    step(6, "H", "sites", ENTER)
    step(7, "F", "e4m3", ENTER, "r")
    step(8, "2", "H", ENTER)
    step(9, " ")
    screen.expect("KL ~", "predicted", "qkv").send("A", "perplexity=1%", ENTER)
    step(10)
    screen.expect("That is the whole job")


def test_the_lab_redraws_in_ascii_as_keys_change_it(workbench, project):
    screen = workbench(project, columns=80, rows=24, env={"LC_ALL": "C", "NO_COLOR": "1"})
    screen.expect("0 of 5 on").send("4").expect("0 0101 010", "0.3125")
    screen.send("l").expect("<0.3125>").send("l").expect("0 0101 011")
    assert screen.text.isascii()


def test_every_parameter_of_the_lab_is_in_view_at_80_columns(workbench):
    screen = workbench(columns=80, rows=24).expect("Try the demo").send("4").click("gemm")
    screen.expect("[gemm]", " seed ")
    assert "…" not in "".join(screen.lines[:4])
