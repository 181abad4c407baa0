/* Recipes that have a name. Patches hold these names, so their meanings never change. */
#include "recipe.h"

#include <string.h>

const struct preset presets[] = {
    {"rowwise", "e4m3,block=row", "e4m3 with a scale for each row", ""},
    {"mxfp8", "e4m3,block=1x32,scale=e8m0",
     "e4m3 with a power-of-two scale for every 32 values; engines add scalemode=rceil",
     "This is OCP's rule, which rounds scales down and clips. TransformerEngine, torchao and vLLM "
     "round them up, and lose less: for that, use mxfp8,scalemode=rceil."},
    {"mxfp6", "e3m2,block=1x32,scale=e8m0", "e3m2 with a power-of-two scale for every 32 values",
     ""},
    {"mxfp4", "e2m1,block=1x32,scale=e8m0",
     "e2m1 with a power-of-two scale for every 32 values; engines add scalemode=midmax",
     "This is OCP's rule, which rounds scales down and clips. For the rule of compressed-tensors "
     "checkpoints, use mxfp4,scalemode=midmax."},
    {"nvfp4", "e2m1,block=1x16,scale=e4m3", "e2m1 with an e4m3 scale for every 16 values",
     "The scale of the whole input is measured at each call. Serving engines calibrate it: for "
     "that, use nvfp4,a.amax=static."},
    {"deepseek", "e4m3,block=1x128,b.block=128x128", "e4m3; inputs by 1x128, weights by 128x128",
     ""},
    {"hybrid",
     "e4m3,grad=e5m2,do=e5m2,ds=e5m2,grad.round=stochastic,do.round=stochastic,ds.round=stochastic",
     "for training: e4m3 forward, stochastic e5m2 gradients; see also te-hybrid",
     "TransformerEngine's HYBRID rounds gradients to nearest, and takes its scales from earlier "
     "steps: for that, use te-hybrid."},
    {"te-hybrid", "e4m3,grad=e5m2,do=e5m2,ds=e5m2,amax=delayed,quotient=multiply",
     "TransformerEngine's HYBRID: e4m3 forward, e5m2 gradients, delayed scales",
     "By default, TransformerEngine leaves attention's own products in high precision. To match "
     "that, select only the linear layers."},
    {"te-current", "a=e4m3,b=e4m3,grad=e5m2,quotient=multiply",
     "TransformerEngine's current scaling: e4m3 forward, e5m2 gradients", ""},
    {"te-block",
     "a=e4m3,b=e4m3,grad=e4m3,block=1x128,b.block=128x128,scale=e8m0,scalemode=topbinade",
     "TransformerEngine's block scaling: e4m3 by 1x128, weights by 128x128", ""},
    {"te-mxfp8", "a=e4m3,b=e4m3,grad=e4m3,block=1x32,scale=e8m0,scalemode=topbinade",
     "TransformerEngine's MXFP8 for training: e4m3 with a scale for every 32 values", ""},
    {"te-nvfp4",
     "a=e2m1,b=e2m1,grad=e2m1,block=1x16,b.block=16x16,scale=e4m3,grad.round=stochastic,"
     "wgrad.icp,wgrad.icp_signs=te",
     "NVIDIA's NVFP4 for training: stochastic gradients, and a rotated weight gradient",
     "NVIDIA's runs leave the last blocks and the head in bf16. To match that, add rules."},
    {"ao-rowwise", "a=e4m3,b=e4m3,grad=e4m3,block=row,scale=e8m0,scalemode=topbinade",
     "torchao's rowwise training: e4m3 with a power-of-two scale for each row", ""},
    {"ao-rowwise-hp",
     "a=e4m3,b=e4m3,grad=e4m3,block=row,scale=e8m0,scalemode=topbinade,dgrad.b.block=tensor,"
     "wgrad=none",
     "torchao's rowwise_with_gw_hp: the same, but the weight's gradient is not rounded", ""},
    {"fa3", "e4m3,block=128x128,icp=qk",
     "FlashAttention-3's paper: 128x128 blocks, Q and K rotated; see also fa3-kernel",
     "This is the method of the paper. The shipped kernel has one scale for each head and rotates "
     "nothing, so it loses more on inputs with outliers: for that, use fa3-kernel."},
    {"fa3-kernel", "e4m3,block=head,p.block=tensor,p.scale=e8m0",
     "FlashAttention-3 as shipped: a scale for each head, and P times 256",
     "The kernel takes P against the running max of a row, and this takes it against the final "
     "max. To emulate the kernel's sums as well, add accum=hopper-fast."},
    {0},
};

const char *fp8emu_recipe_note(const fp8emu_recipe *recipe)
{
    for (const struct preset *preset = presets; preset->name; preset++)
        if (strcmp(recipe->numerics, preset->name) == 0)
            return preset->note;

    if (strcmp(recipe->numerics, "e4m3") == 0)
        return "Each input has one scale, measured at each call. With compressed-tensors "
               "checkpoints, vLLM measures one for each token instead: for that, use "
               "e4m3,a.block=row.";
    return "";
}
