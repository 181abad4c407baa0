"""Prints a fingerprint of the output of many tiny models with random weights."""

import json

import timm
import torch
import transformers
from probe import fingerprint

SMALL = {
    32: "hidden_size d_model n_embd emb_dim embedding_size dim",
    48: "intermediate_size d_inner d_ff ffn_dim hidden_dim encoder_ffn_dim decoder_ffn_dim",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers "
    "num_encoder_layers num_decoder_layers",
    4: "num_attention_heads num_key_value_heads n_head n_heads num_heads encoder_attention_heads "
    "decoder_attention_heads num_encoder_attention_heads num_decoder_attention_heads",
    8: "head_dim d_head d_kv rotary_dim patch_size",
    16: "image_size",
}

TEXT = (
    "albert bert bloom convbert distilbert electra falcon gemma gpt2 granite gpt_neox gptj "
    "ibert llama mamba mistral mixtral mpnet mpt opt phi qwen2 roberta roformer xlm xlnet"
)
SEQUENCE_TO_SEQUENCE = "bart marian pegasus prophetnet t5"
IMAGE = "beit deit dinov2 vit"
SOUND = "hubert wav2vec2"
TIMM = "test_vit test_resnet test_convnext test_efficientnet test_byobnet test_nfnet mixer_s32_224"


def build(kind, attention):
    defaults = transformers.AutoConfig.for_model(kind).to_dict()
    sizes = {key: n for n, keys in SMALL.items() for key in keys.split() if key in defaults}
    if kind in SOUND:
        sizes.update(conv_dim=[16] * 7)
    if kind == "falcon":
        sizes.pop("head_dim", None)

    config = transformers.AutoConfig.for_model(kind, **sizes)
    return transformers.AutoModel.from_config(config, attn_implementation=attention).eval()


def inputs_for(kind):
    tokens = torch.randint(5, 90, (2, 8))
    if kind in IMAGE.split():
        return {"pixel_values": torch.randn(2, 3, 16, 16)}
    if kind in SOUND.split():
        return {"input_values": torch.randn(2, 2000)}

    inputs = {"input_ids": tokens, "attention_mask": torch.tensor([[1] * 8, [1] * 6 + [0] * 2])}
    if kind in SEQUENCE_TO_SEQUENCE.split():
        inputs["decoder_input_ids"] = tokens
    return inputs


@torch.no_grad()
def main():
    found = {"files": [transformers.__file__, timm.__file__], "outputs": {}}

    for kind in f"{TEXT} {SEQUENCE_TO_SEQUENCE} {IMAGE} {SOUND}".split():
        outputs = found["outputs"][kind] = []
        for attention in ("eager", None):
            torch.manual_seed(0)
            outputs.append(fingerprint(build(kind, attention)(**inputs_for(kind))[0]))

    for name in TIMM.split():
        torch.manual_seed(0)
        model = timm.create_model(name).eval()
        image = torch.randn(1, *model.pretrained_cfg["input_size"])
        found["outputs"][name] = [fingerprint(model.forward_features(image))]
    print(json.dumps(found))


if __name__ == "__main__":
    main()
