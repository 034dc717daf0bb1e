/* Keeps a handler's answer until it can be sent. */
#include "call.h"

#include <stdlib.h>
#include <string.h>

bool call_takes_nothing(struct call *call)
{
    return call_read(call, {0});
}

char *json_line(json_t *value)
{
    char *text = must(json_dumps(value, JSON_COMPACT));
    json_decref(value);
    size_t length = strlen(text);
    text = must(realloc(text, length + 2));
    memcpy(text + length, "\n", 2);
    return text;
}

bool answer_json(struct call *call, unsigned status, json_t *body)
{
    call->status = status;
    call->content_type = body ? "application/json" : NULL;
    call->text = body ? json_line(body) : NULL;
    return true;
}

bool answer_text(struct call *call, const char *content_type, char *text)
{
    call->status = 200;
    call->content_type = content_type;
    call->text = text;
    return true;
}

bool answer_stream(struct call *call, const char *content_type, struct source source)
{
    call->source = source;
    return answer_text(call, content_type, NULL);
}
