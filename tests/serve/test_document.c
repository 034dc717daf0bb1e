/* The limits on a request's JSON, at their very edges. */
#include "tools/serve/document.h"
#include "unit.h"

static struct problem problem;

static bool parses(const char *text)
{
    problem = (struct problem){0};
    json_t *document = document_parse(text, strlen(text), &problem);
    json_decref(document);
    assert_int_equal(document == NULL, problem.kind != NO_PROBLEM);
    return document;
}

TEST(depth_is_counted_outside_strings_only)
{
    assert_true(parses("{\"a\": [[[[[[[1]]]]]]], \"b\": \"\\\"[[[[[[[[[[\\\\\"}"));
    assert_false(parses("{\"a\": {\"inner\": 1}, \"b\": [[[[[[[[1]]]]]]]], \"c\": 1}"));
    assert_string_equal(problem.field, "b");
}

TEST(values_are_counted)
{
    static char text[2 * DOCUMENT_MAX_VALUES + 16];
    char *end = stpcpy(text, "{\"a\":[0");
    for (int values = 2; values < DOCUMENT_MAX_VALUES; values++)
        end = stpcpy(end, ",0");
    stpcpy(end, "]}");
    assert_true(parses(text));
    stpcpy(end, ",0]}");
    assert_false(parses(text));
    assert_int_equal(problem.kind, TOO_LARGE);
}

TEST(a_fault_is_put_down_to_the_top_level_field)
{
    assert_false(parses("{\"a\": \"x:y\", \"b\": {\"c\": tru}}"));
    assert_string_equal(problem.field, "b");
    assert_false(parses("{\"a\": \"unfinished\\"));
    assert_string_equal(problem.field, "a");
    assert_false(parses("{oops}"));
    assert_string_equal(problem.field, "body");
}
