/* Actions on the terminal, and on how things are shown. */
#include "handlers.h"

#include "base/text.h"
#include "ui/terminal/terminal.h"

void set_theme(struct app *app, const char *name)
{
    text_list notices = {0};

    if (theme_load(&app->theme, &notices, name) < 0)
        say_error(app);
    draw_set_theme(&app->theme, app->settings.unicode && terminal_has_unicode());
    say_all(app, &notices);
}

void choose_theme(struct app *app, struct call call)
{
    set_theme(app, call.argument);
    if (same_text(app->theme.name, call.argument))
        say(app, ROLE_TEXT, "To keep it, put `theme = %s` in config.ini.", call.argument);
}

void choose_gpu(struct app *app, struct call call)
{
    const struct gpu *gpu = find_gpu(call.argument);

    if (gpu)
        app->session.gpu = gpu;
    else
        say_error(app);
    forget_selection(app);
}

void switch_mouse(struct app *app, struct call call)
{
    (void)call;
    app->settings.mouse = !app->settings.mouse;
    terminal_set_mouse(app->settings.mouse);
    say(app, ROLE_TEXT, "The mouse is %s.", app->settings.mouse ? "on" : "off");
}

void redraw(struct app *app, struct call call)
{
    (void)app;
    (void)call;
    terminal_forget_screen();
}

void suspend(struct app *app, struct call call)
{
    (void)app;
    (void)call;
    terminal_suspend();
}
