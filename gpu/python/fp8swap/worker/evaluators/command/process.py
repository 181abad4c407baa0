"""Runs a command once, and answers the Pythons in it over a Unix socket."""

import contextlib
import json
import os
import socketserver
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ...faults import Refusal
from .metrics import MODEL_STARTS


@contextlib.contextmanager
def serving(path: Path, answers: dict[str, Callable[..., Any]]) -> Iterator[None]:
    """A request is a line of JSON: the name of an answer, and its arguments. They take turns."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            name, *arguments = json.loads(self.rfile.readline())
            self.wfile.write(json.dumps(answers[name](*arguments)).encode())

    with socketserver.UnixStreamServer(str(path), Handler, bind_and_activate=False) as server:
        server.request_queue_size = 1024
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


class _Output:
    """One of a command's outputs, which is kept, and passed on to the log."""

    def __init__(self) -> None:
        reading, self.writing = os.pipe()
        self._lines: list[bytes] = []
        self._relay = threading.Thread(target=self._read, args=(reading,), daemon=True)
        self._relay.start()

    def _read(self, descriptor: int) -> None:
        with open(descriptor, "rb") as stream:
            for line in stream:
                self._lines.append(line)
                sys.stderr.buffer.write(line.replace(MODEL_STARTS.encode(), b""))

    def close(self) -> str:
        os.close(self.writing)
        self._relay.join(timeout=2)  # a daemon that the command started may hold the pipe open
        return b"".join(self._lines).decode(errors="replace")


class Process:
    def __init__(self) -> None:
        self._outputs: list[_Output] = []
        self._is_marked = False
        self._status, self._printed = 0, ("", "")

    def mark_start_of_model(self) -> None:
        if not self._is_marked:
            self._is_marked = True
            for output in self._outputs:
                os.write(output.writing, MODEL_STARTS.encode())

    def run(self, words: list[str], folder: str, environment: dict[str, str]) -> tuple[str, str]:
        """What it wrote to each of its outputs."""
        self._outputs = first, second = [_Output(), _Output()]
        try:
            self._status = subprocess.call(
                words, cwd=folder, env=environment, stdout=first.writing, stderr=second.writing
            )
        except OSError as error:
            raise Refusal(f"Cannot run {words[0]}: {error.strerror}.") from None
        finally:
            self._is_marked = True
            self._printed = first.close(), second.close()
        return self._printed

    def check_status(self) -> None:
        if status := self._status:
            ending = f"exited with status {status}" if status > 0 else f"got signal {-status}"
            texts = (text.replace(MODEL_STARTS, "") for text in reversed(self._printed))
            last = "\n".join(next(filter(None, texts), "").splitlines()[-20:])
            raise Refusal(f"The command {ending}." + f" Its last output:\n{last}" * bool(last))
