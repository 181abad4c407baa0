"""Runs a program in a pseudo-terminal, and reads its screen as a user would."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import subprocess
import termios
import time

import pyte

ENTER, ESCAPE, TAB, DOWN, CLEAR_LINE = "\r", "\x1b", "\t", "\x1b[B", "\x05\x15"


class Cells(pyte.Screen):
    """With xterm's scrolling by several lines, which curses uses and pyte lacks."""

    def _scroll(self, count, step, edge):
        row, margins = self.cursor.y, self.margins or (0, self.lines - 1)
        self.cursor.y = margins[edge]
        for _ in range(count or 1):
            step()
        self.cursor.y = row

    def scroll_up(self, count=1):
        self._scroll(count, self.index, 1)

    def scroll_down(self, count=1):
        self._scroll(count, self.reverse_index, 0)


class Stream(pyte.ByteStream):
    csi = pyte.ByteStream.csi | {"S": "scroll_up", "T": "scroll_down"}
    events = pyte.ByteStream.events | {"scroll_up", "scroll_down"}


class Screen:
    def __init__(self, command, columns=120, rows=40, env=None, cwd=None):
        self.master, self.slave = pty.openpty()
        self.modes = termios.tcgetattr(self.slave)
        self.cells = Cells(columns, rows)
        self.stream = Stream(self.cells)
        self.raw = b""
        self.resize(columns, rows)

        environment = {**os.environ, "TERM": "xterm-256color", "LC_ALL": "C.UTF-8", **(env or {})}
        self.process = subprocess.Popen(
            [*map(str, command)],
            stdin=self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=environment,
            cwd=cwd,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, columns, rows):
        self.cells.resize(rows, columns)
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))

    def read(self, quiet=0.1):
        """Takes in output until there has been none for `quiet` seconds, and returns it."""
        data = b""
        while select.select([self.master], [], [], quiet)[0] and len(data) < 1 << 20:
            data += os.read(self.master, 1 << 16)
        self.raw += data
        self.stream.feed(data)
        return data

    def send(self, *keys):
        for key in keys:
            os.write(self.master, key if isinstance(key, bytes) else key.encode())
            self.read(0.08 if key == ESCAPE else 0.01)
        return self

    def command(self, line):
        return self.send(":", line, ENTER)

    def click(self, text, offset=0):
        row, column = self.find(text)
        return self.send(*(f"\x1b[<0;{column + offset + 1};{row + 1}{end}" for end in "Mm"))

    @property
    def lines(self):
        rows = (self.cells.buffer[y] for y in range(self.cells.lines))
        return ["".join(row[x].data for x in range(self.cells.columns)) for row in rows]

    @property
    def text(self):
        return "\n".join(self.lines)

    def find(self, text):
        self.expect(text)
        return next((y, line.index(text)) for y, line in enumerate(self.lines) if text in line)

    def cell(self, text, offset=0):
        row, column = self.find(text)
        return self.cells.buffer[row][column + offset]

    def until(self, condition, what="the condition", seconds=120):
        deadline = time.monotonic() + seconds
        while self.read(0.02) is not None and not condition():
            assert time.monotonic() < deadline, f"Waited in vain for {what}:\n{self.text}"
        return self

    def expect(self, *texts, seconds=20):
        return self.until(lambda: all(text in self.text for text in texts), texts, seconds)

    def expect_gone(self, text, seconds=20):
        return self.until(lambda: text not in self.text, f"{text!r} to go", seconds)

    def wait_for_exit(self):
        self.until(lambda: self.process.poll() is not None, "the exit", 30)
        return self.process.returncode

    def is_restored(self):
        left = self.raw.rfind(b"\x1b[?1049l") > self.raw.rfind(b"\x1b[?1049h")
        return left and termios.tcgetattr(self.slave) == self.modes

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        for descriptor in (self.master, self.slave):
            if descriptor is not None:
                os.close(descriptor)
