/* These addresses are only taken apart. Nothing is fetched. */
#include "unit.h"

#include "core/fetch/address.h"

static void addresses_are_classified_and_lose_their_secrets(void **state)
{
    static const struct {
        const char *target;
        enum address_type type;
        const char *shown;
        const char *name;
        const char *password;
    } cases[] = {
        {"https://example.org/a/net.git#v1", ADDRESS_GIT, "https://example.org/a/net.git#v1", "net",
         NULL},
        {"https://me:p%40ss@example.org/net/", ADDRESS_GIT, "https://example.org/net/", "net",
         "p@ss"},
        {"git+https://token@example.org/net", ADDRESS_GIT, "https://example.org/net", "net", ""},
        {"git@example.org:net.git", ADDRESS_GIT, "git@example.org:net.git", "net", NULL},
        {"ssh://git:pass@example.org:22/net", ADDRESS_GIT, "ssh://git@example.org:22/net", "net",
         "pass"},
        {"https://example.org/n-1.TAR.GZ?token=x", ADDRESS_ARCHIVE,
         "https://example.org/n-1.TAR.GZ", "n-1", NULL},
        {"https://example.org/n.whl#sha256=0", ADDRESS_ARCHIVE, "https://example.org/n.whl", "n",
         NULL},
        {"https://github.com/a/b/blob/main/m.py#L3", ADDRESS_SOURCE,
         "https://github.com/a/b/raw/main/m.py", "m.py", NULL},
        {"/no/such:folder", ADDRESS_LOCAL, "/no/such:folder", "such:folder", NULL},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct address address;
        char *shown = address_for_display(cases[i].target);

        address_parse(&address, cases[i].target);
        assert_int_equal(address.type, cases[i].type);
        assert_string_equal(shown, cases[i].shown);
        assert_string_equal(address.name, cases[i].name);
        assert_true(same_text(address.password, cases[i].password));

        address_free(&address);
        free(shown);
    }
}

int test_addresses(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(addresses_are_classified_and_lose_their_secrets)};

    return cmocka_run_group_tests_name("addresses", tests, NULL, NULL);
}
