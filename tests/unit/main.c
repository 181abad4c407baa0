#include "unit.h"

int main(void)
{
    return test_recipes() + test_sites() + test_edits() + test_plans() + test_addresses() +
               test_search() !=
           0;
}
