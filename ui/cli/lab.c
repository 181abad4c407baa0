#include "commands.h"
enum exit_code lab_command(const struct options *options)
{
    (void)options;
    return EXIT_USAGE;
}
