/*
 * What an expression may be, as a set of possibilities. One analysis thus follows both aliases
 * (`layer = nn.Linear`) and plain values (`n = x.size(0)`). The empty set is "nothing seen yet".
 */
#ifndef REWRITE_MEANING_H
#define REWRITE_MEANING_H

#include "base/memory.h"

typedef uint64_t meaning;

#define BIT(place) ((meaning)1 << (place))

/* Values. */
#define ANYTHING BIT(0) /* a floating tensor included */
#define NUMBER BIT(1)
#define FRACTION BIT(2) /* a number that turns an integer tensor into a floating one */
#define TEXT BIT(3)
#define COLLECTION BIT(4)
#define NUMBERS BIT(5) /* a collection of numbers, such as a shape */
#define INDICES BIT(6) /* integers or booleans, perhaps in a tensor */
#define FOREIGN BIT(7) /* of a library, such as NumPy, that gives no tensors */
#define SETTINGS BIT(8)
#define INDEX_DTYPE BIT(9)

/* Namespaces. */
#define BUILTINS BIT(10)
#define SOME_MODULE BIT(11)
#define IMPORTABLE BIT(12) /* the owner of top-level modules */
#define TORCH BIT(13)
#define TORCH_NN BIT(14)
#define TORCH_FUNCTIONAL BIT(15)
#define TORCH_TENSOR BIT(16)
#define TORCH_JIT BIT(17)
#define FUNCTOOLS BIT(18)
#define KERNEL_LIBRARY BIT(19)
#define FP8SWAP BIT(20)

/* Functions, by what they return. */
#define GIVES_NUMBER BIT(21)
#define GIVES_TEXT BIT(22)
#define GIVES_COLLECTION BIT(23)
#define GIVES_NUMBERS BIT(24)
#define GIVES_INDICES BIT(25)
#define GIVES_SIZE BIT(26)     /* a number with an argument, else a shape */
#define GIVES_ARGUMENT BIT(27) /* min, max, abs, sum */
#define GIVES_STEPS BIT(28)    /* arange: indices, unless its arguments say otherwise */
#define TAKES_SIZES BIT(29)
#define ENUMERATE BIT(30)
#define PARTIAL BIT(31)
#define COMPILER BIT(32)

/* Callees that make a site. */
#define MATMUL BIT(33)
#define BMM BIT(34)
#define OTHER_PRODUCT BIT(35)
#define ADD BIT(36)
#define ADD_IN_PLACE BIT(37)
#define CONVOLUTION BIT(38)
#define LAYER BIT(39)
#define ATTENTION BIT(40)

/* Known only by its name after a dot, so it might be a mere attribute. */
#define METHOD BIT(41)

/* Classes. */
#define MODULE_CLASS BIT(42)
#define CONTAINER_CLASS BIT(43)
#define AUTOGRAD_CLASS BIT(44)

/* Callees that make a site, but did not in 0.1. */
#define NEWER_PRODUCT BIT(45)
#define NEWER_CONVOLUTION BIT(46)
#define NEWER_LAYER BIT(47)
#define ATTENTION_LAYER BIT(48)

#define TORCH_OPS BIT(49) /* torch.ops and torch.ops.aten */
#define AUTOCAST BIT(50)

#define LIBRARIES (TORCH | TORCH_NN | TORCH_FUNCTIONAL | TORCH_TENSOR | TORCH_OPS)
#define LAYERS (LAYER | NEWER_LAYER | ATTENTION_LAYER)
#define PRODUCTS (MATMUL | BMM | OTHER_PRODUCT)
#define OLDER_CALLEES (PRODUCTS | ADD | ADD_IN_PLACE | CONVOLUTION | LAYER | ATTENTION)
#define NEWER_CALLEES (NEWER_PRODUCT | NEWER_CONVOLUTION | NEWER_LAYER | ATTENTION_LAYER)
#define SITE_CALLEES (OLDER_CALLEES | NEWER_CALLEES)
#define SEQUENCES (TEXT | COLLECTION | NUMBERS)

/* True when the source shows that a value is no floating tensor. */
static inline bool is_plain(meaning value)
{
    return value && !(value & (ANYTHING | METHOD));
}

/* What the vocabulary says of one name. */
struct word {
    uint16_t first_row; /* plus 1; 0 if it has none */
    meaning
        guessed_from_name; /* what something unknown of this name is by convention, or ANYTHING */
};

struct word vocabulary_word(const char *name);

/* What `owner.name` may be. */
meaning vocabulary_member(meaning owner, struct word word);

/* What a name that is imported from an unknown place, or never bound, may be. */
meaning vocabulary_unbound(const char *name);

/* What a name inside an annotation says of the value: 0 for words like Optional. */
meaning vocabulary_type(const char *name);

#endif
