"""A Python that starts workers at once, as forks of a process that has imported PyTorch.

Imports take two thirds of the time of a run on a tiny model. `serve` preloads only modules that
hold no site of a model. A worker that would import them with other settings gets a real Python.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

PRELOADED = (
    "torch._dynamo",
    "torchvision",
    "transformers.image_utils",
    "transformers.tokenization_utils_tokenizers",
    "transformers.models.auto.auto_factory",
)
READ_ON_IMPORT = "HF_", "TRANSFORMERS_", "OMP_", "CUDA_", "PYTHONPATH"


def settings():
    return json.dumps(
        sorted(each for each in os.environ.items() if each[0].startswith(READ_ON_IMPORT))
    )


@contextlib.contextmanager
def forking_python():
    """The path of a program to use as FP8SWAP_PYTHON."""
    with tempfile.TemporaryDirectory() as name:
        folder, program = Path(name), Path(name, "python")
        (folder / "settings").write_text(settings())
        program.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{__file__}" "{folder}" "$@"\n')
        program.chmod(0o755)

        with socket.create_server(f"{folder}/socket", family=socket.AF_UNIX) as listener:
            server = subprocess.Popen(
                [sys.executable, "-u", "-B", __file__],
                stdin=listener,
                env=os.environ | {"PYTHONHASHSEED": "0"},
            )
        yield program
        server.kill()
        server.wait()


def ask(folder, *arguments):
    if arguments[:2] != ("-u", "-c") or Path(folder, "settings").read_text() != settings():
        os.execv(sys.executable, [sys.executable, *arguments])

    link = socket.socket(socket.AF_UNIX)
    link.connect(f"{folder}/socket")
    socket.send_fds(link, [b"."], [0, 1, 2])
    link.sendall(json.dumps([os.getcwd(), dict(os.environ), *arguments[2:]]).encode() + b"\n")
    status = int(link.makefile().readline())
    if status < 0:
        os.kill(os.getpid(), -status)
    sys.exit(status)


def supervise(link, child):
    """Reports how the child ends, and kills it if the one who asked for it goes."""

    def watch():
        link.recv(1)
        with contextlib.suppress(ProcessLookupError):
            os.kill(child, signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    with contextlib.suppress(OSError):
        link.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    os._exit(0)


def serve():
    del sys.path[0]
    listener = socket.socket(fileno=os.dup(0))
    select.select([listener], [], [])  # many tests start no worker
    for name in PRELOADED:
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(name)
    assert "transformers.modeling_utils" not in sys.modules, "which imports files with sites"
    gc.freeze()

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (link := listener.accept()[0]) and os.fork():
        link.close()

    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams = socket.recv_fds(link, 1, 3)[1]
    folder, environment, code, *arguments = json.loads(link.makefile().readline())
    if child := os.fork():
        supervise(link, child)

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["-c", *arguments]
    exec(code, {"__name__": "__main__"})


if __name__ == "__main__":
    ask(*sys.argv[1:]) if sys.argv[1:] else serve()
