// Messages for people. All go to stderr behind the program's name, with control bytes escaped.
#pragma once

#include <stdbool.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

enum { EXIT_USAGE = 2 };

// Why a pure function refused its input, for the caller to report.
struct problem {
	char text[1024];
};

// A line break in `format` itself continues the message; one in an argument is escaped.
PRINTF_LIKE(1) void diag_note(const char *format, ...);
#define diag_fail(...) (diag_note(__VA_ARGS__), -1)
#define diag_usage(...) (diag_note(__VA_ARGS__), diag_exit_usage())
_Noreturn void diag_exit_usage(void);

PRINTF_LIKE(2) void problem_describe(struct problem *problem, const char *format, ...);
// As diag_note. A problem with a caret has two more lines, which start with four spaces.
void problem_report(const struct problem *problem);
#define problem_set(...) (problem_describe(__VA_ARGS__), -1)
