"""Terminals, locales and connections that other programs are known to get wrong."""

import base64
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from screen import ENTER, ESCAPE
from support import EVALUATOR, PROGRAM, fp8swap, write_tree


def state_of(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return "Z"


def test_any_size_at_any_moment(workbench, project):
    screen = workbench(project).expect("0 of 5 on", "model.py:8")
    screen.resize(45, 20)
    screen.expect("0 of 5 on").expect_gone("model.py:8")
    screen.resize(20, 5)
    screen.expect("Too small")

    for size in [(1, 1), (300, 2), (2, 90), (30, 8), (80, 24)]:
        screen.resize(*size)
        screen.send("d", "?", "q", "1")
    screen.expect("0 of 5 on", "model.py:8", "q quit")


def test_escape_acts_without_a_second_key_unless_escdelay_says_otherwise(workbench, project):
    workbench(project).expect("0 of 5 on").send("?").expect("─ Help").send(ESCAPE).expect_gone(
        "─ Help"
    )

    patient = workbench(project, env={"ESCDELAY": "20000"}).expect("0 of 5 on")
    patient.send("?").expect("─ Help").send(ESCAPE).read(0.5)
    assert "─ Help" in patient.text


@pytest.mark.parametrize("locale", ["C", "xx_YY.UTF-8"])
def test_without_a_utf8_locale_it_draws_in_ascii(locale, workbench, tmp_path):
    write_tree(tmp_path, {"code/a.py": "y = 名 @ b\n"})
    screen = workbench("code", env={"LC_ALL": locale}).expect("matmul ? @ b", "v [ ] a.py")
    assert screen.raw.isascii()


def test_wide_and_combining_characters_and_tabs_keep_the_columns(workbench, tmp_path):
    lines = ["y = 名前 @ b['" + "長" * 80 + "']", "y = a @ b['e\u0301e\u0301']", "y = a\t@\tb"]
    write_tree(tmp_path, {"code/a.py": "\n".join(lines)})
    screen = workbench("code").expect("0 of 3 on", "y = a   @   b")
    assert {screen.cells.buffer[y][54].data for y in range(2, 38)} == {"│"}


@pytest.mark.parametrize("name", ["xterm-ghostty-unknown", ""])
def test_an_unknown_terminal_is_taken_for_xterm(name, workbench, project):
    workbench(project, env={"TERM": name}).expect("0 of 5 on").send(" ").expect("1 of 5 on")


def colours_sent(screen):
    codes = (
        code for found in re.findall(rb"\x1b\[([\d;]*)m", screen.raw) for code in found.split(b";")
    )
    return {int(code) for code in codes if code and int(code) >= 30} - {39, 49}


@pytest.mark.parametrize(
    ("env", "arguments", "allowed"),
    [
        ({}, [], range(30, 38)),
        ({"NO_COLOR": "1"}, [], []),
        ({"TERM": "xterm"}, ["--theme", "dark"], [*range(30, 38), *range(40, 48)]),
    ],
)
def test_colours_suit_the_terminal_and_never_carry_meaning_alone(
    env, arguments, allowed, workbench, project
):
    screen = workbench(project, *arguments, env=env).expect("0 of 5 on").send(" ")
    screen.expect(">     [x]").send("d").expect("8 -         self.proj", "  +         self.proj")
    assert colours_sent(screen) <= {*allowed, 37, 40}
    assert all(
        cell.fg != cell.bg or cell.fg == "default"
        for row in screen.cells.buffer.values()
        for cell in row.values()
    )


@pytest.mark.parametrize("how", ["signal", "closed", "closed, with SIGHUP ignored"])
@pytest.mark.usefixtures("real_python")
def test_a_dropped_connection_saves_and_stops_the_worker(how, workbench, project, tmp_path):
    write_tree(project, {"check.py": f"{EVALUATOR}\nopen('pid', 'w').write(str(os.getpid()))"})
    command = (
        ["sh", "-c", 'trap "" HUP; "$0" "$@"; exit $?', PROGRAM] if "ignored" in how else [PROGRAM]
    )
    screen = workbench(project, "--eval", project / "check.py", command=command)
    screen.expect("· warm", seconds=180).send(" ").expect("1 of 5 on")

    if how == "signal":
        screen.process.send_signal(signal.SIGHUP)
    else:
        os.close(screen.master)
        screen.master = None

    assert screen.process.wait(30) == 0
    assert state_of((tmp_path / "pid").read_text()) == "Z"
    workbench(project).expect("1 of 5 on")


def test_ctrl_z_gives_the_shell_a_sane_terminal_and_fg_repaints(workbench, project):
    screen = workbench(command=["bash", "--norc", "-i"], env={"PS1": "ready$ ", "HISTFILE": ""})
    screen.expect("ready$").send(f"{PROGRAM} {project}\n").expect("0 of 5 on").send("\x1a").expect(
        "Stopped"
    )
    assert screen.raw.rfind(b"\x1b[?1049l") > screen.raw.rfind(b"\x1b[?1049h")

    screen.send("clear\n").expect_gone("0 of 5 on").send("fg\n").expect("0 of 5 on", "q quit")
    screen.send(" ").expect("1 of 5 on")


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGABRT, signal.SIGTERM])
def test_a_crash_restores_the_terminal(number, workbench, project):
    screen = workbench(project).expect("0 of 5 on")
    assert not screen.is_restored()
    screen.process.send_signal(number)
    screen.wait_for_exit()
    screen.read()
    assert screen.is_restored()


def test_escape_bytes_in_source_paths_and_logs_are_shown_as_text(workbench, tmp_path):
    evaluator = "import os\nos.write(2, b'\\x1b]0;log\\x07'); os._exit(1)\ndef evaluate(): ..."
    write_tree(
        tmp_path,
        {"code/\x1b]0;path\x07.py": "y = a @ b['\x1b]0;code\x07\u202e']", "check.py": evaluator},
    )

    screen = workbench("code", "--eval", "check.py").expect("^[]0;path^G.py", "^[]0;code^G<202E>")
    screen.expect("^[]0;log^G", seconds=180).send("1", " ", "d").expect("1 site in 1 file")
    assert b"\x1b]" not in screen.raw


def test_a_paste_counts_only_in_an_input_field(workbench, project):
    screen = workbench(project).expect("0 of 5 on")
    assert b"\x1b[?2004h" in screen.raw

    screen.send("\x1b[200~ a q\r\x1b[201~", "/", "\x1b[200~scores\r\x1b[201~").expect(
        "Filter: scores"
    )
    screen.send(ENTER).expect("/scores: 0 of 1 on")


def test_copying_uses_osc_52(workbench, project):
    screen = workbench(project).expect("0 of 5 on").send("a", "y").expect("Copied")
    copied = base64.b64decode(re.search(rb"\x1b]52;c;(.*?)\x07", screen.raw)[1])
    assert copied == fp8swap("patch", project, "--select", "all").stdout


def test_copying_inside_tmux_fills_its_buffer(workbench, project, tmp_path):
    tmux = ["tmux", "-f", "/dev/null", "-S", tmp_path / "s"]
    screen = workbench("new", PROGRAM, project, command=tmux)
    try:
        screen.expect("0 of 5 on").send("a", "y").expect("Copied")
        copied = subprocess.check_output([*tmux, "show-buffer"])
    finally:
        subprocess.run([*tmux, "kill-server"])
    assert copied == fp8swap("patch", project, "--select", "all").stdout


def test_when_idle_it_sends_nothing_and_never_wakes(workbench, project):
    screen = workbench(project).expect("0 of 5 on").send(" ", "j")
    screen.read(1)

    def wake_ups():
        return re.findall(
            r"ctxt_switches:\s*(\d+)", Path(f"/proc/{screen.process.pid}/status").read_text()
        )

    before = wake_ups()
    time.sleep(1)
    assert (screen.read(), wake_ups()) == (b"", before)
