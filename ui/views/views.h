/* Every view. The first four are the places. */
#ifndef UI_VIEWS_H
#define UI_VIEWS_H

#include "view.h"

extern const struct view sites_view, model_view, results_view, lab_view, diff_view, start_view,
    evaluator_view, help_view, messages_view;

#endif
