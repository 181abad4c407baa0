#include "calibration.h"

#include "core/system/files.h"
#include "core/system/paths.h"
#include "core/workspace/identity.h"

#include <inttypes.h>
#include <stdio.h>

/* Values are stored by site id, as numbers hold for one scan only. */
static json_t *name_sites(const struct selection *selection, const struct trace *baseline)
{
    json_t *sites = json_object();
    char key[24];

    for (size_t site = 0; site < selection->workspace->site_count; site++) {
        if (!selection->recipes[site] && !trace_calls(baseline, site))
            continue;

        struct site_ref ref = workspace_site(selection->workspace, site);
        char *id = site_id(ref);

        snprintf(key, sizeof key, "%zu", site);
        json_object_set_new(
            sites, key, json_pack("{s:o, s:b}", "id", json_text(id), "layer", ref.site->is_layer));
        free(id);
    }
    return sites;
}

json_t *calibration_to_json(const struct selection *selection, const struct trace *baseline)
{
    char *folder = user_path(PLACE_CACHE, "calibration");
    json_t *object =
        json_pack("{s:o, s:o, s:o, s:o}", "folder", json_path(folder), "key",
                  json_sprintf("%016" PRIx64, code_hash(selection->workspace)), "given",
                  json_path(selection->calibration), "sites", name_sites(selection, baseline));

    free(folder);
    return object;
}

int check_given_calibration(const struct selection *selection)
{
    if (!selection->calibration || is_file(selection->calibration) ||
        !selection_needs_calibration(selection))
        return 0;
    return fail("The plan's calibrated values, %s, are missing. Put that file beside the plan, or "
                "remove \"calibration\" from the plan to calibrate again.",
                selection->calibration);
}
