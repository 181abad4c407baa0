/* Maps the bytes of a Python file to its sites, and a choice of sites to new bytes. No I/O. */
#ifndef REWRITE_REWRITE_H
#define REWRITE_REWRITE_H

#include "sites/choice.h"

/* An analysed file. It never changes, so threads may share it. */
struct module;

/* The source is borrowed, and must outlive the module. Fails past the limits in sites/site.h. */
int module_analyse(struct module **out, const struct buffer *source);
void module_free(struct module *module);

const struct scan *module_scan(const struct module *module);

/* The same as analysing, for a caller that wants only the sites. */
int scan_source(struct scan *out, const struct buffer *source);

/* Appends the rewritten file. It is analysed again first, and refused unless it reads as meant. */
int module_rewrite(struct buffer *out, const struct module *module, const struct choice *choice);

/* Whether a choice may name this line in `applies_at`. */
bool module_can_apply_at(const struct module *module, struct build_line line);

/* Appends what the bytes from `start` to `end` would become, without added lines or checks. */
void module_preview(struct buffer *out, const struct module *module, const struct choice *choice,
                    uint32_t start, uint32_t end);

enum definition {
    DEFINITION_MISSING, /* or it is only the name of an imported module */
    DEFINITION_NEEDS_ARGUMENTS,
    DEFINITION_CALLABLE, /* also whenever the source leaves a doubt */
};

/* Whether the file's top level has a function of this name that takes no arguments. */
enum definition module_definition(const struct module *module, const char *name);

/* Every dotted name that the file may import as a module. Relative ones keep their dots. */
void module_imports(text_list *out, const struct module *module);

#endif
