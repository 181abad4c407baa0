#include "terminal.h"

#include "base/text.h"
#include "core/system/files.h"
#include "keys.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <langinfo.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define FALLBACK_TERMINAL "xterm-256color"
#define PASTE_ON "\033[?2004h"
#define PASTE_OFF "\033[?2004l"
#define DRAGS_ON "\033[?1002h"
#define DRAGS_OFF "\033[?1002l"
#define MOUSE_OFF "\033[?1002l\033[?1000l\033[?1006l"

enum {
    ESCAPE_MS = 25,
    MOUSE_BUTTONS = 5,
};

static bool has_mouse_on;

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
static const int polite_signals[] = {SIGWINCH, SIGTSTP, SIGCONT, SIGHUP, SIGTERM, SIGINT, SIGQUIT};

/* There is one terminal, and signal handlers must reach it. */
static SCREEN *screen;
static struct termios users_modes;
static struct buffer reset_sequence;
static struct sigaction earlier_handlers[NSIG];
static volatile sig_atomic_t pending[NSIG];
static int wake_up = -1;

static void note_signal(int signal)
{
    int error = errno;

    pending[signal] = true;
    eventfd_write(wake_up, 1);
    errno = error;
}

static void restore_and_crash(int signal)
{
    write_all(STDOUT_FILENO, reset_sequence.data, reset_sequence.length);
    tcsetattr(STDIN_FILENO, TCSANOW, &users_modes);
    sigaction(signal, &earlier_handlers[signal], NULL);
    raise(signal);
}

static void handle(int signal, void (*handler)(int))
{
    sigaction(signal, &(struct sigaction){.sa_handler = handler}, &earlier_handlers[signal]);
}

/* Newer terminals are often unknown to an older server, and all of them understand xterm. */
static const char *usable_type(void)
{
    const char *types[] = {getenv("TERM"), FALLBACK_TERMINAL, "xterm", "vt100"};

    for (size_t i = 0; i < COUNT(types); i++) {
        int found = 0;

        if (types[i] && *types[i] && setupterm(types[i], STDOUT_FILENO, &found) == OK) {
            bool can_draw = cursor_address != NULL;

            del_curterm(cur_term);
            return can_draw ? types[i] : NULL;
        }
    }
    return NULL;
}

void terminal_send(const char *sequence)
{
    write_all(STDOUT_FILENO, sequence, strlen(sequence));
}

static void prepare_reset(void)
{
    const char *parts[] = {PASTE_OFF,     MOUSE_OFF,    exit_attribute_mode,
                           cursor_normal, keypad_local, exit_ca_mode};

    for (size_t i = 0; i < COUNT(parts); i++)
        buffer_add_text(&reset_sequence, parts[i] ? parts[i] : "");
}

int terminal_open(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return fail("The workbench needs a terminal. Over SSH, add -t; in a script, use scan, "
                    "patch or run.");

    const char *type = usable_type();
    tcgetattr(STDIN_FILENO, &users_modes);
    wake_up = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    /* Set first, so that ncurses adds no handlers of its own. */
    for (size_t i = 0; i < COUNT(polite_signals); i++)
        handle(polite_signals[i], note_signal);

    use_tioctl(TRUE);
    screen = type ? newterm(type, stdout, stdin) : NULL;
    if (!screen)
        return fail(
            "This terminal cannot move its cursor. Set TERM, to xterm-256color for instance.");

    /* Many terminals that call themselves xterm cannot repeat a character. */
    repeat_char = NULL;

    prepare_reset();
    for (size_t i = 0; i < COUNT(crash_signals); i++)
        handle(crash_signals[i], restore_and_crash);

    if (!getenv("ESCDELAY"))
        set_escdelay(ESCAPE_MS);
    raw();
    nonl();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    typeahead(-1);
    mouseinterval(0);
    keys_define();
    terminal_send(PASTE_ON);
    return 0;
}

static void leave(void)
{
    terminal_send(PASTE_OFF DRAGS_OFF);
    endwin();
}

static void fit_to_window(void)
{
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    terminal_forget_screen();
}

static void come_back(void)
{
    refresh();
    terminal_send(has_mouse_on ? PASTE_ON DRAGS_ON : PASTE_ON);
    fit_to_window();
}

void terminal_close(void)
{
    leave();
    delscreen(screen);
    buffer_free(&reset_sequence);
}

/* After an event that the mask leaves out, getch waits for the next input even under nodelay. */
void terminal_set_mouse(bool on)
{
    mmask_t events = REPORT_MOUSE_POSITION;

    for (int button = 1; button <= MOUSE_BUTTONS; button++)
        events |= NCURSES_MOUSE_MASK(button, NCURSES_BUTTON_PRESSED | NCURSES_BUTTON_RELEASED);
    has_mouse_on = mousemask(on ? events : 0, NULL) != 0;
    terminal_send(has_mouse_on ? DRAGS_ON : DRAGS_OFF);
}

void terminal_forget_screen(void)
{
    clearok(curscr, TRUE);
}

int terminal_signal_descriptor(void)
{
    return wake_up;
}

static bool take(int signal)
{
    bool was_pending = pending[signal];

    if (was_pending)
        pending[signal] = false;
    return was_pending;
}

void terminal_take_signals(void)
{
    eventfd_t count = 0;

    eventfd_read(wake_up, &count);
    if (take(SIGTSTP))
        terminal_suspend();

    /* After a plain SIGSTOP, the shell has had the terminal without our leaving it. */
    if (take(SIGCONT)) {
        reset_prog_mode();
        fit_to_window();
    }
    if (take(SIGWINCH))
        fit_to_window();
}

bool terminal_has_hung_up(void)
{
    return pending[SIGHUP];
}

bool terminal_is_told_to_end(void)
{
    return pending[SIGTERM] || pending[SIGINT] || pending[SIGQUIT];
}

void terminal_let_go(void)
{
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && nothing >= 0; stream++)
        dup2(nothing, stream);
    if (nothing > STDERR_FILENO)
        close(nothing);
}

void terminal_suspend(void)
{
    leave();
    handle(SIGTSTP, SIG_DFL);
    kill(0, SIGTSTP);
    handle(SIGTSTP, note_signal);
    take(SIGCONT);
    come_back();
}

int terminal_lend(const char *script, const char *first, const char *second)
{
    int status = 0;

    /* A Ctrl-Z in the other program stops us along with it, as the shell expects. */
    leave();
    handle(SIGTSTP, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        signal(SIGPIPE, SIG_DFL);
        execl("/bin/sh", "sh", "-c", script, "sh", first, second, NULL);
        _exit(127);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    handle(SIGTSTP, note_signal);

    /* A Ctrl-C typed meanwhile was meant for the other program. */
    take(SIGINT);
    take(SIGQUIT);
    come_back();
    return child > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

bool terminal_has_unicode(void)
{
    return same_text(nl_langinfo(CODESET), "UTF-8");
}

bool terminal_describe(struct buffer *out)
{
    const char *named = getenv("TERM");
    const char *type = usable_type();

    if (!type) {
        buffer_add_text(
            out, "cannot move its cursor. For the workbench, set TERM=" FALLBACK_TERMINAL ".");
        return false;
    }

    buffer_add_text(out, type);
    if (type != named)
        buffer_format(out, ", in place of the unknown '%s'", named ? named : "");
    buffer_add_text(out, terminal_has_unicode() ? ", UTF-8"
                                                : ", drawn in ASCII. For more, set LANG=C.UTF-8.");
    return type == named && terminal_has_unicode();
}
