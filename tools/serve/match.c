/* Compares paths with patterns, in which {id} is a sandbox and any other {name} an item. */
#include "match.h"

#include <string.h>

static bool path_fits(const char *pattern, const char *path, struct match *match)
{
    *match->sandbox = *match->item = '\0';
    while (*pattern) {
        if (*pattern != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        size_t length = strcspn(path, "/");
        if (length == 0 || length >= SEGMENT_SIZE)
            return false;
        char *segment = strncmp(pattern, "{id}", strlen("{id}")) ? match->item : match->sandbox;
        *(char *)mempcpy(segment, path, length) = '\0';
        path += length;
        pattern = strchr(pattern, '}') + 1;
    }
    return !*path || strcmp(path, "/") == 0;
}

bool route_match(const struct route *routes, const char *method, const char *path,
                 struct match *match, struct problem *problem)
{
    *match = (struct match){0};
    for (const struct route *route = routes; route->path; route++) {
        if (!path_fits(route->path, path, match))
            continue;
        if (strcmp(method, route->method) == 0) {
            match->route = route;
            return true;
        }
        size_t used = strlen(match->methods);
        snprintf(match->methods + used, METHODS_SIZE - used, "%s%s", used ? ", " : "",
                 route->method);
    }
    if (*match->methods)
        return refuse(problem, METHOD_NOT_ALLOWED, NULL, "%.200s takes %s", path, match->methods);
    return refuse(problem, NO_SUCH_ROUTE, NULL, "there is no route %.200s", path);
}
