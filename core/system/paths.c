#include "paths.h"

#include "files.h"

#include <ctype.h>
#include <inttypes.h>
#include <pwd.h>
#include <unistd.h>

static const char *home(void)
{
    const char *folder = getenv("HOME");
    const struct passwd *user = folder && *folder ? NULL : getpwuid(getuid());

    if (user)
        return user->pw_dir;
    return folder ? folder : "/";
}

char *path_join(const char *folder, const char *name)
{
    bool needs_slash = *folder && *name && !ends_with(folder, "/");

    return format_text("%s%s%s", folder, needs_slash ? "/" : "", name);
}

char *path_parent(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? copy_bytes(path, MAX((size_t)(slash - path), 1)) : copy_bytes(".", 1);
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

const char *path_within(const char *path, const char *folder)
{
    const char *rest = path + (starts_with(path, folder) ? strlen(folder) : 0);

    if (rest == path || (*rest && *rest != '/' && rest[-1] != '/'))
        return NULL;
    return rest + (*rest == '/');
}

char *path_absolute(const char *path)
{
    bool is_home = path[0] == '~' && (!path[1] || path[1] == '/');
    char *expanded = format_text("%s%s", is_home ? home() : "", path + is_home);
    char *resolved = realpath(expanded, NULL);

    if (!resolved) {
        char *current = expanded[0] == '/' ? NULL : getcwd(NULL, 0);

        resolved = path_join(current ? current : "", expanded);
        free(current);
    }
    free(expanded);
    return resolved;
}

char *path_for_display(const char *path)
{
    char *current = getcwd(NULL, 0);
    const char *here = current && !same_text(current, "/") ? path_within(path, current) : NULL;
    const char *at_home = same_text(home(), "/") ? NULL : path_within(path, home());

    free(current);
    if (here && *here)
        return format_text("%s", here);
    return at_home ? path_join("~", at_home) : format_text("%s", path);
}

char *user_path(enum place place, const char *name)
{
    static const struct {
        const char *variable;
        const char *usual;
    } places[] = {
        [PLACE_CONFIG] = {"XDG_CONFIG_HOME", ".config"},
        [PLACE_STATE] = {"XDG_STATE_HOME", ".local/state"},
        [PLACE_CACHE] = {"XDG_CACHE_HOME", ".cache"},
    };
    const char *base = getenv(places[place].variable);

    if (base && base[0] == '/')
        return format_text("%s/fp8swap/%s", base, name);
    return format_text("%s/%s/fp8swap/%s", home(), places[place].usual, name);
}

char *user_path_for(enum place place, const char *folder, const char *label, const char *key,
                    const char *suffix)
{
    char *name = format_text("%s/%.40s-%016" PRIx64 "%s", folder, label,
                             hash_bytes(key, strlen(key)), suffix);

    for (char *at = name + strlen(folder) + 1; *at; at++)
        if (!isascii(*at) || (!isalnum((unsigned char)*at) && !strchr("._-", *at)))
            *at = '_';

    replace_text(&name, user_path(place, name));
    return name;
}

char *program_path(const char *name)
{
    char *path = path_absolute("/proc/self/exe");

    replace_text(&path, path_parent(path));
    replace_text(&path, path_join(path, name));
    replace_text(&path, path_absolute(path));
    return path;
}

char *python_package_root(void)
{
    /* An installed program lies inside the package. */
    char *marker = program_path("__init__.py");
    char *root = program_path(is_file(marker) ? ".." : "../gpu/python");

    if (!is_folder(root))
        replace_text(&root, format_text("%s/gpu/python", SOURCE_FOLDER));
    free(marker);
    return root;
}
