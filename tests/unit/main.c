#include "unit.h"

int main(void)
{
    int failures = 0;

    failures += test_recipes();
    failures += test_sites();
    failures += test_edits();
    failures += test_plans();
    failures += test_addresses();
    failures += test_rules();
    failures += test_stored();
    failures += test_schemes();
    failures += test_cost();
    failures += test_export();
    failures += test_results();
    failures += test_tuning();
    failures += test_system();
    return failures != 0;
}
