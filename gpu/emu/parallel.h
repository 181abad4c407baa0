/* Spreads a range of work over CPU threads. */
#ifndef FP8EMU_PARALLEL_H
#define FP8EMU_PARALLEL_H

/* Does the items from `first` up to `end`, and returns their greatest magnitude if it measures. */
typedef float parallel_task(const void *context, long long first, long long end);

/* Returns the greatest result. `elements` is the size of the whole job, and sets the thread count.
 */
float parallel_run(parallel_task *task, const void *context, long long items, long long elements);

#endif
