#include "fixes.h"

#include "base/text.h"
#include "core/deploy/cost_kernels.h"
#include "core/deploy/objections.h"
#include "ladder.h"

#include <math.h>

#define HELPS 0.9       /* of the harm, that a fix may leave and still be listed */
#define FREE_BYTES 0.02 /* of the weights in bf16: costs that are closer than this are alike */

/* What is known of the layer, to tell which fixes apply. */
enum trait {
    CAN_BE_FITTED = 1 << 0,
    IS_FREE = 1 << 1, /* of a scheme */
    HAS_FIXED_SCALE = 1 << 2,
    HAS_ONE_SCALE = 1 << 3,
    HAS_LARGE_BLOCKS = 1 << 4,
    IS_NARROW = 1 << 5,
    HAS_8_BITS = 1 << 6,
    IS_PRODUCT = 1 << 7,
    IS_COARSER_THAN_E4M3 = 1 << 8,
};

static const struct remedy {
    const char *word;
    const char *label;
    const char *settings;
    unsigned needs;
} remedies[] = {
    {"weighted", "weighted scales", "fit=weighted", CAN_BE_FITTED},
    {"gptq", "GPTQ", "fit=gptq", CAN_BE_FITTED},
    {"dynamic", "dynamic scales", "amax=dynamic", IS_FREE | HAS_FIXED_SCALE},
    {"rows", "row scales", "block=row,amax=dynamic", IS_FREE | HAS_ONE_SCALE},
    {"blocks", "block scales", "block=1x16,scale=e4m3", IS_FREE | HAS_LARGE_BLOCKS | IS_NARROW},
    {"blocks", "block scales", "block=1x32,amax=dynamic", IS_FREE | HAS_LARGE_BLOCKS | HAS_8_BITS},
    {"rotation", "a rotation", "icp", IS_FREE | IS_PRODUCT},
    {"e4m3", "e4m3 (8 bits)", "e4m3", IS_FREE | IS_COARSER_THAN_E4M3},
};

struct unit_of_layers {
    member_list members;
    bool is_fused;
};

static struct unit_of_layers find_unit(struct patient patient)
{
    const struct layer *layer =
        activity_find(&patient.baseline->sites[patient.layer.site], patient.layer.path);
    struct unit_of_layers unit = {0};
    group_list groups = {0};

    if (patient.selection->scheme)
        list_groups(&groups, patient.selection->workspace, patient.baseline);
    each_item (group, &groups) {
        for (size_t i = 0; i < group->members.count; i++) {
            if (group->members.items[i].layer == layer) {
                unit = (struct unit_of_layers){group->members, group->is_fused};
                group->members = (member_list){0};
            }
        }
    }

    if (layer && !unit.members.count)
        list_push(&unit.members, (struct group_member){patient.layer.site, layer});
    groups_free(&groups);
    return unit;
}

void list_fixed_together(layer_list *out, struct patient patient)
{
    struct unit_of_layers unit = find_unit(patient);

    each_item (member, &unit.members)
        list_push(out, (struct layer_ref){member->site, member->layer->path});
    free(unit.members.items);
}

static unsigned traits_of_cast(struct fp8emu_description cast)
{
    bool is_whole = cast.block != FP8EMU_BLOCK_SIZED && cast.block != FP8EMU_BLOCK_ROW;
    bool is_large = cast.block != FP8EMU_BLOCK_SIZED || cast.block_rows * cast.block_columns > 32;

    if (!cast.format.bits || cast.format.bits > 8)
        return 0;
    return (cast.amax != FP8EMU_AMAX_DYNAMIC ? HAS_FIXED_SCALE : 0) |
           (is_whole ? HAS_ONE_SCALE : 0) | (is_large ? HAS_LARGE_BLOCKS : 0) |
           (cast.format.bits < 8 || cast.format.grid.mantissa_bits != 3 ? IS_COARSER_THAN_E4M3 : 0);
}

static unsigned traits_of(struct patient patient, const struct weight *weight)
{
    enum site_kind kind =
        workspace_site(patient.selection->workspace, patient.layer.site).site->kind;
    fp8emu_recipe *recipe = recipe_open(patient.recipe);
    unsigned traits = (patient.selection->scheme ? 0 : IS_FREE) |
                      (kind == KIND_ADD ? 0 : IS_PRODUCT) |
                      (narrowest_bits(patient.recipe, kind) < 8 ? IS_NARROW : HAS_8_BITS);

    for (const struct site_tensor *tensor = tensors_of_kind(kind); tensor->key; tensor++)
        traits |= tensor->is_gradient ? 0 : traits_of_cast(cast_of(recipe, tensor->role));
    if (patient.baseline->calibrates && weight->inputs && weight->kind == WEIGHT_LINEAR &&
        cast_of(recipe, FP8EMU_FACTOR_B).format.bits &&
        !cast_of(recipe, FP8EMU_GRADIENT).format.bits)
        traits |= CAN_BE_FITTED;
    fp8emu_recipe_free(recipe);
    return traits;
}

static double bytes_in(const member_list *members, const char *recipe)
{
    struct weight_size size = weight_size_in(recipe);
    double bytes = 0;

    each_item (member, members)
        bytes += weight_bytes(&member->layer->weight, size);
    return bytes;
}

/* It takes over the fix's recipe. */
static void add_fix(fix_list *out, struct patient patient, const member_list *members,
                    struct fix fix)
{
    bool is_off = same_text(fix.recipe, NO_RECIPE);

    if (same_text(fix.recipe, patient.recipe)) {
        free(fix.recipe);
        return;
    }

    fix.harm = is_off ? 0 : NAN;
    fix.bytes = bytes_in(members, fix.recipe) - bytes_in(members, patient.recipe);
    each_item (member, members)
        fix.flops += is_off ? member->layer->flops / fmax(patient.baseline->flops, 1) : 0;
    list_push(out, fix);
}

void list_fixes(fix_list *out, struct patient patient)
{
    struct unit_of_layers unit = find_unit(patient);
    const struct scheme *own = patient.selection->scheme ? scheme_of_recipe(patient.recipe) : NULL;
    const struct scheme *safer = own && own->safer ? scheme_find(own->safer) : schemes;
    unsigned traits =
        unit.members.count ? traits_of(patient, &unit.members.items->layer->weight) : 0;

    each_row (remedy, remedies) {
        char *text = format_text("%s,%s", patient.recipe, remedy->settings);
        struct fix fix = {.word = remedy->word, .label = remedy->label};

        if ((traits & remedy->needs) == remedy->needs && canonical_recipe(&fix.recipe, text) == 0)
            add_fix(out, patient, &unit.members, fix);
        free(text);
    }

    if (own && own != safer && scheme_takes(safer, &unit.members, unit.is_fused))
        add_fix(out, patient, &unit.members,
                (struct fix){.word = safer->name,
                             .label = safer->name,
                             .recipe = scheme_recipe_like(safer, patient.recipe)});
    add_fix(out, patient, &unit.members,
            (struct fix){.word = "off", .label = "keep in bf16", .recipe = copy_text(NO_RECIPE)});
    free(unit.members.items);
}

void list_tried_fixes(fix_list *out, struct patient patient, const struct estimates *estimates)
{
    struct layer_ref layer = patient.layer;
    double harm = estimated_harm(estimates, layer.site, layer.path, patient.recipe);
    fix_list all = {0};

    list_fixes(&all, patient);
    double alike = FREE_BYTES * (all.count ? list_last(&all)->bytes : 0);

    each_item (fix, &all) {
        fix->harm =
            isnan(fix->harm) ? estimated_harm(estimates, layer.site, layer.path, fix->recipe) : 0;
        if (!(fix->harm <= HELPS * harm)) {
            free(fix->recipe);
            continue;
        }

        list_push(out, *fix);
        for (struct fix *at = list_last(out); at > out->items && fix != list_last(&all); at--) {
            double more = at[-1].bytes - fix->bytes;

            if (more <= alike && (more < -alike || at[-1].harm <= fix->harm))
                break;
            at[0] = at[-1];
            at[-1] = *fix;
        }
    }
    free(all.items);
}

void fixes_free(fix_list *fixes)
{
    each_item (fix, fixes)
        free(fix->recipe);
    free(fixes->items);
    *fixes = (fix_list){0};
}
