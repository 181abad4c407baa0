/* fp8swap lab */
#include "commands.h"
#include "console.h"

#include "core/lab/lab.h"
#include "ui/text/page.h"

enum {
    PAGE_WIDTH = 79,
    PANEL_HEIGHT = 22,
};

struct work {
    const struct experiment *experiment;
    json_t *values;
    struct findings findings;
};

static int run(void *argument, struct job *job)
{
    struct work *work = argument;

    return work->experiment->run(&work->findings, work->values, job);
}

static void list_experiments(void)
{
    print("fp8swap lab NAME [--PARAMETER VALUE]... [--json]\n");

    for (int i = 0; i < EXPERIMENT_COUNT; i++) {
        print("\n%s: %s\n", experiments[i]->name, experiments[i]->summary);
        for (const struct parameter *parameter = experiments[i]->parameters; parameter->name;
             parameter++)
            print(*parameter->initial ? "  --%-14s %s (%s)\n" : "  --%-14s %s%s\n", parameter->name,
                  parameter->help, parameter->initial);
    }
}

static void print_findings(const struct work *work)
{
    struct page page;

    page_lay_out(&page, &work->findings, PAGE_WIDTH, PANEL_HEIGHT);
    page_grow(&page, 1);
    page_add_paragraph(&page, work->experiment->notice);

    for (int row = 0; row < page.height; row++) {
        int length = page.width;

        while (length > 0 && page.cells[row * page.width + length - 1] == ' ')
            length--;
        print("%.*s\n", length, page.cells + row * page.width);
    }
    page_free(&page);
}

/* Plain arguments after the experiment's name are its first parameters. */
static json_t *read_values(const struct experiment *experiment, const struct options *options)
{
    const text_list *arguments = &options->request.targets;
    json_t *given = options->parameters ? json_copy(options->parameters) : json_object();
    const struct parameter *parameter = experiment->parameters;

    if (options->recipe)
        json_object_set_new(given, "recipe", json_string(options->recipe));
    for (size_t i = 1; i < arguments->count; i++, parameter += parameter->name != NULL)
        json_object_set_new(given, parameter->name ? parameter->name : arguments->items[i],
                            json_text(arguments->items[i]));

    json_t *values = experiment_values(experiment, given);
    json_decref(given);
    return values;
}

enum exit_code lab_command(const struct options *options)
{
    struct work work = {.findings.json = json_object()};
    enum exit_code code = EXIT_DONE;

    if (!options->request.targets.count) {
        list_experiments();
    } else if (!(work.experiment = find_experiment(options->request.targets.items[0])) ||
               !(work.values = read_values(work.experiment, options)) || wait_for(run, &work) < 0) {
        /* Only Ctrl-C or a wrong parameter stops an experiment. */
        code = last_error_kind() == ERROR_CANCELLED ? EXIT_FAILED : EXIT_USAGE;
        failure();
    } else if (options->json) {
        print_json(json_incref(work.findings.json));
    } else {
        print_findings(&work);
    }

    findings_free(&work.findings);
    json_decref(work.values);
    return code;
}
