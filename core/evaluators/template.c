#include "template.h"

#include "arguments.h"
#include "core/system/paths.h"

enum {
    MOST_LISTED = 8
};

static const char opening[] = "\"\"\"An evaluator for fp8swap. Load the model here, once; "
                              "evaluate() is called for each run.\n"
                              "\n"
                              "Check the two places marked CHECK, then save and leave the editor.\n"
                              "\"\"\"\n"
                              "\n"
                              "import os\n"
                              "\n"
                              "import torch\n"
                              "\n";

static const char weights[] =
    "for weight in model.parameters():  # a layer that starts at zero would hide every error\n"
    "    if weight.ndim > 1 and not weight.any():\n"
    "        torch.nn.init.normal_(weight, std=0.02)\n"
    "# model.load_state_dict(torch.load(\"weights.pt\", map_location=\"cpu\"))\n"
    "model = model.to(device).eval()\n"
    "\n"
    "# CHECK: use real inputs, and name them in DATA.\n";

static const char closing[] =
    "inputs = [x.to(device) if torch.is_tensor(x) else x for x in inputs]\n"
    "DATA = \"random inputs\"\n"
    "\n"
    "\n"
    "@torch.no_grad()\n"
    "def evaluate():\n"
    "    output = model(*inputs)\n"
    "    if isinstance(output, (tuple, list)):\n"
    "        output = max(filter(torch.is_tensor, output), key=torch.numel)\n"
    "\n"
    "    # Numbers, such as a loss, are compared too. A tensor named logits also gives a KL.\n"
    "    output = getattr(output, \"logits\", output)\n"
    "    if isinstance(output, dict):\n"
    "        return {name: x for name, x in output.items() if torch.is_tensor(x)}\n"
    "    return {\"output\": output}\n";

/* Text that stays inside its comment, whatever bytes it has. */
static void add_to_comment(struct buffer *out, const char *text)
{
    for (; *text; text++)
        buffer_add(out, *text >= ' ' && *text <= '~' ? text : "?", 1);
}

static void add_imports(struct buffer *out, const model_class_list *classes)
{
    const struct model_class *best = classes->items;

    buffer_format(out, "from %s import %s", best->module, best->name);
    if (takes_configuration(best))
        buffer_format(out, ", %s", best->configuration);
    buffer_add_text(out,
                    classes->count > 1 ? "\n\n# The other model classes of this code:\n" : "\n");

    for (size_t i = 1; i < MIN(classes->count, MOST_LISTED); i++)
        buffer_format(out, "# from %s import %s\n", classes->items[i].module,
                      classes->items[i].name);
    buffer_add_byte(out, '\n');
}

static void add_signature(struct buffer *out, const struct model_class *class)
{
    buffer_format(out, "# %s(", class->name);
    each_item (parameter, &class->constructor) {
        buffer_format(out, "%s%s%s", parameter > class->constructor.items ? ", " : "",
                      parameter->name, parameter->value ? "=" : "");
        add_to_comment(out, parameter->value ? parameter->value : "");
    }
    buffer_add_text(out, ")\n");
}

static void add_model(struct buffer *out, const struct model_class *class)
{
    buffer_add_text(out, "device = os.environ[\"FP8SWAP_DEVICE\"]\n\n"
                         "# CHECK: build the model and load its trained weights. Random weights "
                         "say little about accuracy.\n");
    if (!class) {
        buffer_add_text(out, "model = ...  # no class with a forward() was found in this code\n");
    } else {
        if (class->constructor.count)
            add_signature(out, class);
        buffer_format(out, "model = %s(", class->name);
        add_constructor_arguments(out, class);
        buffer_add_text(out, ")\n");
    }

    buffer_add_text(out, weights);
    add_inputs(out, class);
}

int write_template(char **path, const struct workspace *workspace)
{
    model_class_list classes = {0};
    struct buffer text = {0};

    *path = user_path_for(PLACE_STATE, "evaluators", workspace->name, workspace->identity, ".py");
    if (is_file(*path))
        return 0;

    find_model_classes(&classes, workspace);
    buffer_add_text(&text, opening);
    if (classes.count)
        add_imports(&text, &classes);
    add_model(&text, classes.count ? classes.items : NULL);
    buffer_add_text(&text, closing);

    int status = store_file(*path, &text);
    buffer_free(&text);
    model_classes_free(&classes);
    return status;
}
