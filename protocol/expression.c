#include "protocol/expression.h"

#include <inttypes.h>
#include <string.h>

/* This also bounds the parser's depth. */
#define MAX_EXPRESSION_LENGTH 256

#define SYNTAX_ADVICE "Use whole numbers, axes, + - * / %, brackets, ceil_div, min and max."
#define REFUSE(parser, ...) FAIL((parser)->err, ERR_MALFORMED, SYNTAX_ADVICE, __VA_ARGS__)

struct parser {
    const char *at;
    const struct axes *axes;
    struct error *err;
};

static char peek(struct parser *parser) {
    parser->at += strspn(parser->at, " \t");
    return *parser->at;
}

static bool expect(struct parser *parser, char wanted) {
    if (peek(parser) != wanted) return REFUSE(parser, "'%c' is missing", wanted);
    parser->at++;
    return true;
}

static bool apply(struct parser *parser, char operation, int64_t *left, int64_t right) {
    bool overflow = false;
    if (operation == '+') overflow = __builtin_add_overflow(*left, right, left);
    if (operation == '-') overflow = __builtin_sub_overflow(*left, right, left);
    if (operation == '*') overflow = __builtin_mul_overflow(*left, right, left);
    if (operation == '/' || operation == '%') {
        if (right == 0) return REFUSE(parser, "it divides by zero");
        overflow = *left == INT64_MIN && right == -1;
        if (!overflow) *left = operation == '/' ? *left / right : *left % right;
    }
    return !overflow || REFUSE(parser, "it overflows 64 bits");
}

static bool call(struct parser *parser, const char *name, int64_t *value, int64_t second) {
    if (text_equal(name, "min")) {
        if (second < *value) *value = second;
    } else if (text_equal(name, "max")) {
        if (second > *value) *value = second;
    } else if (text_equal(name, "ceil_div")) {
        if (second <= 0) return REFUSE(parser, "ceil_div needs a positive divisor");
        *value = *value / second + (*value % second > 0);
    } else {
        return REFUSE(parser, "there is no function '%s'", name);
    }
    return true;
}

static bool look_up(struct parser *parser, const char *name, int64_t *value) {
    const struct axis *axis = axes_find(parser->axes, name);
    if (axis) {
        *value = (int64_t)axis->value;
        return true;
    }
    error_set(parser->err, ERR_MALFORMED, NULL, "there is no axis '%s'", name);
    return FAIL_ADVISING(parser->err, "This case has %s.", axes_text(parser->axes).text);
}

/* NOLINTBEGIN(misc-no-recursion): MAX_EXPRESSION_LENGTH bounds the depth. */
static bool parse_sum(struct parser *parser, int64_t *value);

static bool parse_factor(struct parser *parser, int64_t *value) {
    char first = peek(parser);
    int64_t other = 0;
    if (first == '(') return expect(parser, '(') && parse_sum(parser, value) && expect(parser, ')');
    if (first == '-') {
        *value = 0;
        return expect(parser, '-') && parse_factor(parser, &other) &&
               apply(parser, '-', value, other);
    }
    char word[NAME_SIZE];
    size_t length =
        strspn(parser->at, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_");
    if (length == 0) return REFUSE(parser, "a number or an axis is missing");
    TEXT_FORMAT(word, "%.*s", (int)length, parser->at);
    parser->at += length;
    if (first >= '0' && first <= '9') {
        uint64_t number;
        if (!text_to_u64(word, strlen(word), &number) || number > INT64_MAX)
            return REFUSE(parser, "'%s' is not a decimal number below 2^63", word);
        *value = (int64_t)number;
        return true;
    }
    if (peek(parser) != '(') return look_up(parser, word, value);
    return expect(parser, '(') && parse_sum(parser, value) && expect(parser, ',') &&
           parse_sum(parser, &other) && expect(parser, ')') && call(parser, word, value, other);
}

static bool parse_chain(struct parser *parser, const char *operations,
                        bool (*parse_operand)(struct parser *, int64_t *), int64_t *value) {
    if (!parse_operand(parser, value)) return false;
    while (peek(parser) && strchr(operations, *parser->at)) {
        char operation = *parser->at++;
        if (operation == '/' && *parser->at == '/') parser->at++; /* as KernelIndex writes it */
        int64_t right = 0;
        if (!parse_operand(parser, &right) || !apply(parser, operation, value, right)) return false;
    }
    return true;
}

static bool parse_product(struct parser *parser, int64_t *value) {
    return parse_chain(parser, "*/%", parse_factor, value);
}

static bool parse_sum(struct parser *parser, int64_t *value) {
    return parse_chain(parser, "+-", parse_product, value);
}
/* NOLINTEND(misc-no-recursion) */

bool expression_evaluate(const char *text, const struct axes *axes, int64_t *result,
                         struct error *err) {
    struct parser parser = {text, axes, err};
    if (strlen(text) > MAX_EXPRESSION_LENGTH)
        return REFUSE(&parser, "an expression has at most %d characters", MAX_EXPRESSION_LENGTH);
    if (parse_sum(&parser, result) &&
        (!peek(&parser) || REFUSE(&parser, "'%.20s' is not understood", parser.at)))
        return true;
    return FAIL_WITHIN(err, "in \"%s\"", text);
}

bool expression_read(const json_t *value, const struct axes *axes, int64_t min, int64_t max,
                     int64_t *result, struct error *err) {
    if (json_is_string(value)) {
        if (!expression_evaluate(json_string_value(value), axes, result, err)) return false;
    } else if (!json_to_integer(value, result)) {
        return FAIL(err, ERR_MALFORMED, SYNTAX_ADVICE,
                    "must be a whole number, or an expression in a string");
    }
    return (*result >= min && *result <= max) ||
           FAIL(err, ERR_MALFORMED, "Correct that value.",
                "is %" PRId64 " for %s, but must be from %" PRId64 " to %" PRId64, *result,
                axes_text(axes).text, min, max);
}

bool expression_read_size(const json_t *value, const struct axes *axes, uint64_t min, uint64_t max,
                          uint64_t *result, struct error *err) {
    int64_t signed_result = 0;
    if (!expression_read(value, axes, (int64_t)min, (int64_t)max, &signed_result, err))
        return false;
    *result = (uint64_t)signed_result;
    return true;
}
