"""Times whole commands on large models, resident and streamed, with their peak GPU memory.

The weights and tokens are random, and the files are in the page cache. It needs a GPU, and 40 GB in
the temporary folder. Name the cases to run: run, tune, depth, experts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import safetensors.torch
import tokenizers
import torch
import transformers
from transformers.core_model_loading import revert_weight_conversion

PROGRAM = os.environ.get("FP8SWAP_PROGRAM", Path(__file__).parents[2] / "build" / "fp8swap")
SAMPLES, LENGTH = 32, 2048
LLAMA = {"num_key_value_heads": 8, "vocab_size": 128256, "dtype": "bfloat16"}
LLAMA_8B = LLAMA | {"intermediate_size": 14336}
LLAMA_70B = LLAMA | {"hidden_size": 8192, "intermediate_size": 28672, "num_attention_heads": 64}


def save(folder, config):
    """A file for each block. Those that the folder has already are kept."""
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)

    shapes = revert_weight_conversion(model, model.state_dict())
    files = {
        name: f"model-{name.split('.')[2] if 'layers' in name else 'rest'}.safetensors"
        for name in shapes
    }

    def draw(x):
        values = torch.randn_like(x, device="cuda", dtype=torch.bfloat16) * 0.02
        return (values + (x.dim() == 1)).cpu()

    def write(file):
        if not Path(folder, file).exists():
            tensors = {name: draw(x) for name, x in shapes.items() if files[name] == file}
            safetensors.torch.save_file(tensors, Path(folder, file), {"format": "pt"})

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, set(files.values())))
    Path(folder, "model.safetensors.index.json").write_text(
        json.dumps({"metadata": {}, "weight_map": files})
    )
    torch.cuda.empty_cache()

    words = {f"w{number}": number for number in range(config.vocab_size)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, unk_token="w0"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, eos_token="w2"
    ).save_pretrained(folder)
    rows = torch.randint(3, len(words), (3 * SAMPLES, LENGTH)).tolist()
    Path(folder, "data.jsonl").write_text("\n".join(json.dumps({"input_ids": row}) for row in rows))


def measure(folder, command, *flags):
    data = "--data", Path(folder, "data.jsonl"), f"--samples={SAMPLES}", f"--length={LENGTH}"
    free = least = torch.cuda.mem_get_info()[0]
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            [PROGRAM, command, "--hf", folder, *data, "--json", *flags], stdout=output
        )
        while process.poll() is None:
            least = min(least, torch.cuda.mem_get_info()[0])
            time.sleep(0.05)
        seconds = time.perf_counter() - started
        output.seek(0)
        result = json.loads(output.read() or "{}")

    peak, words = (free - least) / 2**30, " ".join([command, *flags])
    print(f"{words}: status {process.returncode}, {seconds:.1f} s, {peak:.1f} GiB")
    if result:
        kl, share = result["metrics"]["logits.kl"]["patched"], result["flops_emulated"]
        print(
            f"    KL {kl:.6g}, {share:.0%} of FLOPs, one evaluation {result['seconds']:.2f} s",
            flush=True,
        )
    return result


def main(cases):
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__)
    with tempfile.TemporaryDirectory() as folder:
        if {"run", "tune"} & cases:
            save(folder, transformers.LlamaConfig(**LLAMA_8B))
            kl = measure(folder, "run", "--memory=6G")["metrics"]["logits.kl"]["patched"]
        if "run" in cases:
            measure(folder, "run")
            measure(folder, "run", "--memory=6G")
        if "tune" in cases:
            measure(folder, "tune", f"--budget=kl={0.6 * kl}", "--fit=nearest", "--memory=12G")
        if script := os.environ.get("PEER"):
            subprocess.run([sys.executable, script, folder], check=False)

    with tempfile.TemporaryDirectory() as folder:
        for depth in (10, 20) if "depth" in cases else ():
            save(folder, transformers.LlamaConfig(**LLAMA_70B, num_hidden_layers=depth))
            print(f"Llama 70B's widths, {depth} blocks")
            measure(folder, "run", "--memory=24G")

    with tempfile.TemporaryDirectory() as folder:
        if "experts" in cases:
            save(
                folder,
                transformers.Qwen3MoeConfig(num_hidden_layers=12, head_dim=128, dtype="bfloat16"),
            )
            print("Qwen3-30B-A3B's widths, 12 blocks")
            measure(folder, "run", "--memory=12G")
            measure(folder, "export", "--memory=12G", "-o", f"{folder}/.out")
            measure(
                folder,
                "run",
                "--memory=12G",
                "--scheme=nvfp4",
                "--fit=gptq",
                "--calibration-samples=16",
            )


if __name__ == "__main__":
    main(set(sys.argv[1:]) or {"run", "tune", "depth", "experts"})
