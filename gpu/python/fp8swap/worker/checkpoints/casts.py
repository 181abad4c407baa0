"""How one tensor of a layer is rounded: as a recipe says it, and as a quantization_config does."""

from dataclasses import dataclass
from typing import Any

from ..._emu.native import Role
from ..._emu.recipe import Recipe
from ..faults import Refusal

Settings = dict[str, Any]  # of one tensor, as compressed-tensors spells them

_FORMATS = {"e4m3": ("float", 8), "e2m1": ("float", 4), "int8": ("int", 8), "int4": ("int", 4)}
_STRATEGIES = {"tensor": "tensor", "channel": "row", "token": "row", "attn_head": "head"}
_SCALE_TYPES = {"e8m0": "torch.uint8", "e4m3": "torch.float8_e4m3fn"}


def unreadable(what: str) -> Refusal:
    return Refusal(
        f"The checkpoint {what}, so it cannot be compared with its original layer by layer. "
        "Measure the original with --scheme instead."
    )


@dataclass(frozen=True)
class Cast:
    """All that a checkpoint records of it. `scale` is the type that scales are stored in."""

    format: str
    block: str
    scale: str  # "e8m0", "e4m3", "match" for the model's own type, or "f32"
    is_static: bool

    @classmethod
    def of_recipe(cls, recipe: Recipe, role: int) -> "Cast | None":
        format, block, scale = (recipe.get(name, role) for name in ("format", "block", "scale"))
        if format == "none":
            return None

        # Only microscaling stores exponents. Other powers of two are stored as any other scale.
        has_own_type = scale == "e4m3" or (scale == "e8m0" and block == "1x32")
        is_static = role == Role.FACTOR_B or scale == "e4m3" or recipe.get("amax", role) == "static"
        return cls(format.removesuffix("sym"), block, scale if has_own_type else "match", is_static)

    def spelled(self, key: str) -> str:
        """As part of a recipe, with the arithmetic of compressed-tensors."""
        settings = [f"={self.format}", f".block={self.block}", f".scale={self.scale}"]
        if self.scale == "e8m0":
            settings.append(f".scalemode={'midmax' if self.format == 'e2m1' else 'compressed'}")
        elif self.scale != "f32":
            settings.append(f".quotient={'divide' if self.scale == 'e4m3' else 'match'}")
        if self.is_static and key != "b":
            settings.append(".amax=static")
        return ",".join(key + setting for setting in settings)

    @classmethod
    def of_settings(cls, settings: Settings, usual_scale: str = "match") -> "Cast":
        kind = settings.get("type", "int"), settings.get("num_bits", 8)
        format = next((name for name, each in _FORMATS.items() if each == kind), None)
        if format is None or not settings.get("symmetric", True):
            raise unreadable(f"has {'asymmetric ' if format else ''}{kind[0]}{kind[1]}")

        strategy = settings.get("strategy") or "tensor"
        sides = settings.get("block_structure") or (1, settings.get("group_size"))
        block = _STRATEGIES.get(strategy) or "x".join(map(str, sides))

        # To an engine, a dynamic scale for the tensor is one for each token.
        is_dynamic = settings.get("dynamic") is True
        block = "row" if is_dynamic and block == "tensor" else block

        is_microscaled = settings.get("scale_dtype") == _SCALE_TYPES["e8m0"]
        scale = "e4m3" if strategy == "tensor_group" else "e8m0" if is_microscaled else usual_scale
        return cls(format, block, scale, not is_dynamic)

    def settings(self, is_weight: bool) -> Settings:
        """Block scales that are computed at run time, under a calibrated one, are "local"."""
        kind, bits = _FORMATS[self.format]
        dynamic = "local" if self.scale == "e4m3" and not is_weight else not self.is_static
        found: Settings = {"num_bits": bits, "type": kind, "symmetric": True, "dynamic": dynamic}
        if self.block == "row":
            return found | {"strategy": "channel" if is_weight else "token"}
        if "x" not in self.block:
            return found | {"strategy": "attn_head" if self.block == "head" else "tensor"}

        height, width = map(int, self.block.split("x"))
        if height > 1:
            return found | {"strategy": "block", "block_structure": [height, width]}
        strategy = "tensor_group" if self.scale == "e4m3" else "group"
        typed = {"scale_dtype": _SCALE_TYPES[self.scale]} if self.scale in _SCALE_TYPES else {}
        return found | {"strategy": strategy, "group_size": width, **typed}

    @property
    def is_packed(self) -> bool:
        return _FORMATS[self.format][1] == 4

    def block_shape(self, rows: int, columns: int) -> tuple[int, int]:
        whole = {"tensor": (rows, columns), "row": (1, columns)}
        height, width = whole.get(self.block) or map(int, self.block.split("x"))
        return height, width


@dataclass(frozen=True)
class Scheme:
    """One of a quantization_config's groups, without its targets."""

    weights: Cast
    inputs: Cast | None

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> "Scheme | None":
        weights = Cast.of_recipe(recipe, Role.FACTOR_B)
        return cls(weights, Cast.of_recipe(recipe, Role.FACTOR_A)) if weights else None

    def spelled(self) -> str:
        inputs = [self.inputs.spelled("a")] if self.inputs else []
        return ",".join([*inputs, self.weights.spelled("b")])

    @classmethod
    def of_settings(cls, group: Settings) -> "Scheme":
        if not group.get("weights") or group.get("output_activations"):
            raise unreadable("rounds a layer's output, or its input alone")
        inputs = group.get("input_activations")
        return cls(Cast.of_settings(group["weights"]), Cast.of_settings(inputs) if inputs else None)

    @classmethod
    def of_fine_grained(cls, config: Settings) -> "Scheme":
        """transformers' FineGrainedFP8, which is also vLLM's own FP8 format."""
        weights: Settings = {"type": "float", "num_bits": 8}
        inputs = weights | {"dynamic": config.get("activation_scheme", "dynamic") == "dynamic"}
        if block := config.get("weight_block_size"):
            weights |= {"strategy": "block", "block_structure": block}
            inputs |= {"strategy": "group", "group_size": block[1]} if inputs["dynamic"] else {}
        return cls(Cast.of_settings(weights, "f32"), Cast.of_settings(inputs, "f32"))

    @property
    def format(self) -> str:
        weights = self.weights
        if weights.format.startswith("int"):
            return "pack-quantized" if weights.is_packed else "int-quantized"
        if weights.scale == "e8m0":
            return "mxfp4-pack-quantized" if weights.is_packed else "mxfp8-quantized"
        return "nvfp4-pack-quantized" if weights.is_packed else "float-quantized"

    def settings(self) -> Settings:
        inputs = self.inputs and self.inputs.settings(is_weight=False)
        weights = self.weights.settings(is_weight=True)
        return {"format": self.format, "weights": weights, "input_activations": inputs}
