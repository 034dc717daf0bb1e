/* What a user types as a reference or a list of packages never becomes an option of a tool. */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "../../tools/image/image.h"
#include "../../tools/image/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_reference(char *typed)
{
    const char *reference = registry_reference(typed);
    if (!reference)
        return;
    assert(*reference && *reference != '-' && !strpbrk(reference, WHITESPACE));
    CLEANUP(free_text) char *name = registry_image_name(reference);
    assert(name && !strpbrk(name, "/@"));
}

static void check_packages(char *typed)
{
    CLEANUP(free_text) char *packages = NULL;
    if (debian_add_packages(&packages, typed) == 0 && packages)
        assert(*packages != '-' && !strstr(packages, ",-") && !strpbrk(packages, WHITESPACE "/?~"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *reference = strndup((const char *)data, size);
    char *packages = strndup((const char *)data, size);
    check_reference(reference);
    check_packages(packages);
    free(reference);
    free(packages);
    return 0;
}
