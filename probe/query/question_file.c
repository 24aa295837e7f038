#include "query/question_file.h"

#include "common/sink.h"

#include <ctype.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"

struct reader {
	const char *at; // in a text whose lines all end with \n
	unsigned line;
};

static bool accept(struct reader *reader, const char *text)
{
	if (strncmp(reader->at, text, strlen(text)) != 0)
		return false;
	reader->at += strlen(text);
	reader->line += text[strlen(text) - 1] == '\n';
	return true;
}

static char take(struct reader *reader)
{
	reader->line += *reader->at == '\n';
	return *reader->at++;
}

// Spaces after the backslash cannot be seen, so they do not count.
static bool accept_continuation(struct reader *reader)
{
	struct reader ahead = *reader;

	if (!accept(&ahead, "\\"))
		return false;
	ahead.at += strspn(ahead.at, " \t");
	if (!accept(&ahead, "\n"))
		return false;
	*reader = ahead;
	return true;
}

// Text that was copied from a web page has no-break spaces, and files that were joined end to end
// have a byte order mark in the middle.
static bool accept_blank(struct reader *reader)
{
	return accept(reader, " ") || accept(reader, "\t") || accept(reader, "\f") ||
	       accept(reader, NO_BREAK_SPACE) || accept(reader, BYTE_ORDER_MARK);
}

// Passes blanks and a comment. Returns whether a word follows on this line.
static bool find_word(struct reader *reader)
{
	while (accept_blank(reader) || accept_continuation(reader))
		;
	if (*reader->at == '#')
		reader->at += strcspn(reader->at, "\n");
	return *reader->at && *reader->at != '\n';
}

// Between double quotes, a backslash escapes only what it does in sh.
static int read_quoted(struct reader *reader, struct sink *word)
{
	char quote = take(reader);

	while (*reader->at != quote) {
		if (!*reader->at)
			return diag_error(EUSAGE, "a %c is never closed; add the other one", quote);
		if (quote == '"' && accept(reader, "\\\n"))
			continue;
		if (quote == '"' && *reader->at == '\\' && strchr("\"\\$`", reader->at[1]))
			take(reader);
		sink_bytes(word, &(char){ take(reader) }, 1);
	}
	take(reader);
	return 0;
}

static bool is_at_curly_quote(const struct reader *reader)
{
	return !strncmp(reader->at, "\xe2\x80", 2) && reader->at[2] &&
	       strchr("\x98\x99\x9c\x9d", reader->at[2]);
}

static int read_word(struct reader *reader, struct sink *word)
{
	int error = 0;

	while (!error && *reader->at != '\n' && *reader->at && !accept_blank(reader)) {
		if (*reader->at == '\'' || *reader->at == '"') {
			error = read_quoted(reader, word);
		} else if (is_at_curly_quote(reader)) {
			error = diag_error(EUSAGE,
					   "%.3s is a curly quote; type ' or \" in its place",
					   reader->at);
		} else if (!accept_continuation(reader)) {
			accept(reader, "\\");
			sink_bytes(word, &(char){ take(reader) }, 1);
		}
	}
	return error;
}

static int read_name(struct reader *reader, struct question_line *line)
{
	size_t length = strspn(reader->at, NAME_BYTES);

	line->name = xstrndup(reader->at, length);
	reader->at += length;
	while (accept_blank(reader))
		;
	if (!isalpha((unsigned char)*line->name) || !accept(reader, ":"))
		return diag_error(
			EUSAGE,
			"a question starts with its name and a colon, as in 'misses: count PROBE'; a name is a letter, and then letters, digits, _ or -");
	if (length > QUESTION_NAME_MAX)
		return diag_error(EUSAGE, "the name is longer than %d bytes; shorten it",
				  QUESTION_NAME_MAX);
	return 0;
}

static int read_question(struct reader *reader, struct question_line *line)
{
	DIAG_ORIGIN(line->origin);
	int error = read_name(reader, line);
	struct sink word;

	sink_open_memory(&word);
	while (!error && find_word(reader)) {
		sink_clear(&word);
		error = read_word(reader, &word);
		vec_push(&line->words, xstrdup(sink_string(&word)));
	}
	sink_close(&word);
	if (!error && !line->words.count)
		return diag_error(
			EUSAGE,
			"nothing follows '%s:'; write the question on that line, or end the line with \\",
			line->name);
	return error;
}

// A copy, to free, in which every line ends with \n, whether it had \r\n, \r or nothing.
static char *with_plain_line_ends(const char *text, size_t size)
{
	char *plain = xcalloc(size + 2, 1), *out = plain;

	for (size_t i = 0; i < size; i++) {
		*out++ = (char)(text[i] == '\r' ? '\n' : text[i]);
		i += text[i] == '\r' && i + 1 < size && text[i + 1] == '\n';
	}
	*out = '\n';
	return plain;
}

int question_file_parse(question_lines *lines, const char *path, const char *text, size_t size)
{
	size_t before = lines->count;
	struct reader reader = { .line = 1 };
	char *plain;
	int error = 0;

	if (memchr(text, '\0', size))
		return diag_error(
			EUSAGE, "%s is not text in UTF-8; if it is UTF-16, save it as UTF-8", path);
	reader.at = plain = with_plain_line_ends(text, size);
	do {
		if (find_word(&reader))
			error = read_question(
				&reader,
				vec_push(lines, (struct question_line){
							.origin = xasprintf("%s:%u", path,
									    reader.line) }));
	} while (!error && accept(&reader, "\n"));
	free(plain);
	if (!error && lines->count == before)
		return diag_error(
			EUSAGE,
			"%s has no questions; write a line for each, as in 'misses: count PROBE'",
			path);
	return error;
}

void question_lines_free(question_lines *lines)
{
	vec_each(line, lines) {
		vec_each(word, &line->words)
			free(*word);
		vec_free(&line->words);
		free(line->name);
		free(line->origin);
	}
	vec_free(lines);
}
