"""vLLM on a CPU, as the judge of our checkpoints.

vLLM parses the configuration, builds its model, picks each layer's scheme, loads the tensors, and
runs the forward pass and the pooler. Only its compiled kernels are replaced. The replacements use
private names, so tests/vllm-requirements.txt pins its version.
"""
