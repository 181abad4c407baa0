/* Reading and writing whole files. Errors name the file. */
#ifndef CORE_FILES_H
#define CORE_FILES_H

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

bool is_folder(const char *path);
bool is_file(const char *path);
bool folder_has(const char *folder, const char *name);

/* Differs whenever a file may have changed. */
struct stamp {
    uint64_t size;
    uint64_t modified; /* in nanoseconds */
    uint64_t changed;
    uint64_t inode;
};

/* All zero if there is no such file. */
struct stamp stamp_of(const char *path);

static inline bool same_stamp(struct stamp a, struct stamp b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

/* Appends the file. One of more than `limit` bytes is refused. */
int read_file(struct buffer *out, const char *path, size_t limit);

/* Carries on after short writes and signals. On failure, errno says why. */
int write_all(int descriptor, const void *bytes, size_t length);

/*
 * Writes the contents, synced, to the new file `name`, with the mode and owner of `path` if that
 * exists. Renaming it then replaces `path` atomically.
 */
int write_stand_in(const char *name, const char *path, const struct buffer *contents);

/* For a file that no other program may pick too. */
unsigned long long random_name(void);

/* Replaces a file atomically. Devices and pipes are simply written to. */
int write_file(const char *path, const struct buffer *contents);

/* Whether write_file would be allowed to. */
int check_writable(const char *path);

/* These are for a file of our own, and make its folders first. */
int store_file(const char *path, const struct buffer *contents);
int append_to_file(const char *path, const struct buffer *contents);

/* Those that are missing: for the user alone, or with a mode that the umask then limits. */
int make_folders(const char *path);
int make_parent_folders(const char *path);
int make_folders_with(const char *path, mode_t mode);

void remove_tree(const char *path);

/* The names in a folder, sorted, without . and .. */
int list_folder(text_list *out, const char *path);

/* scratch.c: a new folder in the cache, for the caller to remove. Dead programs' are cleared. */
int make_scratch_folder(char **out);

/* Makes the finished scratch folder appear as `path`, unless someone else got there first. */
int publish_folder(const char *scratch, const char *path);

/*
 * scratch.c: a folder of the user's appears whole or not at all. It is filled under a hidden name
 * beside `path`, which is absolute, and replaces nothing but an empty folder. The hidden folder may
 * hold what a program left that was killed.
 */
int check_new_folder(const char *path);
int begin_new_folder(char **hidden, const char *path);
int finish_new_folder(const char *hidden, const char *path);

#endif
