/* A request's body as JSON, within limits that keep the parser's time and memory small. */
#ifndef MAYFLY_SERVE_DOCUMENT_H
#define MAYFLY_SERVE_DOCUMENT_H

#include "problem.h"

#define DOCUMENT_MAX_BYTES  (16u << 20)
#define DOCUMENT_MAX_DEPTH  8
#define DOCUMENT_MAX_VALUES 100000

/* Returns an object, or NULL with a problem. No text at all is an empty object. */
json_t *document_parse(const char *text, size_t size, struct problem *problem);

/* Words the refusal of a body that has passed DOCUMENT_MAX_BYTES, given what there is of it. */
void document_refuse_size(const char *text, size_t size, struct problem *problem);

#endif
