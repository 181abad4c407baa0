#include "arguments.h"

#include "base/glob.h"
#include "base/text.h"

static const int batch_sizes[] = {[INPUT_VECTORS] = 16, [INPUT_TOKENS] = 4, [INPUT_IMAGES] = 2};

/* Lists of globs for the names of parameters. */
#define IMAGE_SIZE "input_size img_size image_size sample_size resolution"
#define CHANNELS "in_channels in_chans in_ch channels num_channels input_channels"
#define CLASSES "num_classes n_classes num_labels"

/* For a parameter that has no default. The first that fits is taken. */
static const struct {
    const char *names;
    const char *value;
} sizes[] = {
    {"*vocab* n*token*", "1000"},
    {CLASSES, "10"},
    {CHANNELS, "3"},
    {"*img_size image_size resolution", "32"},
    {"patch_size", "8"},
    {"*head_dim d_head dim_head", "16"},
    {"*heads *head", "4"},
    {"*layers *layer *blocks depth", "2"},
    {"*dropout* *drop*", "0.0"},
    {"*size *dim* d_* *features *len *length width hidden* n_embd", "64"},
};

static bool is_named(const struct parameter *parameter, const char *names)
{
    text_list globs = {0};
    bool is_one = false;

    split_text(&globs, names, " ");
    each_item (glob, &globs)
        is_one |= glob_matches(*glob, parameter->name, false);
    text_list_free(&globs);
    return is_one;
}

static const char *guess_size(const struct parameter *parameter)
{
    each_row (size, sizes)
        if (is_named(parameter, size->names))
            return size->value;
    return "...";
}

bool takes_configuration(const struct model_class *class)
{
    return class->configuration && class->constructor.count &&
           is_named(class->constructor.items, "config* cfg* args* params* *_config");
}

void add_constructor_arguments(struct buffer *out, const struct model_class *class)
{
    size_t start = out->length;

    each_item (parameter, &class->constructor) {
        if (parameter == class->constructor.items && takes_configuration(class))
            buffer_format(out, "%s()", class->configuration);
        else if (!parameter->value)
            buffer_format(out, "%s%s=%s", out->length > start ? ", " : "", parameter->name,
                          guess_size(parameter));
    }
}

/* The whole number that the model is built with for one of these parameters, or else `usual`. */
static const char *size_of(const struct model_class *class, const char *names, const char *usual)
{
    each_item (parameter, &class->constructor) {
        const char *value = parameter->value ? parameter->value : guess_size(parameter);

        if (is_named(parameter, names) && *value && !value[strspn(value, "0123456789")])
            return value;
    }
    return usual;
}

static enum model_input kind_of_first(const struct model_class *class,
                                      const struct parameter *first)
{
    if (is_named(first, "idx *ids tokens token_*"))
        return INPUT_TOKENS;
    if (is_named(first, "img* image* pixel_values") ||
        (size_of(class, IMAGE_SIZE, NULL) && size_of(class, CHANNELS, NULL)))
        return INPUT_IMAGES;
    return class->input;
}

/* `before` takes the lines that the value needs. */
static void add_first(struct buffer *out, struct buffer *before, const struct model_class *class,
                      enum model_input kind)
{
    const char *side = size_of(class, IMAGE_SIZE, "224");
    const char *size = size_of(class, CHANNELS, NULL);

    if (kind == INPUT_TOKENS) {
        buffer_add_text(before, "tokens = next(m for m in model.modules() if isinstance(m, "
                                "torch.nn.Embedding))\n");
        buffer_format(out, "torch.randint(tokens.num_embeddings, (%d, 16))", batch_sizes[kind]);
    } else if (kind == INPUT_IMAGES) {
        if (!size)
            buffer_add_text(before, "first = next(m for m in model.modules() if isinstance(m, "
                                    "torch.nn.Conv2d))\n");
        buffer_format(out, "torch.randn(%d, %s, %s, %s)", batch_sizes[kind],
                      size ? size : "first.in_channels", side, side);
    } else {
        buffer_add_text(before, "width = next((p.shape[-1] for p in model.parameters() if p.ndim "
                                "== 2), 16)\n");
        buffer_format(out, "torch.randn(%d, width)", batch_sizes[kind]);
    }
}

static void add_later(struct buffer *out, const struct model_class *class,
                      const struct parameter *parameter, const char *first, int batch)
{
    if (is_named(parameter, "t time* sigma*"))
        buffer_format(out, "torch.randint(1000, (%d,))", batch);
    else if (is_named(parameter, "y c label* class*") && size_of(class, CLASSES, NULL))
        buffer_format(out, "torch.randint(%s, (%d,))", size_of(class, CLASSES, NULL), batch);
    else if (is_named(parameter, "start_pos offset"))
        buffer_add_text(out, "0");
    else
        buffer_add_text(out, is_named(parameter, "*mask *cache") ? "None" : first);
}

void add_inputs(struct buffer *out, const struct model_class *class)
{
    static const struct parameter unknown = {.name = "x"};
    static const struct model_class any = {0};
    struct buffer first = {0};

    class = class ? class : &any;
    const struct parameter *parameters = class->forward.count ? class->forward.items : &unknown;
    enum model_input kind = kind_of_first(class, parameters);

    add_first(&first, out, class, kind);
    buffer_format(out, "inputs = [\n    %s,  # %s\n", buffer_text(&first), parameters->name);
    for (size_t i = 1; i < class->forward.count && !parameters[i].value; i++) {
        buffer_add_text(out, "    ");
        add_later(out, class, &parameters[i], buffer_text(&first), batch_sizes[kind]);
        buffer_format(out, ",  # %s\n", parameters[i].name);
    }
    buffer_add_text(out, "]\n");
    buffer_free(&first);
}
