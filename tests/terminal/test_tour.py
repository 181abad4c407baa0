"""The guided lesson and the Lab, on the screen."""

import re

from screen import DOWN, ENTER


def test_the_tour_can_be_followed_to_its_end(workbench, trained_demo):
    screen = workbench("--tour", columns=80, rows=24)

    def step(number, *keys):
        screen.expect(f"Tour, step {number} of 13", seconds=90).send(*keys)

    def share_of_letters():
        written = screen.lines[3].removeprefix(" This plan:").strip()
        return sum(letter.islower() or letter == " " for letter in written) / len(written)

    screen.expect("· warm", "It writes:", seconds=120)
    step(1, "a", "d")
    step(2, "r")
    screen.expect("Guess first", "import fp8swap").send("b")
    step(3, "3", "r")
    step(4)
    screen.expect("Not b, but a.").send("c")
    step(5, "f", "e2m1,block=none", ENTER, "r")
    step(6)
    noise = share_of_letters()
    screen.expect("Yes, c.").send("f", "e2m1", ENTER, "r")
    step(7, "b")
    step(8, "2", "H", ENTER)
    step(9)
    screen.expect("Yes, b.", "are flushed to zero").send(ENTER).expect("Fix:", seconds=60)
    screen.send("blocks", ENTER)
    step(10, "b")
    step(11, "f", "nvfp4", ENTER, "r")
    step(12)
    assert noise < 0.8 < share_of_letters()

    screen.send("A", "perplexity=30%", ENTER).expect("within the budget of 30%", seconds=90)
    step(12, "A", "perplexity=3% memory", ENTER)
    step(13)
    size, rise = re.search(r"take (\d+)% .* up by ([\d.]+)%", screen.text).groups()
    assert int(size) < 57 and float(rise) <= 3

    screen.send("3", "]", "]").expect("[tokens]", "Sample 1 of 3", "Likeliest here, before")
    worst = float(re.search(r"KL here ([\d.e-]+)\.", screen.text)[1])
    screen.send("n", "n", "n").until(
        lambda: float(re.search(r"KL here ([\d.e-]+)\.", screen.text)[1]) < worst
    )


def test_the_lab_opens_on_bits_to_flip_and_an_outlier_to_drag(workbench):
    screen = workbench(columns=80, rows=24).expect("Try the demo").send("4")
    screen.expect("+ 2^(5 - 7) x (1 + 2/8) = 0.3125").send(" ").expect("= -0.3125")
    screen.click("1/8").expect("(1 + 3/8) = -0.34375")

    def lost():
        return [int(count) for count in re.findall(r"(\d) lost", screen.text)]

    screen.send(DOWN, *"l" * 10).until(lambda: lost() == [0, 1, 8])
    row = screen.find("Drag the outlier")[0] + 2
    screen.send(
        f"\x1b[<0;30;{row}M", f"\x1b[<32;50;{row}M", f"\x1b[<32;80;{row}M", f"\x1b[<0;80;{row}m"
    )
    screen.expect("1048576").until(lambda: lost() == [8, 8, 8])


def test_the_lab_redraws_in_ascii_as_keys_change_it(workbench, project):
    screen = workbench(project, columns=80, rows=24, env={"LC_ALL": "C", "NO_COLOR": "1"})
    screen.expect("0 of 5 on").send("4").expect("Flip the bits")
    assert screen.text.isascii()
    screen.send("]").expect("0 0101 010", "0.3125")
    screen.send("l").expect("<0.3125>").send("l").expect("0 0101 011")
    assert screen.text.isascii()


def test_every_parameter_of_the_lab_is_in_view_at_80_columns(workbench):
    screen = workbench(columns=80, rows=24).expect("Try the demo").send("4").click("gemm")
    screen.expect("[gemm]", " seed ", "rotation's type")
    assert "…" not in "".join(screen.lines[:4])
