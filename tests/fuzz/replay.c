/* Gives each named file to a fuzz target once, under any compiler. */
#include "targets.h"

#include "core/system/files.h"

#include <stdio.h>

int main(int count, char **paths)
{
    for (int i = 1; i < count; i++) {
        struct buffer input = {0};

        if (read_file(&input, paths[i], 1 << 20) < 0) {
            fprintf(stderr, "%s\n", last_error());
            return 1;
        }
        LLVMFuzzerTestOneInput((const uint8_t *)buffer_text(&input), input.length);
        buffer_free(&input);
    }
    return 0;
}
