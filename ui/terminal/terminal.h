/* Takes over the terminal, and gives it back as it was, whatever happens. */
#ifndef UI_TERMINAL_H
#define UI_TERMINAL_H

#include "base/buffer.h"

int terminal_open(void);
void terminal_close(void);

void terminal_set_mouse(bool on);

/* Readable after a signal. terminal_take_signals then sees to it. */
int terminal_signal_descriptor(void);

/* Resizes, or suspends and resumes, as was asked. */
void terminal_take_signals(void);

/* Whether SIGHUP has come; and whether another signal that ends a program has. */
bool terminal_has_hung_up(void);
bool terminal_is_told_to_end(void);

/* After a hang-up: closes the terminal's files, so that whatever held them can end. */
void terminal_let_go(void);

/* Ctrl-Z. Returns when the program is resumed. */
void terminal_suspend(void);

/* Lends the terminal to a shell command, with its $1 and $2, until it ends. Returns its exit code.
 */
int terminal_lend(const char *script, const char *first, const char *second);

/* Draws everything anew at the next refresh. */
void terminal_forget_screen(void);

/* Sends bytes that draw nothing, such as a request to the clipboard. */
void terminal_send(const char *sequence);

bool terminal_has_unicode(void);

/* For `doctor`. Returns whether all is well. */
bool terminal_describe(struct buffer *out);

#endif
