/* A result as JSON, whatever bytes the command printed. */
#include <nettle/base64.h>

#include "tools/common/result_json.h"
#include "unit.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* Takes ownership of `json`. */
static void assert_dumps_as(json_t *json, const char *expected)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text, expected);
    free(text);
    json_decref(json);
}

TEST(a_result_has_one_shape)
{
    struct mayfly_result result = {
        .status = MAYFLY_OOM,
        .exit_code = 137,
        .signal = 9,
        .out = {"a\0\"\n", 4, UINT64_C(1) << 40, true},
        .wall_ms = 1,
        .cpu_ms = 2,
        .peak_memory_bytes = 3,
        .isolation = "kvm",
        .message = "why",
    };
    assert_dumps_as(result_to_json(&result),
                    "{\"status\":\"oom\",\"exit_code\":137,\"signal\":9,"
                    "\"stdout\":\"a\\u0000\\\"\\n\",\"stdout_bytes\":1099511627776,"
                    "\"stdout_truncated\":true,"
                    "\"stderr\":\"\",\"stderr_bytes\":0,\"stderr_truncated\":false,"
                    "\"wall_ms\":1,\"cpu_ms\":2,\"peak_memory_bytes\":3,"
                    "\"isolation\":\"kvm\",\"message\":\"why\",\"console\":null,"
                    "\"connections\":[],\"connections_dropped\":0}");
}

TEST(each_status_has_its_name_and_no_signal_is_null)
{
    static const char *const names[] = {"exited", "signaled", "timeout", "oom", "error"};
    for (size_t i = 0; i < COUNT(names); i++) {
        json_t *json = result_to_json(&(struct mayfly_result){.status = i});
        assert_string_equal(json_string_value(json_object_get(json, "status")), names[i]);
        assert_true(json_is_null(json_object_get(json, "signal")));
        json_decref(json);
    }
}

TEST(only_what_is_not_utf8_is_replaced)
{
    assert_dumps_as(json_text("\xc3\xa9\xf4\x8f\xbf\xbf"), "\"\xc3\xa9\xf4\x8f\xbf\xbf\"");
    assert_dumps_as(json_text("a\xff\xc3\xa9\xc3"), "\"a" REPLACEMENT "\xc3\xa9" REPLACEMENT "\"");
    assert_dumps_as(json_text("\xc0\x80"), "\"" REPLACEMENT REPLACEMENT "\"");
    assert_dumps_as(json_text("\xed\xa0\x80"), "\"" REPLACEMENT REPLACEMENT REPLACEMENT "\"");
}

static size_t recover(const json_t *object, uint8_t *bytes)
{
    const json_t *text = json_object_get(object, "k"), *exact = json_object_get(object, "k_base64");
    size_t size = json_string_length(text);
    if (!exact) {
        memcpy(bytes, json_string_value(text), size);
        return size;
    }
    assert_non_null(memmem(json_string_value(text), size, REPLACEMENT, strlen(REPLACEMENT)));
    struct base64_decode_ctx decoder;
    base64_decode_init(&decoder);
    assert_true(base64_decode_update(&decoder, &size, bytes, json_string_length(exact),
                                     json_string_value(exact)));
    return size;
}

TEST(any_bytes_can_be_had_back_from_the_text)
{
    static const char edges[] =
        "\0a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xdf\xe0\xed\xef\xf0\xf4\xf5";
    for (int round = 0; round < 20000; round++) {
        char data[6];
        size_t size = random_below(sizeof(data) + 1);
        for (size_t i = 0; i < size; i++)
            data[i] = edges[random_below(sizeof(edges) - 1)];

        json_t *object = json_object();
        json_set_bytes(object, "k", data, size);
        char *text = json_dumps(object, 0);
        json_t *parsed = json_loads(text, JSON_ALLOW_NUL, NULL);
        assert_non_null(parsed);
        uint8_t recovered[3 * sizeof(data)];
        assert_int_equal(recover(parsed, recovered), size);
        assert_memory_equal(recovered, data, size);
        json_decref(parsed);
        json_decref(object);
        free(text);
    }
}
