#include "clipboard.h"

#include "core/system/files.h"
#include "core/system/process.h"
#include "terminal.h"

#include <sys/mman.h>
#include <unistd.h>

/* Terminals drop longer requests without a word. */
enum {
    LONGEST_COPY = 74000
};

static void add_base64(struct buffer *out, const unsigned char *bytes, size_t length)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t i = 0; i < length; i += 3) {
        size_t count = MIN(length - i, 3);
        uint32_t group = 0;

        for (size_t j = 0; j < count; j++)
            group |= (uint32_t)bytes[i + j] << (16 - 8 * j);
        for (size_t j = 0; j < 4; j++)
            buffer_add(out, j <= count ? &digits[group >> (18 - 6 * j) & 63] : "=", 1);
    }
}

/* tmux keeps the text as its own buffer, and passes it on to the terminal outside. */
static bool copy_through_tmux(const struct buffer *text)
{
    const char *arguments[] = {"tmux", "load-buffer", "-w", "-", NULL};
    int file = memfd_create("clipboard", MFD_CLOEXEC);
    struct buffer log = {0};

    bool copied =
        file >= 0 && write_all(file, text->data, text->length) == 0 &&
        lseek(file, 0, SEEK_SET) == 0 &&
        process_run(&log, (struct command){.arguments = arguments, .input = file}, NULL, NULL) == 0;

    if (file >= 0)
        close(file);
    buffer_free(&log);
    return copied;
}

int copy_to_clipboard(const struct buffer *text)
{
    struct buffer request = {0};

    if (getenv("TMUX") && copy_through_tmux(text))
        return 0;
    if (text->length > LONGEST_COPY)
        return fail("The patch is too long for a terminal's clipboard. Save it as a file instead.");

    /* OSC 52 */
    buffer_add_text(&request, "\033]52;c;");
    add_base64(&request, (const unsigned char *)buffer_text(text), text->length);
    buffer_add_text(&request, "\a");
    terminal_send(buffer_text(&request));
    buffer_free(&request);
    return 0;
}
