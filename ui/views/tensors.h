/* Draws what the casts of a site's tensors counted, for Code and for Model. */
#ifndef UI_TENSORS_H
#define UI_TENSORS_H

#include "view.h"

void draw_tensor_heading(struct pen *pen, const char *first);

/* The recipe `text` is NULL where it is off, and `statistics` until it has run with that. */
void draw_tensor_row(struct pen *pen, const char *text, const statistics_list *statistics,
                     const struct site_tensor *tensor);

/* What a site alone is predicted to gain. Takes its rows from the bottom of the area. */
void draw_site_gain(const struct session *session, struct area *area, size_t site);

void draw_exponents(struct area area, const struct fp8emu_statistics *counts, const char *format);

#endif
