"""The tests' side of the judge, which runs in a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from support import ROOT

PACKAGES = ROOT / "build" / "vllm"  # tests/run installs them there

SETTINGS = {
    # By default it reports usage to its makers, and finds its address through a public server's.
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "HF_HUB_OFFLINE": "1",
    # One process on the CPU, with one thread and no compiler.
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "OMP_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "TORCHDYNAMO_DISABLE": "1",
    "VLLM_LOGGING_LEVEL": "WARNING",
}


class Engine:
    def __init__(self):
        search = os.pathsep.join(map(str, [ROOT / "tests", PACKAGES]))
        self._process = subprocess.Popen(
            [sys.executable, "-m", "engine.judge"],
            env=os.environ | SETTINGS | {"PYTHONPATH": search},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, folder, inputs):
        """Its report, with the `outputs` for each input."""
        with tempfile.TemporaryDirectory() as scratch:
            files = {name: f"{scratch}/{name}" for name in ("inputs", "outputs")}
            Path(files["inputs"]).write_text(json.dumps([dict(each) for each in inputs]))
            job = {"folder": str(folder), **files}
            print(json.dumps(job), file=self._process.stdin, flush=True)

            report = json.loads(self._process.stdout.readline())
            assert "error" not in report, report["error"]
            return report | {"outputs": torch.load(files["outputs"])}

    def close(self):
        self._process.communicate()
