/* Takes flags as Docker does: --name VALUE, --name=VALUE, -e VALUE, -eVALUE, and -it. */
#include "flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "say.h"
#include "values.h"

#define GO_ON (-1)

void strings_add(struct strings *strings, const char *item)
{
    strings->items = reallocarray(strings->items, strings->count + 2, sizeof(*strings->items));
    if (!strings->items || !item)
        abort();
    strings->items[strings->count++] = item;
    strings->items[strings->count] = NULL;
}

const char *take_switch(const char *value, void *field)
{
    *(bool *)field = !value || strcasecmp(value, "true") == 0;
    return *(bool *)field || strcasecmp(value, "false") == 0 ? NULL : "true or false";
}

const char *take_string(const char *value, void *field)
{
    *(const char **)field = value;
    return NULL;
}

const char *take_strings(const char *value, void *field)
{
    strings_add(field, value);
    return NULL;
}

const char *take_size(const char *value, void *field)
{
    return parse_size(value, field);
}

const char *take_duration(const char *value, void *field)
{
    return parse_duration(value, field);
}

const char *take_count(const char *value, void *field)
{
    return parse_count(value, field);
}

static int print_help(const char *usage, const struct flag_group *groups)
{
    printf("%s\n\n", usage);
    for (; groups->flags; groups++) {
        for (const struct flag *flag = groups->flags; flag->name; flag++) {
            char spelling[64];
            snprintf(spelling, sizeof(spelling), "%c%c%c --%s %s", flag->letter ? '-' : ' ',
                     flag->letter ? flag->letter : ' ', flag->letter ? ',' : ' ', flag->name,
                     flag->value ? flag->value : "");
            if (flag->help)
                printf("  %-30s%s\n", spelling, flag->help);
        }
    }
    return 0;
}

struct found {
    const struct flag *flag;
    void *field;
};

/* By its name if `length` is more than 0, and otherwise by the letter that `name` starts with. */
static struct found find(const struct flag_group *groups, const char *name, size_t length)
{
    for (; groups->flags; groups++) {
        for (const struct flag *flag = groups->flags; flag->name; flag++) {
            if (length ? strlen(flag->name) == length && strncmp(flag->name, name, length) == 0
                       : flag->letter == *name)
                return (struct found){flag, (char *)groups->settings + flag->offset};
        }
    }
    return (struct found){0};
}

/* With no `value` attached, a flag that needs one takes the next word. */
static int apply(struct found found, const char *value, char ***argv)
{
    if (found.flag->value && !value) {
        if (!**argv)
            return say("--%s needs a value", found.flag->name);
        value = *(*argv)++;
    }
    const char *expected = found.flag->take(value, found.field);
    return expected ? say("--%s must be %s, not \"%.200s\"", found.flag->name, expected, value)
                    : GO_ON;
}

static int parse_long(const char *name, char ***argv, const struct flag_group *groups)
{
    size_t length = strcspn(name, "=");
    struct found found = length ? find(groups, name, length) : (struct found){0};
    if (!found.flag)
        return say("there is no flag --%.*s; try --help", (int)length, name);
    return apply(found, name[length] ? name + length + 1 : NULL, argv);
}

static int parse_letters(const char *letters, char ***argv, const struct flag_group *groups)
{
    int status = GO_ON;
    for (; *letters && status == GO_ON; letters++) {
        struct found found = find(groups, letters, 0);
        if (!found.flag)
            return say("there is no flag -%c; try --help", *letters);
        if (found.flag->value)
            return apply(found, letters[1] ? letters + 1 + (letters[1] == '=') : NULL, argv);
        status = apply(found, NULL, argv);
    }
    return status;
}

int flags_parse(char ***argv, const char *usage, const struct flag_group *groups)
{
    int status = GO_ON;
    while (status == GO_ON && **argv && (**argv)[0] == '-' && (**argv)[1]) {
        const char *word = *(*argv)++;
        if (strcmp(word, "--") == 0)
            break;
        if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
            return print_help(usage, groups);
        status = word[1] == '-' ? parse_long(word + 2, argv, groups)
                                : parse_letters(word + 1, argv, groups);
    }
    return status;
}
