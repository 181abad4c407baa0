"""Times `tune --split` from the folder of a Llama-8B-shaped model to a verified plan.

The weights and tokens are random. Without a GPU, the model and the samples are small.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tokenizers
import torch
import transformers
from timing import llama_8b, options

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support import PROGRAM

SAMPLES = 32


def save(folder, chosen, length):
    model = llama_8b(chosen)
    model.save_pretrained(folder, max_shard_size="2GB")

    words = {f"w{number}": number for number in range(model.config.vocab_size)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    special = {"bos_token": "w1", "eos_token": "w2"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special).save_pretrained(
        folder
    )

    rows = torch.randint(3, len(words), (2 * SAMPLES, length)).tolist()
    lines = [json.dumps({"input_ids": row}) for row in rows]
    Path(folder, "data.jsonl").write_text("\n".join(lines))


def main():
    chosen = options(__doc__)
    length, budget = (2048, 0.01) if chosen.on_gpu else (16, 0.0001)
    with tempfile.TemporaryDirectory() as folder:
        save(folder, chosen, length)
        torch.cuda.empty_cache()

        command = [PROGRAM, "tune", "--hf", folder, "--data", Path(folder, "data.jsonl")]
        command += ["--split", "--scheme", "fp8-dynamic", "--budget", f"kl={budget}"]
        command += ["--samples", str(SAMPLES), "--length", str(length), "--dtype", "bfloat16"]
        print("The model is saved.", flush=True)
        started = time.perf_counter()
        subprocess.run([*command, "--save-plan", Path(folder, "plan.json")], check=True)
        print(f"{time.perf_counter() - started:.0f} s from the folder to the verified plan")


if __name__ == "__main__":
    main()
