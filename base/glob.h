/*
 * Globs for module paths. Patches match them in Python, in _runtime/globs.py, and the tests put one
 * table of cases through both.
 *
 *   *       any characters, dots too
 *   ?       one character
 *   [a0-9]  one of a set. [!...] and [^...] take any other. A ] that comes first is a member.
 *
 * Nothing escapes, and a [ that is never closed stands for itself. Only ASCII letters have a case.
 */
#ifndef BASE_GLOB_H
#define BASE_GLOB_H

#include <stdbool.h>

bool glob_matches(const char *glob, const char *text, bool ignores_case);

#endif
