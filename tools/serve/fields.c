/* Checks each member's name and type, and words what is wrong with it. */
#include "fields.h"

#include <string.h>

#include "result_json.h"

#define BASE64_SUFFIX "_base64"
#define NUMBER_SIZE   48

struct reading {
    struct scratch **scratch;
    bool in_base64;
};

/* These return NULL, or what the value must be. */

static const char *read_bytes(struct reading *reading, json_t *value, struct bytes *bytes)
{
    if (!json_is_string(value))
        return "a string";
    json_t *plain = reading->in_base64 ? json_from_base64(value) : json_incref(value);
    if (!plain)
        return "base64";
    bytes->size = json_string_length(plain);
    bytes->data = scratch_copy(reading->scratch, json_string_value(plain), bytes->size);
    json_decref(plain);
    return NULL;
}

static const char *read_text(struct reading *reading, json_t *value, const char **text)
{
    struct bytes bytes;
    const char *expected = read_bytes(reading, value, &bytes);
    if (expected)
        return expected;
    *text = bytes.data;
    return strlen(bytes.data) == bytes.size ? NULL : "free of NUL characters";
}

/* Anything that no person would type becomes text that no flag takes. */
static const char *as_typed(json_t *value, char number[NUMBER_SIZE])
{
    if (json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
        return json_string_value(value);
    if (json_is_boolean(value))
        return json_is_true(value) ? "true" : "false";
    if (json_is_integer(value))
        snprintf(number, NUMBER_SIZE, "%lld", json_integer_value(value));
    else if (json_is_real(value) && json_real_value(value) > 0 && json_real_value(value) < 1e-9)
        return "0.000000001"; /* not 0, which would mean no limit */
    else if (json_is_real(value))
        snprintf(number, NUMBER_SIZE, "%.9f", json_real_value(value));
    else
        return "?";
    return number;
}

static const char *read_list(struct reading *reading, json_t *array, struct strings *list)
{
    if (!json_is_array(array))
        return "an array of strings";
    list->count = json_array_size(array);
    list->items = scratch_take(reading->scratch, (list->count + 1) * sizeof(*list->items));
    const char *expected = NULL;
    for (size_t i = 0; i < list->count && !expected; i++) {
        json_t *item = json_array_get(array, i);
        expected = json_is_string(item) ? read_text(reading, item, &list->items[i])
                                        : "an array of strings";
    }
    return expected;
}

static const char *read_pairs(struct reading *reading, json_t *object, struct strings *list)
{
    list->count = 0;
    list->items =
        scratch_take(reading->scratch, (json_object_size(object) + 1) * sizeof(*list->items));
    const char *key;
    json_t *value;
    json_object_foreach(object, key, value)
    {
        char number[NUMBER_SIZE];
        const char *text = json_is_number(value) ? as_typed(value, number) : NULL;
        if (strchr(key, '=') || (!text && read_text(reading, value, &text)))
            return "an object of strings with no NUL, whose keys have no \"=\"";
        char *setting = scratch_take(reading->scratch, strlen(key) + strlen(text) + 2);
        sprintf(setting, "%s=%s", key, text);
        list->items[list->count++] = setting;
    }
    return NULL;
}

static const char *read_settings(struct reading *reading, json_t *value, struct strings *list)
{
    const char *shape = "an object, or an array of KEY=VALUE";
    const char *expected = json_is_object(value)  ? read_pairs(reading, value, list)
                           : json_is_array(value) ? read_list(reading, value, list)
                                                  : shape;
    for (size_t i = 0; !expected && i < list->count; i++) {
        if (list->items[i][0] == '=' || !strchr(list->items[i], '='))
            expected = shape;
    }
    return expected;
}

static const char *read_value(struct reading *reading, const struct field *field, json_t *value,
                              void *into)
{
    char number[NUMBER_SIZE];
    switch (field->type & ~OR_BASE64) {
    case SCALAR:
        return field->take(as_typed(value, number), into);
    case TEXT:
        return read_text(reading, value, into);
    case BYTES:
        return read_bytes(reading, value, into);
    case LIST:
        return read_list(reading, value, into);
    default:
        return read_settings(reading, value, into);
    }
}

static bool is_named(const struct field *field, const char *name)
{
    size_t length = strlen(field->name);
    return strncmp(name, field->name, length) == 0 &&
           (!name[length] || (field->type & OR_BASE64 && !strcmp(name + length, BASE64_SUFFIX)));
}

static bool refuse_unknown(const char *name, const struct field_group *groups,
                           struct problem *problem)
{
    char known[600] = "";
    for (; groups->fields; groups++) {
        for (const struct field *field = groups->fields; field->name; field++) {
            size_t used = strlen(known);
            snprintf(known + used, sizeof(known) - used, "%s%s", used ? ", " : "", field->name);
        }
    }
    return refuse(problem, INVALID_REQUEST, name, "there is no field \"%.80s\" here; it takes %s",
                  name, *known ? known : "none");
}

static bool read_member(json_t *object, const char *name, const struct field_group *groups,
                        struct scratch **scratch, struct problem *problem)
{
    json_t *value = json_object_get(object, name);
    for (const struct field_group *group = groups; group->fields; group++) {
        for (const struct field *field = group->fields; field->name; field++) {
            if (!is_named(field, name))
                continue;
            if (json_is_null(value))
                return true;
            struct reading reading = {scratch, strcmp(name, field->name) != 0};
            json_t *plain = json_object_get(object, field->name);
            if (reading.in_base64 && plain && !json_is_null(plain))
                return refuse(problem, INVALID_REQUEST, name, "give %s or %s, and not both",
                              field->name, name);
            const char *expected =
                read_value(&reading, field, value, (char *)group->into + field->offset);
            return !expected ||
                   refuse(problem, INVALID_REQUEST, name, "%s must be %s", name, expected);
        }
    }
    return refuse_unknown(name, groups, problem);
}

bool fields_read(json_t *object, const struct field_group *groups, struct scratch **scratch,
                 struct problem *problem)
{
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        if (!read_member(object, json_object_iter_key(at), groups, scratch, problem))
            return false;
    }
    return true;
}

const char *take_short(const char *value, void *field)
{
    uint32_t count;
    if (take_count(value, &count) || count > UINT16_MAX)
        return "a whole number up to 65535";
    *(uint16_t *)field = count;
    return NULL;
}

bool field_required(bool is_there, const char *name, struct problem *problem)
{
    return is_there || refuse(problem, INVALID_REQUEST, name, "%s is needed", name);
}
