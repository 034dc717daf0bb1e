/* Stands for a later Wasmtime. It is linked to the real one, and changes the version in its stamp.
 */
#include <dlfcn.h>
#include <string.h>

struct bytes {
    size_t size;
    char *data;
};

typedef void *serialize_fn(void *module, struct bytes *file);
serialize_fn wasmtime_module_serialize;

void *wasmtime_module_serialize(void *module, struct bytes *file)
{
    void *error = ((serialize_fn *)dlsym(RTLD_NEXT, __func__))(module, file);
    for (char *at = file->data; at + 4 <= file->data + file->size; at++) {
        if (memcmp(at, (char[]){0, 2, '5', '1'}, 4) == 0)
            at[2] = at[3] = '9';
    }
    return error;
}
