/* A case gives each of an operation's axes a value, and integer expressions are written over them.
 */
#ifndef KRERUN_PROTOCOL_AXES_H
#define KRERUN_PROTOCOL_AXES_H

#include "base/digest.h"
#include "base/record.h"

#define NAME_SIZE 48
#define MAX_AXES 16
/* What fits, with samples, in the one log entry that an attestation has. */
#define MAX_CASES 48

struct axes {
    struct axis {
        char name[32];
        uint64_t value;
    } items[MAX_AXES]; /* sorted by name */
    size_t count;
};

/* An object such as {"m": 901, "n": 256}. */
extern const struct field_type axes_field;

const struct axis *axes_find(const struct axes *axes, const char *name);
bool axes_equal(const struct axes *a, const struct axes *b);
/* Such as "m=901,n=256". */
struct label axes_text(const struct axes *axes);
/* Turns that form into the object that axes_field reads. */
json_t *axes_json_from_text(const char *text, struct error *err);

struct case_list {
    struct axes items[MAX_CASES];
    size_t count;
};

json_t *case_list_json(const struct case_list *cases);
/* Equal for two lists exactly when they hold the same cases in the same order. */
struct digest case_list_digest(const struct case_list *cases);

#endif
