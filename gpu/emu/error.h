#ifndef FP8EMU_ERROR_H
#define FP8EMU_ERROR_H

/* Sets the message that fp8emu_error() gives on this thread. */
__attribute__((format(printf, 1, 2))) void emu_set_error(const char *format, ...);

#define emu_fail(...) (emu_set_error(__VA_ARGS__), -1)

#endif
