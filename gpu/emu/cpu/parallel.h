/* Spreads a range of work over CPU threads. */
#ifndef FP8EMU_PARALLEL_H
#define FP8EMU_PARALLEL_H

/* Does the items from `first` up to `end`. */
typedef void parallel_task(void *context, long long first, long long end);

/* `work` is the whole job's size, in values cast or the like, and sets the count of threads. */
void parallel_run(parallel_task *task, void *context, long long items, long long work);

#endif
