#include "common/diag.h"

#include "common/text.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_MAX = 8192, ORIGIN_MAX = 1024 };

static diag_printer *_Atomic current_printer;
static _Thread_local struct diag_scope current_scope;

diag_printer *diag_set_printer(diag_printer *printer)
{
	return atomic_exchange(&current_printer, printer);
}

// Only as many line breaks survive as the format has, so traced text cannot add lines.
static void print(const char *format, const char *line)
{
	char escaped[TEXT_ESCAPED_MAX(ORIGIN_MAX + MESSAGE_MAX)], *out = escaped;
	const char *origin = current_scope.origin;

	if (origin)
		out = text_literal(
			text_escape(out, origin, strnlen(origin, ORIGIN_MAX), ESCAPE_BARE), ": ");
	for (const char *own = format, *end;
	     (own = strchr(own, '\n')) && (end = strchr(line, '\n')); own++, line = end + 1) {
		out = text_escape(out, line, end - line, ESCAPE_BARE);
		*out++ = '\n';
	}
	*text_escape(out, line, strlen(line), ESCAPE_BARE) = '\0';
	current_printer(escaped);
}

void diag_note(const char *format, ...)
{
	struct diag_message *captured = current_scope.captured;
	char message[MESSAGE_MAX];
	int saved_errno = errno;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof message, format, arguments);
	va_end(arguments);
	if (captured)
		*stpncpy(captured->text, message, sizeof captured->text - 1) = '\0';
	else if (current_printer)
		print(format, message);
	errno = saved_errno;
}

struct diag_scope diag_capture(struct diag_message *message)
{
	struct diag_scope before = current_scope;

	message->text[0] = '\0';
	current_scope.captured = message;
	return before;
}

struct diag_scope diag_set_origin(const char *origin)
{
	struct diag_scope before = current_scope;

	current_scope.origin = origin;
	return before;
}

void diag_restore(const struct diag_scope *scope)
{
	current_scope = *scope;
}
