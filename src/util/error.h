/* Errors: a status, a code and a message. */
#ifndef UTIL_ERROR_H
#define UTIL_ERROR_H

#include "util/base.h"

/* These numbers cross the wire. */
enum status {
    STATUS_OK,
    STATUS_UNSUPPORTED,
    STATUS_RNR_EXCEEDED,
    STATUS_INTERRUPTED,
    STATUS_FAILED,
};

/* What a caller may act on. The text is for people, and no code may depend on it. */
enum error_code {
    ERROR_OTHER,
    ERROR_PROTOCOL,   /* the peer sent something that the protocol does not allow */
    ERROR_REJECTED,   /* the peer rejected or ended the connection, and its reason arrived */
    ERROR_NO_DATA,    /* the control connection works, and the data does not get through */
    ERROR_NOT_RDMA,   /* an address is not on an RDMA device */
    ERROR_NO_DEVICE,  /* there is no RDMA device of that name */
    ERROR_NO_LIBRARY, /* for a vendor's GPUs */
    ERROR_NOT_YET,    /* nothing listens or answers, and the server may still be starting */
};

enum { ERROR_SIZE = 512 };

/* A function that can fail returns false or NULL and leaves the cause, with its remedy, here. */
struct error {
    enum status status;
    enum error_code code;
    bool symptom; /* seen here, but probably caused elsewhere: a deeper cause replaces it */
    char text[ERROR_SIZE];
};

extern const char *const status_names[];

PRINTF_LIKE(3) void error_set(struct error *error, enum status status, const char *format, ...);
PRINTF_LIKE(2) void error_prefix(struct error *error, const char *format, ...);

/* Keeps the first error, unless it is a symptom and the other is a cause. */
void error_merge(struct error *kept, const struct error *other);

/* One line on standard error, with control characters made harmless. */
PRINTF_LIKE(1) void print_error(const char *format, ...);

/* The same with other words than the program's name before the colon, unless they are NULL. */
PRINTF_LIKE(2) void print_error_as(const char *heading, const char *format, ...);

/* Under perftest's names, errors cite perftest's options. Set it before any thread starts. */
void error_set_rewriter(void (*rewrite)(char *text, size_t size));

/* For an error's text that is printed in some other way. */
void error_rewrite(char *text, size_t size);

/* Inline, so that the compiler and the analyzer see that fail() is false. */
static inline bool error_result(void)
{
    return false;
}

#define fail_as(error, status, ...) (error_set(error, status, __VA_ARGS__), error_result())
#define fail(error, ...) fail_as(error, STATUS_FAILED, __VA_ARGS__)
#define fail_with(error, error_code, ...) \
    (error_set(error, STATUS_FAILED, __VA_ARGS__), (error)->code = (error_code), error_result())
#define unsupported(error, ...) fail_as(error, STATUS_UNSUPPORTED, __VA_ARGS__)
#define interrupted(error) fail_as(error, STATUS_INTERRUPTED, "interrupted")
#define out_of_memory(error) fail(error, "out of memory")

#endif
