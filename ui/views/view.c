#include "view.h"

struct effect saying(enum role role, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    struct effect effect = {.message = {format_text_v(format, arguments), role}};
    va_end(arguments);
    return effect;
}

bool target_site(size_t *out, const struct target *target)
{
    if (target->sites.count)
        *out = target->sites.items[0];
    else if (target->layers.count)
        *out = target->layers.items[0].site;
    return target->sites.count || target->layers.count;
}

void withdraw_offer(struct offers *offers, enum action action)
{
    for (int i = 0; i < MOST_OFFERS; i++)
        if (offers->bar[i].action == action)
            offers->bar[i].action = ACTION_NONE;
}

void draw_advice(struct area area, const char *title, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    const char *text = for_frame(format_text_v(format, arguments));
    va_end(arguments);

    if (title)
        draw_rule(take_top(&area, 1), title, "");
    take_top(&area, 1);
    take_left(&area, 2);
    area.width -= 1;
    draw_wrapped(area, ROLE_DIM, text, 0);
}
