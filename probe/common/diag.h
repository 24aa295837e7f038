// Errors and other messages for people.
//
// As in libbpf, a function that can fail returns 0 or more, or a negative errno. The function that
// knows the cause says it, once. A message goes to the printer that the command line has set.
#pragma once

#include <errno.h>
#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// A mistake in what the user has typed. No kernel uses this number.
enum { EUSAGE = 4000 };

// The message has its control bytes escaped, and no final line break. Any thread may call it.
typedef void diag_printer(const char *message);
// Returns the one that was set before. Until one is set, messages are dropped.
diag_printer *diag_set_printer(diag_printer *printer);

// A line break in `format` itself continues the message; one in an argument is escaped. It leaves
// errno as it is.
PRINTF_LIKE(1) void diag_note(const char *format, ...);
#define diag_error(code, ...) (diag_note(__VA_ARGS__), -(code))
#define diag_errno(...) (diag_note(__VA_ARGS__), -(errno ?: EIO))

struct diag_message {
	char text[1024];
};

// Where this thread's messages go, and what they start with.
struct diag_scope {
	struct diag_message *captured;
	const char *origin;
};

// Each returns the scope that was in force, for diag_restore.
struct diag_scope diag_capture(struct diag_message *message);
struct diag_scope diag_set_origin(const char *origin);
void diag_restore(const struct diag_scope *scope);

#define DIAG_SCOPE __attribute__((cleanup(diag_restore), unused)) const struct diag_scope

// Makes the call, and keeps its last message instead of printing it. This is for a caller that can
// say it better, or to which the failure is no error.
#define diag_captured(message, ...)                                \
	({                                                         \
		DIAG_SCOPE before_capture = diag_capture(message); \
		__VA_ARGS__;                                       \
	})

// Until the end of the block, messages start with `origin`, such as "questions.txt:3". NULL adds
// nothing.
#define DIAG_ORIGIN(origin) DIAG_SCOPE before_origin = diag_set_origin(origin)
