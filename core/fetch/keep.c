#include "keep.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/system/process.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static char *path_in(enum place place, const char *part)
{
    char *path = user_path(place, "");

    replace_text(&path, path_absolute(path));
    replace_text(&path, path_join(path, part));
    return path;
}

/* "clones/NAME/..." for a path under that place's clones or downloads; else NULL. */
static char *fetched_part(const char *path, enum place place)
{
    char *top = path_in(place, "");
    const char *rest = path_within(path, top);
    bool is_fetched = rest && (starts_with(rest, "clones/") || starts_with(rest, "downloads/"));

    free(top);
    return is_fetched ? copy_text(rest) : NULL;
}

char *kept_path(const char *home)
{
    char *path = path_parent(home);

    replace_text(&path, path_join(path_name(path), path_name(home)));
    replace_text(&path, path_in(PLACE_STATE, path));
    return path;
}

char *path_before_keeping(const char *path)
{
    char *part = fetched_part(path, PLACE_STATE);
    char *before = part ? path_in(PLACE_CACHE, part) : format_text("%s", path);

    free(part);
    return before;
}

bool is_kept(const char *path)
{
    char *resolved = path_absolute(path);
    char *part = fetched_part(resolved, PLACE_STATE);
    bool is_found = part != NULL;

    free(part);
    free(resolved);
    return is_found;
}

/* Between file systems the copy appears whole, and only then does the original go. */
static int move_by_copying(const char *home, const char *kept)
{
    char *partial = format_text("%s.partial", kept);
    const char *arguments[] = {"cp", "-a", home, partial, NULL};
    struct buffer log = {0};

    remove_tree(partial);
    int code = process_run(&log, (struct command){.arguments = arguments}, NULL, NULL);
    int status = code == 0 ? publish_folder(partial, kept)
                 : code > 0
                     ? fail("%.*s.", (int)strcspn(buffer_text(&log), "\n"), buffer_text(&log))
                     : -1;

    remove_tree(status == 0 ? home : partial);
    buffer_free(&log);
    free(partial);
    return status;
}

static int move(const char *home)
{
    char *kept = kept_path(home);
    int status = is_folder(kept) ? fail("%s exists already.", kept) : make_parent_folders(kept);

    if (status == 0 && rename(home, kept) < 0)
        status = errno == EXDEV ? move_by_copying(home, kept)
                                : fail("Cannot move it to %s: %s.", kept, strerror(errno));
    if (status == 0 && symlink(kept, home) < 0)
        status = fail("Cannot link to %s: %s.", kept, strerror(errno));

    free(kept);
    return status;
}

int keep_fetched(const char *path)
{
    char *resolved = path_absolute(path);
    char *part = is_kept(resolved) ? NULL : fetched_part(resolved, PLACE_CACHE);
    int status = 0;

    if (part) {
        *strchrnul(strchr(part, '/') + 1, '/') = '\0';
        replace_text(&part, path_in(PLACE_CACHE, part));
        if (move(part) < 0)
            status = fail("Your work would not be safe in the cache, where %s is. %s Set "
                          "XDG_STATE_HOME to a folder with room, or save the patch as a file.",
                          part, last_error());
    }
    free(part);
    free(resolved);
    return status;
}
