"""JSON lines to and from the workbench, on descriptors that the model cannot reach."""

import json
import os
import queue
import sys
import threading
from typing import Any

from ..faults import describe_main_thread

Message = dict[str, Any]


class Channel:
    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.dup(1)
        self._writing = threading.Lock()
        self._asking = threading.Lock()
        self._requests: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.connected = True

        # From here on a `print` goes to the log, and an `input` finds the end of the file.
        os.dup2(2, 1)
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

        os.register_at_fork(after_in_child=self._disconnect)
        threading.Thread(target=self._listen, name="fp8swap channel", daemon=True).start()

    def send(self, event: str, **fields: Any) -> None:
        if not self.connected:
            return

        line = json.dumps({"event": event, **fields}, ensure_ascii=False) + "\n"
        data = memoryview(line.encode(errors="replace"))
        with self._writing:
            while data:
                data = data[os.write(self._output, data) :]

    def ask(self, event: str, **fields: Any) -> Message:
        with self._asking:
            self.send(event, **fields)
            return self._answers.get()

    def next_request(self) -> Message:
        return self._requests.get()

    def _listen(self) -> None:
        for line in self._input:
            message = json.loads(line)
            if message["op"] == "answer":
                self._answers.put(message)
            elif message["op"] == "where":
                self.send("where", text=describe_main_thread())
            else:
                self._requests.put(message)

        # The workbench is gone. Do not keep its GPU, whatever the model is doing.
        sys.stderr.flush()
        os._exit(0)

    def _disconnect(self) -> None:
        """A forked child, such as a data loader's, must not speak or keep the pipe open."""
        if self.connected:
            self.connected = False
            os.close(self._output)
