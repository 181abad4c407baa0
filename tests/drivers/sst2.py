"""An evaluator for DistilBERT's SST-2 checkpoint. Its text is model-written and model-labelled.

./run .venv/lib/python3*/site-packages/transformers --eval tests/drivers/sst2.py
"""

import os

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

NAME = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
REVIEWS = {
    "A warm, funny film that earns every one of its tears.": 1,
    "The two leads are a joy to watch.": 1,
    "Slow at first, but it builds to something wonderful.": 1,
    "I would gladly sit through it again tomorrow.": 1,
    "Two hours that I will never get back.": 0,
    "The plot is thin and the jokes fall flat.": 0,
    "Handsome to look at, and utterly lifeless.": 0,
    "Even the actors seem bored.": 0,
}

device = os.environ.get("FP8SWAP_DEVICE", "cpu")
model = AutoModelForSequenceClassification.from_pretrained(NAME).to(device).eval()
batch = AutoTokenizer.from_pretrained(NAME)(list(REVIEWS), padding=True, return_tensors="pt")
labels = torch.tensor(list(REVIEWS.values()))


@torch.inference_mode()
def evaluate():
    logits = model(**batch.to(device)).logits.cpu()
    return {
        "loss": torch.nn.functional.cross_entropy(logits, labels),
        "accuracy": (logits.argmax(-1) == labels).float().mean(),
        "logits": logits,
    }
