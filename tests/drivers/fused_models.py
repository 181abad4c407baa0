"""An evaluator of three tiny models that have Q/K/V and gate/up groups."""

import torch
from architectures import build, inputs_for

models = {kind: build(kind, "eager") for kind in ("bert", "clip_text_model", "llama")}
inputs = inputs_for("bert")


@torch.no_grad()
def evaluate():
    return {kind: model(**inputs)[0] for kind, model in models.items()}
