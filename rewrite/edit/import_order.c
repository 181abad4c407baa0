#include "import_order.h"

#include "base/text.h"
#include "header.h"
#include "rewrite/analysis/expressions.h"

#include <strings.h>

static const char standard_modules[] =
    "_thread abc aifc annotationlib argparse array ast asynchat asyncio asyncore atexit audioop "
    "base64 bdb binascii bisect builtins bz2 cProfile calendar cgi cgitb chunk cmath cmd code "
    "codecs codeop collections colorsys compileall compression concurrent configparser contextlib "
    "contextvars copy copyreg crypt csv ctypes curses dataclasses datetime dbm decimal difflib "
    "dis distutils doctest email encodings enum errno faulthandler fcntl filecmp fileinput "
    "fnmatch fractions ftplib functools gc getopt getpass gettext glob graphlib grp gzip hashlib "
    "heapq hmac html http imaplib imghdr imp importlib inspect io ipaddress itertools json "
    "keyword linecache locale logging lzma mailbox mailcap marshal math mimetypes mmap "
    "modulefinder msvcrt multiprocessing netrc nis nntplib nt ntpath numbers operator optparse os "
    "ossaudiodev pathlib pdb pickle pickletools pipes pkgutil platform plistlib poplib posix "
    "posixpath pprint profile pstats pty pwd py_compile pyclbr pydoc pyexpat queue quopri random "
    "re readline reprlib resource rlcompleter runpy sched secrets select selectors shelve shlex "
    "shutil signal site smtpd smtplib sndhdr socket socketserver spwd sqlite3 ssl stat statistics "
    "string stringprep struct subprocess sunau symtable sys sysconfig syslog tabnanny tarfile "
    "telnetlib tempfile termios textwrap threading time timeit tkinter token tokenize tomllib "
    "trace traceback tracemalloc tty turtle types typing unicodedata unittest urllib uu uuid venv "
    "warnings wave weakref webbrowser winreg winsound wsgiref xdrlib xml xmlrpc zipapp zipfile "
    "zipimport zlib zoneinfo";

enum section {
    SECTION_STANDARD,
    SECTION_THIRD_PARTY,
    SECTION_OWN,
};

static bool is_import(const struct tree *tree, node_id statement)
{
    return type_of(tree, statement) == NODE_IMPORT || type_of(tree, statement) == NODE_IMPORT_FROM;
}

static bool is_definition(const struct tree *tree, node_id statement)
{
    enum node_type type = type_of(tree, statement);

    return type == NODE_FUNCTION || type == NODE_CLASS || type == NODE_DECORATED;
}

static bool precedes_sites(const struct module *module, node_id statement)
{
    return statement && (!module->shapes.count ||
                         node_at(&module->tree, statement)->after <= module->shapes.items->node);
}

static bool ends_its_line(const struct tree *tree, node_id statement)
{
    uint32_t end = node_at(tree, statement)->end;
    uint32_t stop = line_stop_at(tree, end);

    return stop < tree->length && skip_blanks(tree, end) > stop && tree->source[stop - 1] != '\\';
}

uint32_t offset_after_statement(const struct tree *tree, node_id statement)
{
    node_id next = next_sibling(tree, statement);

    return ends_its_line(tree, statement) || !next
               ? next_line_at(tree, node_at(tree, statement)->end)
               : node_at(tree, next)->start;
}

/* The first word of the module's name, which is empty in a relative import. */
static char *package_of(const struct tree *tree, node_id import)
{
    const char *start = tree->source + node_at(tree, first_child(tree, import))->start;
    size_t length = 0;

    while (is_word_byte(start[length]))
        length++;
    return copy_bytes(start, length);
}

static enum section section_of(const char *package, const struct code_layout *layout)
{
    if (is_among(package, standard_modules))
        return SECTION_STANDARD;
    return !*package || (layout->own_modules && text_list_has(layout->own_modules, package))
               ? SECTION_OWN
               : SECTION_THIRD_PARTY;
}

/* Whether an import ends on the line before. */
static bool follows_import(const struct tree *tree, node_id statement)
{
    each_child (other, tree, ROOT)
        if (next_sibling(tree, other) == statement)
            return is_import(tree, other) &&
                   next_line_at(tree, node_at(tree, other)->end) == node_at(tree, statement)->start;
    return false;
}

/* The file's opening imports, as they stand towards a new one. Each may be 0. */
struct neighbours {
    node_id before; /* third-party ones */
    node_id after;
    node_id last_standard;
    node_id first_own;
};

static struct neighbours find_neighbours(const struct module *module,
                                         const struct code_layout *layout, const char *name)
{
    const struct tree *tree = &module->tree;
    struct neighbours found = {0};

    for (node_id id = first_statement(tree);
         is_import(tree, id) && precedes_sites(module, id) && ends_its_line(tree, id) &&
         begins_line(tree, node_at(tree, id)->start) && !found.after;
         id = next_sibling(tree, id)) {
        char *package = package_of(tree, id);
        enum section section = section_of(package, layout);
        bool is_later = strcasecmp(package, name) >= 0 ||
                        (type_of(tree, id) == NODE_IMPORT_FROM && !layout->mixes_imports);

        if (section == SECTION_THIRD_PARTY)
            *(is_later ? &found.after : &found.before) = id;
        else if (section == SECTION_STANDARD)
            found.last_standard = id;
        else if (!found.first_own)
            found.first_own = id;
        free(package);
    }
    return found;
}

struct import_place place_import(const struct module *module, const struct code_layout *layout,
                                 const char *name)
{
    const struct tree *tree = &module->tree;
    struct neighbours found = find_neighbours(module, layout, name);

    if (found.before)
        return (struct import_place){offset_after_statement(tree, found.before), 0};
    if (found.after)
        return (struct import_place){node_at(tree, found.after)->start, 0};
    if (found.first_own)
        return (struct import_place){node_at(tree, found.first_own)->start,
                                     !follows_import(tree, found.first_own)};

    if (found.last_standard) {
        uint32_t at = offset_after_statement(tree, found.last_standard);
        bool has_gap = is_empty_line(tree, at);

        return (struct import_place){has_gap ? next_line_at(tree, at) : at, has_gap};
    }

    node_id first = first_statement(tree);
    uint32_t at = first ? node_at(tree, first)->start : tree->length;
    return (struct import_place){at, begins_line(tree, at) ? 1 + is_definition(tree, first) : 0};
}

int blank_lines_of_import(const struct tree *tree, node_id import, node_id next, uint32_t offset)
{
    if (follows_import(tree, import) || !begins_line(tree, node_at(tree, import)->start) ||
        !is_empty_line(tree, offset))
        return 0;

    bool is_only = import == first_statement(tree) && is_definition(tree, next);
    return 1 + (is_only && is_empty_line(tree, next_line_at(tree, offset)));
}

/* Linters let these stand among imports. */
static bool may_precede_imports(const struct tree *tree, node_id statement)
{
    static const char *const beginnings[] = {"os.", "sys.", "__"};

    each_row (beginning, beginnings)
        if (starts_with(tree->source + node_at(tree, statement)->start, *beginning))
            return true;
    for (node_id id = statement; is_within(tree, id, statement); id++)
        if (is_import(tree, id))
            return !is_definition(tree, statement);
    return false;
}

node_id last_import(const struct module *module, node_id first)
{
    const struct tree *tree = &module->tree;
    node_id last = 0;

    for (node_id id = first; precedes_sites(module, id) && may_precede_imports(tree, id);
         id = next_sibling(tree, id))
        last = is_import(tree, id) ? id : last;
    return last;
}
