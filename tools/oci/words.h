/* Lists that are easier to read as text. */
#ifndef MAYFLY_OCI_WORDS_H
#define MAYFLY_OCI_WORDS_H

#include <jansson.h>
#include <string.h>

/* An array of the words that single spaces separate. */
static inline json_t *json_words(const char *text)
{
    json_t *list = json_array();
    for (size_t length; (length = strcspn(text, " ")); text += length + (text[length] == ' '))
        json_array_append_new(list, json_stringn(text, length));
    return list;
}

#endif
