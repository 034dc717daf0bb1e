/* A field that this library does not know may be passed, but only as zero: it cannot be honoured.
 */
#include "sized.h"

#include <string.h>

#include "error.h"

#define LARGEST_PLAUSIBLE 4096

int read_sized(void *ours, size_t our_size, const void *theirs, const char *type)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return 0;
    size_t size = *(const size_t *)theirs;
    if (size < sizeof(size) || size > LARGEST_PLAUSIBLE || size % sizeof(size))
        return fail(EINVAL, "set the `size` of a struct %s to its sizeof", type);
    for (size_t i = our_size; i < size; i++) {
        if (((const char *)theirs)[i])
            return fail(ENOTSUP, "a struct %s uses a field that this libmayfly is too old for",
                        type);
    }
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return 0;
}
