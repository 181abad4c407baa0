#include "python.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/system/process.h"

static bool has_torch(const char *python, struct job *job)
{
    const char *arguments[] = {python, "-c",
                               "import sys; sys.path = [p for p in sys.path if p]; "
                               "import importlib.util as u; sys.exit(not u.find_spec('torch'))",
                               NULL};
    struct buffer log = {0};
    int code = process_run(&log, (struct command){.arguments = arguments}, NULL, job);

    buffer_free(&log);
    return code == 0;
}

char *python_choose(const char *wanted, struct job *job)
{
    if (!wanted)
        wanted = getenv("FP8SWAP_PYTHON");
    if (wanted && *wanted)
        return path_join(wanted, is_folder(wanted) ? "bin/python" : "");

    /* The link itself must be run: Python finds its environment from that path. */
    char *python = program_path("../.venv");
    replace_text(&python, path_join(python, "bin/python"));

    if (!is_file(python) || has_torch("python3", job))
        replace_text(&python, format_text("python3"));
    return python;
}

char *demo_evaluator(void)
{
    char *path = python_package_root();

    replace_text(&path, path_join(path, "fp8swap/worker/demo/evaluator.py"));
    return path;
}
