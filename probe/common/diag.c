#include "common/diag.h"

#include "common/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MESSAGE_MAX = 8192 };

void diag_note(const char *format, ...)
{
	char message[MESSAGE_MAX], escaped[TEXT_ESCAPED_MAX(MESSAGE_MAX)], *out = escaped;
	const char *line = message;
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	// Only as many line breaks survive as the format has, so traced text cannot add lines.
	for (const char *own = format, *end;
	     (own = strchr(own, '\n')) && (end = strchr(line, '\n')); own++, line = end + 1) {
		out = text_escape(out, line, end - line, ESCAPE_BARE);
		*out++ = '\n';
	}
	out = text_escape(out, line, strlen(line), ESCAPE_BARE);
	fprintf(stderr, "%s: %.*s\n", program_invocation_short_name, (int)(out - escaped), escaped);
	errno = saved_errno;
}

void diag_exit_usage(void)
{
	fprintf(stderr, "See '%s --help'.\n", program_invocation_short_name);
	exit(EXIT_USAGE);
}

void problem_describe(struct problem *problem, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(problem->text, sizeof problem->text, format, arguments);
	va_end(arguments);
}

void problem_report(const struct problem *problem)
{
	const char *text = problem->text, *excerpt = strstr(text, "\n    ");
	const char *caret = excerpt ? strstr(excerpt + 1, "\n    ") : NULL;

	if (caret)
		diag_note("%.*s\n%.*s\n%s", (int)(excerpt - text), text, (int)(caret - excerpt - 1),
			  excerpt + 1, caret + 1);
	else
		diag_note("%s", text);
}
