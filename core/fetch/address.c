#include "address.h"

#include "core/system/files.h"
#include "core/system/paths.h"

#include <ctype.h>
#include <strings.h>

static const char *const archive_suffixes[] = {".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst",
                                               ".tgz",    ".tar",     ".zip",    ".whl"};

static size_t archive_suffix_length(const char *path)
{
    for (size_t i = 0; i < COUNT(archive_suffixes); i++) {
        size_t length = strlen(archive_suffixes[i]);

        if (strlen(path) > length &&
            strcasecmp(path + strlen(path) - length, archive_suffixes[i]) == 0)
            return length;
    }
    return 0;
}

static char *decode(const char *text, size_t length)
{
    struct buffer decoded = {0};

    for (size_t i = 0; i < length; i++) {
        bool is_escape = text[i] == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
                         isxdigit((unsigned char)text[i + 2]);
        char byte = text[i];

        if (is_escape) {
            byte = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        buffer_add_byte(&decoded, byte);
    }
    return buffer_take(&decoded);
}

/* Moves user:password@ out of the URL. An SSH user's name is no secret, and stays. */
static void take_credentials(struct address *address, char *url)
{
    char *host = strstr(url, "://") + strlen("://");
    char *at = memrchr(host, '@', strcspn(host, "/"));
    if (!at)
        return;

    char *colon = memchr(host, ':', (size_t)(at - host));
    address->password = colon ? decode(colon + 1, (size_t)(at - colon - 1)) : copy_text("");

    if (!starts_with(url, "ssh")) {
        address->user = decode(host, (size_t)((colon ? colon : at) - host));
        memmove(host, at + 1, strlen(at + 1) + 1);
    } else if (colon) {
        memmove(colon, at, strlen(at) + 1);
    }
}

/* git@github.com:owner/name.git */
static bool is_scp_style(const char *target)
{
    size_t host = strcspn(target, ":/");

    return host > 0 && target[host] == ':' && target[host + 1] && target[0] != '-';
}

/* The page that shows a file on GitHub is not the file. */
static void prefer_raw_file(char **url)
{
    const char *blob = starts_with(*url, "https://github.com/") ? strstr(*url, "/blob/") : NULL;

    if (blob)
        replace_text(url,
                     format_text("%.*s/raw/%s", (int)(blob - *url), *url, blob + strlen("/blob/")));
}

static void parse_remote(struct address *address, const char *target)
{
    char *url = copy_text(target + (starts_with(target, "git+") ? strlen("git+") : 0));

    if (strstr(url, "://"))
        take_credentials(address, url);

    char *hash = strchr(url, '#');
    if (hash) {
        *hash = '\0';
        address->ref = hash[1] ? copy_text(hash + 1) : NULL;
    }

    prefer_raw_file(&url);
    address->secret_url = url;
    address->url = copy_bytes(url, strcspn(url, "?"));
    address->is_remote = !starts_with(url, "file://");
    address->type = ADDRESS_GIT;

    bool is_web = starts_with(url, "http://") || starts_with(url, "https://");
    if (is_web && ends_with(address->url, ".py"))
        address->type = ADDRESS_SOURCE;
    else if ((is_web || !address->is_remote) && archive_suffix_length(address->url))
        address->type = ADDRESS_ARCHIVE;

    if (address->type != ADDRESS_GIT)
        replace_text(&address->ref, NULL);
    if (address->type == ADDRESS_ARCHIVE && !address->is_remote)
        replace_text(&address->url,
                     decode(url + strlen("file://"), strlen(url) - strlen("file://")));
}

static void parse_local(struct address *address, const char *target)
{
    address->url = path_absolute(target);

    if (is_file(address->url) && archive_suffix_length(address->url))
        address->type = ADDRESS_ARCHIVE;
    else if (folder_has(address->url, "HEAD") && folder_has(address->url, "objects"))
        address->type = ADDRESS_GIT;
}

static char *name_of(const char *url)
{
    char *name = copy_text(url);

    while (ends_with(name, "/"))
        name[strlen(name) - 1] = '\0';
    if (ends_with(name, "/.git"))
        name[strlen(name) - strlen("/.git")] = '\0';

    const char *last = path_name(name);
    last = last == name && strchr(last, ':') ? strrchr(last, ':') + 1 : last;

    size_t suffix = ends_with(last, ".git") ? strlen(".git") : archive_suffix_length(last);
    replace_text(&name, copy_bytes(last, strlen(last) - suffix));
    return name;
}

void address_parse(struct address *out, const char *target)
{
    bool exists = is_file(target) || is_folder(target);

    *out = (struct address){0};
    if (!exists && (strstr(target, "://") || is_scp_style(target)))
        parse_remote(out, target);
    else
        parse_local(out, target);
    out->name = name_of(out->url);
}

void address_free(struct address *address)
{
    free(address->url);
    free(address->secret_url);
    free(address->user);
    free(address->password);
    free(address->ref);
    free(address->name);
}

char *address_for_display(const char *target)
{
    struct address address;

    address_parse(&address, target);
    char *text =
        format_text("%s%s%s", address.url, address.ref ? "#" : "", address.ref ? address.ref : "");
    address_free(&address);
    return text;
}

static void hide(const char *secret)
{
    struct buffer hidden = {0};
    const char *rest = last_error();

    if (!secret || strlen(secret) < 4)
        return;

    for (const char *found; (found = strstr(rest, secret)); rest = found + strlen(secret))
        buffer_format(&hidden, "%.*s***", (int)(found - rest), rest);

    set_error("%s%s", buffer_text(&hidden), rest);
    buffer_free(&hidden);
}

void address_scrub_error(const struct address *address)
{
    hide(address->password);
    hide(address->user);
    hide(address->secret_url ? strchr(address->secret_url, '?') : NULL);
}
