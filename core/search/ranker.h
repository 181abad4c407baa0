/* The inside of a ranking that is under way. */
#ifndef CORE_RANKER_H
#define CORE_RANKER_H

#include "rank.h"
#include "record.h"

struct ranker {
    struct ranking *ranking;
    struct runner *runner;
    const struct selection *selection;
    const struct rank_options *options;
    struct job *job;

    const struct trace *baseline;
    const struct metric *metric; /* the baseline's */
    struct search_record *record;
    LIST(size_t) waiting; /* the entries that are to be measured */
};

/* rank_entries.c. The caller frees the selection that the second makes. */
int list_entries(const struct ranker *ranker);
void select_entry(const struct ranker *ranker, size_t index, struct selection *out);

#endif
