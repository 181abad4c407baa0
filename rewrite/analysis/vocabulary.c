/* The names that the analysis knows. A new site form starts as a row here. */
#include "meaning.h"

#include "base/table.h"

#include <pthread.h>

#define TENSORS (ANYTHING | INDICES)
#define TORCH_OR_TENSOR (TORCH | TORCH_TENSOR)

/* `owner.name` is a `result`. Names are separated by spaces. */
static const struct row {
    meaning owner;
    const char *names;
    meaning result;
} rows[] = {
    {IMPORTABLE, "torch", TORCH},
    {IMPORTABLE, "fp8swap", FP8SWAP},
    {IMPORTABLE, "functools", FUNCTOOLS},
    {IMPORTABLE, "triton numba", KERNEL_LIBRARY},
    {IMPORTABLE, "numpy scipy pandas cupy jax flax tensorflow keras mlx paddle PIL cv2", FOREIGN},
    {IMPORTABLE, "math os pathlib re string time datetime textwrap", FOREIGN},

    {TORCH, "nn", TORCH_NN},
    {TORCH, "linalg functional autograd", TORCH},
    {TORCH, "Tensor", TORCH_TENSOR},
    {TORCH, "ops", TORCH_OPS | ANYTHING},
    {TORCH_OPS, "aten", TORCH_OPS},
    {TORCH | SOME_MODULE | ANYTHING, "autocast", AUTOCAST | ANYTHING},
    {TORCH, "jit", TORCH_JIT},
    {TORCH, "Function", AUTOGRAD_CLASS},
    {TORCH_NN, "functional", TORCH_FUNCTIONAL},
    {TORCH_NN, "modules linear conv module container activation transformer", TORCH_NN},
    {TORCH_NN, "Module", MODULE_CLASS},
    {TORCH_NN, "Sequential ModuleList ModuleDict", MODULE_CLASS | CONTAINER_CLASS},
    {TORCH_JIT, "script script_method script_if_tracing _script_if_tracing interface", COMPILER},
    {KERNEL_LIBRARY, "jit njit vectorize guvectorize", COMPILER},
    {KERNEL_LIBRARY, "cuda", KERNEL_LIBRARY},
    {KERNEL_LIBRARY, "language", FOREIGN},
    {FUNCTOOLS, "partial", PARTIAL},

    {TORCH_OR_TENSOR, "matmul", MATMUL},
    {TORCH_OR_TENSOR, "bmm", BMM},
    {TORCH_OR_TENSOR, "mm addmm addmm_ baddbmm baddbmm_ einsum", OTHER_PRODUCT},
    {TORCH_OR_TENSOR, "add", ADD},
    {TORCH_TENSOR, "add_", ADD_IN_PLACE},
    {TENSORS, "matmul bmm mm addmm addmm_ baddbmm baddbmm_", METHOD | OTHER_PRODUCT},
    {TENSORS | COLLECTION, "add", METHOD | ADD},
    {TENSORS, "add_", METHOD | ADD_IN_PLACE},
    {TORCH_FUNCTIONAL, "linear", OTHER_PRODUCT},
    {TORCH_FUNCTIONAL | TORCH, "conv1d conv2d conv3d", CONVOLUTION},
    {TORCH_FUNCTIONAL, "scaled_dot_product_attention", ATTENTION},
    {TORCH_NN, "Linear Conv1d Conv2d Conv3d", LAYER | TAKES_SIZES},

    {TORCH_OR_TENSOR, "addbmm addbmm_ addmv addmv_ mv", NEWER_PRODUCT},
    {TENSORS, "addbmm addbmm_ addmv addmv_ mv", METHOD | NEWER_PRODUCT},
    {TORCH, "tensordot", NEWER_PRODUCT},
    {TORCH_FUNCTIONAL | TORCH, "bilinear grouped_mm _grouped_mm", NEWER_PRODUCT},
    {TORCH_OPS, "_grouped_mm", NEWER_PRODUCT},
    {NEWER_PRODUCT, "default", NEWER_PRODUCT},
    {TORCH_FUNCTIONAL | TORCH, "conv_transpose1d conv_transpose2d conv_transpose3d",
     NEWER_CONVOLUTION},
    {TORCH_NN, "ConvTranspose1d ConvTranspose2d ConvTranspose3d Bilinear",
     NEWER_LAYER | TAKES_SIZES},
    {TORCH_NN, "MultiheadAttention TransformerEncoderLayer TransformerDecoderLayer Transformer",
     ATTENTION_LAYER | TAKES_SIZES},

    {BUILTINS, "len int float bool ord round hash id", GIVES_NUMBER},
    {BUILTINS, "str repr chr bytes format hex", GIVES_TEXT},
    {BUILTINS, "list tuple set frozenset dict sorted", GIVES_COLLECTION},
    {BUILTINS, "range", GIVES_NUMBERS | TAKES_SIZES},
    {BUILTINS, "min max abs sum", GIVES_ARGUMENT},
    {BUILTINS, "enumerate", ENUMERATE},
    {TORCH, "long int int8 int16 int32 int64 uint8 bool", INDEX_DTYPE},
    {TORCH, "arange", GIVES_STEPS},
    {TORCH, "argmax argmin argsort nonzero randint randperm bucketize", GIVES_INDICES},
    {TORCH, "Size", GIVES_NUMBERS},
    {TORCH, "zeros ones empty randn rand", ANYTHING | TAKES_SIZES},
    {TENSORS, "shape", NUMBERS},
    {TENSORS, "ndim", NUMBER},
    {TENSORS, "size stride", METHOD | GIVES_SIZE},
    {TENSORS | SEQUENCES, "dim numel item count index find rfind", METHOD | GIVES_NUMBER},
    {TENSORS, "long int bool argmax argmin argsort nonzero", METHOD | GIVES_INDICES},
    {ANYTHING, "format join strip lstrip rstrip replace lower upper", METHOD | GIVES_TEXT},
    {TENSORS, "tolist split chunk unbind keys items splitlines", METHOD | GIVES_COLLECTION},
    {ANYTHING, "view reshape expand repeat", ANYTHING | TAKES_SIZES},
    {INDICES, "view reshape expand repeat", GIVES_INDICES | TAKES_SIZES},
    {INDICES, "unsqueeze squeeze flatten transpose contiguous clone cumsum sum", GIVES_INDICES},

    /* Annotations have no owner. */
    {0, "int bool", NUMBER},
    {0, "float", NUMBER | FRACTION},
    {0, "str bytes", TEXT},
    {0, "list List tuple Tuple set Set dict Dict Sequence Iterable", COLLECTION},
};

#define NAMED(pattern, result)                                                                     \
    {                                                                                              \
        pattern, sizeof(pattern) - 1, result                                                       \
    }

/* How models name things. It applies only where the source says nothing else. */
static const struct convention {
    const char *pattern; /* a * at either end stands for any text */
    size_t length;
    meaning result;
} conventions[] = {
    NAMED("*config", SETTINGS),  NAMED("cfg", SETTINGS),     NAMED("num_*", NUMBER),
    NAMED("*_size", INDICES),    NAMED("*_dim", NUMBER),     NAMED("dim", NUMBER),
    NAMED("*_len", INDICES),     NAMED("*_length", INDICES), NAMED("*_lengths", INDICES),
    NAMED("*_channels", NUMBER), NAMED("*_chs", NUMBER),     NAMED("*_idx", INDICES),
    NAMED("idx", INDICES),       NAMED("*_index", INDICES),  NAMED("*_indices", INDICES),
    NAMED("*_ids", INDICES),     NAMED("*_id", INDICES),     NAMED("*eps", FRACTION),
    NAMED("*epsilon", FRACTION), NAMED("name", TEXT),        NAMED("*_name", TEXT),
    NAMED("path", TEXT),         NAMED("*_dir", TEXT),       NAMED("*shape", NUMBERS),
    NAMED("*flops", NUMBER),     NAMED("*_bytes", INDICES),  NAMED("*_count", INDICES),
    NAMED("*_steps", INDICES),
};

/* One name of one row, chained to the other rows that have that name. */
struct entry {
    const struct row *row;
    uint16_t next; /* plus 1 */
};

static pthread_once_t once = PTHREAD_ONCE_INIT;
static struct table known_names;
static LIST(uint16_t) first_entries;
static LIST(struct entry) entries;

static void index_rows(void)
{
    for (size_t i = 0; i < COUNT(rows); i++) {
        for (const char *name = rows[i].names; *name; name += strspn(name, " ")) {
            size_t length = strcspn(name, " ");
            uint32_t number = table_add(&known_names, name, length);

            if (number == first_entries.count)
                list_push(&first_entries, 0);
            list_push(&entries, (struct entry){&rows[i], first_entries.items[number]});
            first_entries.items[number] = (uint16_t)entries.count;
            name += length;
        }
    }
}

static bool fits(const char *name, size_t length, const struct convention *convention)
{
    size_t wanted = convention->length;

    if (convention->pattern[0] == '*')
        return length + 1 >= wanted && name[length - 1] == convention->pattern[wanted - 1] &&
               memcmp(name + length + 1 - wanted, convention->pattern + 1, wanted - 1) == 0;
    if (convention->pattern[wanted - 1] == '*')
        return strncmp(name, convention->pattern, wanted - 1) == 0;
    return length == wanted && memcmp(name, convention->pattern, length) == 0;
}

struct word vocabulary_word(const char *name)
{
    pthread_once(&once, index_rows);

    size_t length = strlen(name);
    uint32_t number = table_find(&known_names, name, length);
    struct word word = {number == TABLE_ABSENT ? 0 : first_entries.items[number], ANYTHING};

    for (size_t i = 0; i < COUNT(conventions) && word.guessed_from_name == ANYTHING; i++)
        if (fits(name, length, &conventions[i]))
            word.guessed_from_name = conventions[i].result;
    return word;
}

meaning vocabulary_member(meaning owner, struct word word)
{
    meaning unmatched = owner & ~FRACTION;
    meaning result = 0;

    for (uint16_t i = word.first_row; i; i = entries.items[i - 1].next) {
        const struct row *row = entries.items[i - 1].row;

        if (row->owner & owner) {
            result |= row->result;
            unmatched &= ~row->owner;
        }
    }

    /* Settings hold numbers, strings and more settings, but no tensors. */
    meaning closed = FOREIGN | SETTINGS | TEXT | NUMBER;
    if (unmatched & closed || owner & FRACTION)
        result |= FOREIGN;
    if (unmatched & IMPORTABLE)
        result |= SOME_MODULE;
    if (unmatched & ~(closed | IMPORTABLE))
        result |= word.guessed_from_name;
    return result;
}

meaning vocabulary_unbound(const char *name)
{
    if (strcmp(name, "torch") == 0)
        return TORCH;
    if (strcmp(name, "nn") == 0)
        return TORCH_NN;
    if (strcmp(name, "F") == 0)
        return TORCH_FUNCTIONAL | ANYTHING;
    return 0;
}

meaning vocabulary_type(const char *name)
{
    if (strcmp(name, "Optional") == 0 || strcmp(name, "Union") == 0 || strcmp(name, "typing") == 0)
        return 0;

    for (uint16_t i = vocabulary_word(name).first_row; i; i = entries.items[i - 1].next)
        if (entries.items[i - 1].row->owner == 0)
            return entries.items[i - 1].row->result;
    return ANYTHING;
}
