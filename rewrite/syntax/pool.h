/*
 * Memory for tree-sitter, which makes and drops millions of small blocks. Between pool_open and
 * pool_close they come from the thread's own pool, without locks, and at the end they go all at
 * once.
 */
#ifndef REWRITE_POOL_H
#define REWRITE_POOL_H

/* Must come before any other use of tree-sitter. */
void pool_install(void);

void pool_open(void);
void pool_close(void);

#endif
