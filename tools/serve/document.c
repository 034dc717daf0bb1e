/* Jansson parses. A skim goes first, to measure the text and to say which field a place is in. */
#include "document.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct skim {
    char field[64]; /* the top-level one that the skim ended in, or "body" */
    int depth;
    size_t values;
};

/* Returns where the string that opens at `at` closes, or `size`. */
static size_t end_of_string(const char *text, size_t size, size_t at)
{
    for (at++; at < size && text[at] != '"'; at++)
        at += text[at] == '\\';
    return at < size ? at : size;
}

/* Stops early at what passes a limit. */
static struct skim skim(const char *text, size_t size)
{
    struct skim seen = {.field = "body"};
    size_t string = 0, string_end = 0;
    for (size_t at = 0;
         at < size && seen.depth <= DOCUMENT_MAX_DEPTH && seen.values <= DOCUMENT_MAX_VALUES;
         at++) {
        if (text[at] == '"') {
            string = at + 1;
            at = string_end = end_of_string(text, size, at);
        } else if (text[at] == ':' && seen.depth == 1 && string_end > string) {
            snprintf(seen.field, sizeof(seen.field), "%.*s", (int)(string_end - string),
                     text + string);
            string_end = 0;
        } else if (text[at] == '{' || text[at] == '[') {
            seen.depth++;
            seen.values++;
        } else if (text[at] == '}' || text[at] == ']') {
            seen.depth--;
        } else if (text[at] == ',') {
            seen.values++;
        }
    }
    return seen;
}

static json_t *parse(const char *text, size_t size, struct problem *problem)
{
    json_error_t error;
    json_t *document =
        json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &error);
    if (json_is_object(document))
        return document;

    if (document) {
        refuse(problem, INVALID_REQUEST, "body", "the body must be a JSON object");
    } else {
        size_t place = (size_t)error.position < size ? (size_t)error.position : size;
        struct skim seen = skim(text, place);
        refuse(problem, INVALID_REQUEST, seen.field, "the JSON is malformed in %s, at byte %zu: %s",
               seen.field, place, error.text);
    }
    json_decref(document);
    return NULL;
}

json_t *document_parse(const char *text, size_t size, struct problem *problem)
{
    if (size >= strlen(BYTE_ORDER_MARK) &&
        !memcmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK))) {
        text += strlen(BYTE_ORDER_MARK);
        size -= strlen(BYTE_ORDER_MARK);
    }
    if (size == 0)
        return json_object();

    struct skim seen = skim(text, size);
    if (seen.depth > DOCUMENT_MAX_DEPTH)
        refuse(problem, INVALID_REQUEST, seen.field, "%s is nested more than %d deep", seen.field,
               DOCUMENT_MAX_DEPTH);
    else if (seen.values > DOCUMENT_MAX_VALUES)
        refuse(problem, TOO_LARGE, seen.field, "%s takes the request past %d values", seen.field,
               DOCUMENT_MAX_VALUES);
    else
        return parse(text, size, problem);
    return NULL;
}

void document_refuse_size(const char *text, size_t size, struct problem *problem)
{
    struct skim seen = skim(text, size);
    refuse(problem, TOO_LARGE, seen.field,
           "%s takes the request past %u MiB; send large data as a file, or to an exec's stdin",
           seen.field, DOCUMENT_MAX_BYTES >> 20);
}
