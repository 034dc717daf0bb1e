/* Collects an image's settings, and writes them in the format that docs/images.md promises. */
#include "config.h"

#include <string.h>

#include "blob.h"
#include "report.h"
#include "util.h"

int config_add(struct config *config, const char *prefix, const char *value)
{
    size_t room = sizeof(config->records) - config->size;
    size_t length = snprintf(config->records + config->size, room, "%s%s", prefix, value);
    if (length >= room)
        return fail(E2BIG, "Env, WorkingDir and User are over the limit of %d KiB",
                    CONFIG_LIMIT >> 10);
    config->size += length + 1;
    return 0;
}

static int add_environment(struct config *config, json_t *variables)
{
    if (variables && !json_is_null(variables) && !json_is_array(variables))
        return fail(EINVAL, "Env is not a list");
    for (size_t i = 0; i < json_array_size(variables); i++) {
        const char *variable = json_string_value(json_array_get(variables, i));
        if (!variable)
            return fail(EINVAL, "Env holds something that is not a string");
        /* To Docker, a name with no value is a variable that is not set. */
        if (variable[0] == '=' || !strchr(variable, '='))
            continue;
        int error = config_add(config, "env=", variable);
        if (error)
            return error;
    }
    return 0;
}

/* Gives "" for a setting that is absent. */
static int read_text(json_t *settings, const char *key, const char **text)
{
    json_t *value = member(settings, key);
    *text = !value || json_is_null(value) ? "" : json_string_value(value);
    return *text ? 0 : fail(EINVAL, "%s is not a string", key);
}

/* Images count on the runtime to make their working directory. */
static int add_workdir(struct config *config, const char *workdir, struct tree *root)
{
    int error = tree_make_directories(root, workdir);
    if (error)
        return fail(-error, "WorkingDir \"%.200s\": %s", workdir, failure());
    return config_add(config, workdir[0] == '/' ? "workdir=" : "workdir=/", workdir);
}

int config_from_container(struct config *config, json_t *settings, struct tree *root)
{
    const char *workdir, *user;
    int error = read_text(settings, "WorkingDir", &workdir);
    if (error || (error = read_text(settings, "User", &user)))
        return error;

    error = add_environment(config, member(settings, "Env"));
    if (!error && *workdir)
        error = add_workdir(config, workdir, root);
    if (!error && *user)
        error = config_add(config, "user=", user);
    return error;
}

int config_write(const struct config *config, int directory, const char *name)
{
    FILE *file;
    int error = stream_create(directory, name, &file);
    if (error)
        return error;
    fwrite(CONFIG_VERSION, 1, sizeof(CONFIG_VERSION), file);
    fwrite(config->records, 1, config->size, file);
    return stream_finish(&file);
}
