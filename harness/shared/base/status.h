/* How every function fails: a status, and a message that is written where the cause is known. */
#pragma once

#include <stddef.h>

/* Values up to STATUS_ENVIRONMENT are the exit statuses. The others never leave the program. */
enum status {
    STATUS_OK = 0,
    STATUS_VERDICT = 1,
    STATUS_USAGE = 2,
    STATUS_WRONG = 3,
    STATUS_FAULT = 4,
    STATUS_ENVIRONMENT = 5,
    STATUS_UNSUPPORTED,  /* this device or library cannot do it: skip the result */
    STATUS_PEER,         /* a collective failed, probably because of another lane */
    STATUS_MPS_STARTING, /* the MPS server is not ready: try again in a fresh process */
    STATUS_MPS_REFUSED,  /* the MPS server will not serve this client */
};

enum { FAILURE_TEXT_MAX = 2048 };

/* Sets the calling thread's message. The arguments may include failure_text(). */
void failure_set(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Puts what was being done, and a colon, before the message. Its cause stays: see failure.h. */
void failure_prefix(const char *format, ...) __attribute__((format(printf, 1, 2)));
const char *failure_text(void);

#define FAIL(status, ...) (failure_set(__VA_ARGS__), (status))

#define TRY(call)                                                                                  \
    do {                                                                                           \
        enum status try_status = (call);                                                           \
        if (try_status != STATUS_OK)                                                               \
            return try_status;                                                                     \
    } while (0)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* For bookkeeping, whose allocation cannot usefully fail: instead of giving NULL, these say so and
 * exit with STATUS_ENVIRONMENT. The first checks what another allocator gave. */
void *allocated(void *memory) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes room for one more in an array that starts as NULL and only ever grows by this. */
void *grow_array(void *array, int count, size_t size) __attribute__((returns_nonnull));
char *duplicate(const char *text) __attribute__((returns_nonnull));
