"""Tiny random models of the families that vLLM judges, saved as their real checkpoints are."""

import torch
import transformers
from safetensors.torch import load_file, save_file

from letters import letters

COMMON = {
    "vocab_size": 320,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 0,
    "eos_token_id": 0,
}
DENSE = COMMON | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 64}
EXPERTS = {"moe_intermediate_size": 128, "num_experts_per_tok": 2}
SHARED = {"num_experts": 4, "shared_expert_intermediate_size": 128}
GROUPED = {"n_routed_experts": 8, "n_group": 2, "topk_group": 1, "first_k_dense_replace": 1}
LATENT = {
    "topk_method": "noaux_tc",
    "scoring_func": "sigmoid",
    "num_key_value_heads": 4,
    "kv_lora_rank": 512,
    "q_lora_rank": 128,
    "qk_rope_head_dim": 64,
    "qk_nope_head_dim": 128,
    "v_head_dim": 128,
}
DELTA = {
    "layer_types": ["linear_attention", "full_attention"],
    "linear_key_head_dim": 64,
    "linear_value_head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
}
MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 64, "mamba_d_state": 16, "mamba_chunk_size": 32}
LLAMA4 = DENSE | {
    "intermediate_size_mlp": 256,
    "num_local_experts": 4,
    "num_experts_per_tok": 1,
    "interleave_moe_layer_step": 2,
    "no_rope_layers": [1, 0],
}
SLIDING = {"sliding_window": 64, "layer_types": ["sliding_attention", "full_attention"]}
PATCHES = {
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "image_size": 56,
    "patch_size": 14,
}
QWEN_VISION = {
    "depth": 1,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_heads": 2,
    "out_hidden_size": 128,
    "num_position_embeddings": 16,
    "deepstack_visual_indexes": [],
}
ROBERTA = COMMON | {"pad_token_id": 1, "position_embedding_type": "absolute"}
MODERN = COMMON | {"cls_token_id": 0, "sep_token_id": 0}


def rope(section, share=1.0):
    sections = {"mrope_section": section, "mrope_interleaved": True, "partial_rotary_factor": share}
    return {"rope_parameters": {"rope_type": "default", "rope_theta": 1e4, **sections}}


def causal(settings, **more):
    return "AutoModelForCausalLM", settings | more


def seeing(text, vision, **more):
    return "AutoModelForImageTextToText", {"text_config": text, "vision_config": vision, **more}


def scoring(settings):
    return "AutoModelForSequenceClassification", settings | {"num_labels": 1}


QWEN3_5 = DENSE | DELTA | rope([3, 3, 2], 0.25)

# By the model's type, and after a colon, what sets a second one of that type apart.
FAMILIES = {
    "llama": causal(DENSE),
    "mistral": causal(DENSE),
    "qwen2": causal(COMMON, num_key_value_heads=1),
    "qwen3": causal(DENSE, tie_word_embeddings=True),
    "phi3": causal(COMMON, original_max_position_embeddings=512),
    "gemma2": causal(DENSE | SLIDING, query_pre_attn_scalar=64, attn_logit_softcapping=2.0),
    "gpt_neox": causal(COMMON),
    "opt": causal(COMMON, ffn_dim=256, word_embed_proj_dim=128),
    "bloom": causal(COMMON),
    "cohere": causal(COMMON, logit_scale=1.0),
    "olmo2": causal(COMMON),
    "mixtral": causal(DENSE, num_local_experts=4),
    "qwen3_moe": causal(DENSE | EXPERTS, num_experts=4),
    "granitemoe": causal(COMMON, num_local_experts=4),
    "gpt_oss": causal(DENSE | SLIDING, num_local_experts=4, num_experts_per_tok=2),
    "qwen2_moe": causal(COMMON | EXPERTS | SHARED, num_key_value_heads=2),
    "glm4_moe": causal(DENSE | EXPERTS | GROUPED),
    "llama4_text": causal(LLAMA4),
    "deepseek_v3": causal(DENSE | EXPERTS | GROUPED | LATENT),
    "qwen3_next": causal(DENSE | EXPERTS | SHARED | DELTA),
    "qwen3_5_text": causal(QWEN3_5),
    "falcon_h1": causal(DENSE | MAMBA, mamba_d_ssm=256),
    "granitemoehybrid": causal(
        COMMON | MAMBA,
        layer_types=["mamba", "attention"],
        num_local_experts=4,
        shared_intermediate_size=128,
    ),
    "nemotron_h": causal(
        DENSE, hybrid_override_pattern="M*-", mamba_num_heads=4, n_groups=1, ssm_state_size=16
    ),
    "lfm2": causal(
        COMMON,
        num_key_value_heads=2,
        layer_types=["conv", "full_attention"],
        block_auto_adjust_ff_dim=False,
        conv_dim=128,
        block_dim=128,
    ),
    "gemma3": seeing(
        DENSE | SLIDING | {"query_pre_attn_scalar": 64},
        PATCHES | {"vision_use_head": False},
        mm_tokens_per_image=4,
    ),
    "qwen3_5": seeing(QWEN3_5, QWEN_VISION),
    "qwen3_5_moe": seeing(QWEN3_5 | EXPERTS | SHARED, QWEN_VISION),
    "qwen3_vl_moe": seeing(
        DENSE
        | EXPERTS
        | rope([12, 10, 10])
        | {"num_experts": 4, "norm_topk_prob": True, "moe_intermediate_size": 256},
        QWEN_VISION,
    ),
    "bert": ("AutoModel", COMMON),
    "xlm-roberta": ("AutoModel", ROBERTA),
    "modernbert": ("AutoModel", MODERN),
    "qwen3:headless": ("AutoModel", DENSE),
    "bert:reranker": scoring(COMMON),
    "xlm-roberta:reranker": scoring(ROBERTA),
    "modernbert:reranker": scoring(MODERN),
    "qwen3:reranker": scoring(DENSE),
}

MEAN_POOLING = {
    "modules.json": '[{"path": "", "type": "sentence_transformers.models.Transformer"}, '
    '{"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"}, '
    '{"path": "2_Normalize", "type": "sentence_transformers.models.Normalize"}]',
    "1_Pooling/config.json": '{"pooling_mode_mean_tokens": true}',
}


# Where the makers' checkpoints differ from what transformers saves.
AS_PUBLISHED = {
    "gemma3": lambda name, x: (name.replace("vision_tower.", "vision_tower.vision_model."), x),
    "qwen3_vl_moe": lambda name, x: (name, x.mT.contiguous() if ".experts." in name else x),
}


def save(name, folder):
    auto, settings = FAMILIES[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name.partition(":")[0], **settings)
    model = getattr(transformers, auto).from_config(config)

    # Norms and biases are random too, or a lost one would not show.
    for x in model.parameters():
        x.data = x.data + 0.1 * torch.randn_like(x) if x.dim() == 1 else 0.07 * torch.randn_like(x)
    model.save_pretrained(folder)
    letters().save_pretrained(folder)

    for path, text in MEAN_POOLING.items() if auto == "AutoModel" else ():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)

    if name in AS_PUBLISHED:
        tensors = load_file(file := folder / "model.safetensors")
        save_file(dict(map(AS_PUBLISHED[name], tensors, tensors.values())), file, {"format": "pt"})
    return folder
