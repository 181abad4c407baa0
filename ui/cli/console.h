/* Output for the headless commands. Control characters in users' text are shown, never sent. */
#ifndef UI_CONSOLE_H
#define UI_CONSOLE_H

#include "core/system/json.h"
#include "ui/options/options.h"

/* To standard output. Line ends and tabs pass. */
PRINTF_LIKE(1) void print(const char *format, ...);

/* Like print, for text that must stay on its line. */
void print_field(const char *text);

/* One line of JSON. Releases the value. */
void print_json(json_t *value);

/* Exactly these bytes, unless a terminal would get them. */
void print_bytes(const struct buffer *bytes);

int flush_output(void);

/* A line on standard error. */
PRINTF_LIKE(1) void remark(const char *format, ...);

/* Remarks on each, up to a limit, and frees them. */
void remark_all(text_list *messages);

/* Reports the last error. */
enum exit_code failure(void);

/* Asks on the terminal. False where there is none. */
bool confirm(const char *question);

/* Runs a job to its end, with progress on a terminal. Ctrl-C cancels it. */
int wait_for(job_work *work, void *argument);

#endif
