#include "path.h"

#include "error.h"

#include <string.h>

extern const struct cpu_path portable_path;
extern const struct cpu_path avx2_path;
extern const struct cpu_path avx512_path;

static _Atomic(const struct cpu_path *) chosen;

/* Fills `paths` with those that this processor can run, the best last, and gives their count. */
static int list_paths(const struct cpu_path *paths[3])
{
    int count = 0;

    paths[count++] = &portable_path;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        paths[count++] = &avx2_path;
    if (__builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq"))
        paths[count++] = &avx512_path;
#endif
    return count;
}

const struct cpu_path *cpu_path(void)
{
    const struct cpu_path *paths[3];
    const struct cpu_path *path = chosen;

    return path ? path : paths[list_paths(paths) - 1];
}

const char *fp8emu_cpu_path(void)
{
    return cpu_path()->name;
}

int fp8emu_set_cpu_path(const char *name)
{
    const struct cpu_path *paths[3];
    int count = list_paths(paths);

    for (int i = 0; i < count; i++) {
        if (strcmp(paths[i]->name, name) == 0) {
            chosen = paths[i];
            return 0;
        }
    }
    return emu_fail("This processor cannot run '%.32s' kernels. Its best are '%s'.", name,
                    paths[count - 1]->name);
}
