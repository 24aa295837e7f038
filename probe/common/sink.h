// Buffered output that knows exactly how many records reached their destination.
#pragma once

#include "common/memory.h"
#include "common/text.h"

struct record_end {
	uint32_t offset;
	uint64_t *drop_counter;
};

struct sink {
	char *start, *cursor, *limit;
	VEC(struct record_end) record_ends; // of the records still in the buffer
	uint64_t written, dropped;	    // records
	// If this is set when a record ends, and that record is later dropped, the counter is
	// raised too.
	uint64_t *drop_counter;
	const char *path;
	char *file; // `path` with symbolic links followed; NULL for a stream
	int fd;
	int error;     // the first failure, as a negative errno; later records are dropped
	bool replaces; // each flush is the file's whole new content
	bool is_terminal, has_colour;
	bool is_pending; // the file has not been touched yet
};

// A NULL path or "-" is stdout. Opening only checks that a file can be written: it stays as it is
// until sink_start. A stream, such as a pipe or /dev/stdout, is never emptied or made private.
int sink_open(struct sink *sink, const char *path);
// For a file that a collector reads: world-readable, and replaced atomically by each sink_flush.
int sink_open_replacing(struct sink *sink, const char *path);
// For text that is put together and read back; it is never written anywhere.
void sink_open_memory(struct sink *sink);
// Makes or empties the file, readable by its owner alone. The first flush of a whole record does so
// too, as does closing. Later calls do nothing.
void sink_start(struct sink *sink);
// A failure to write also requests a stop.
void sink_flush(struct sink *sink);
// Flushes, and reports a failure to write. A closed pipe is no failure.
int sink_close(struct sink *sink);
// Closes the sink of a run that was refused. Unless it has started, the file stays as it was.
void sink_discard(struct sink *sink);

void sink_grow(struct sink *sink, size_t size);

// Room for `size` bytes. Write there, then set sink->cursor to the end of what was written.
static inline char *sink_reserve(struct sink *sink, size_t size)
{
	if ((size_t)(sink->limit - sink->cursor) < size)
		sink_grow(sink, size);
	return sink->cursor;
}

static inline void sink_bytes(struct sink *sink, const void *bytes, size_t size)
{
	sink->cursor = mempcpy(sink_reserve(sink, size), bytes, size);
}

static inline void sink_text(struct sink *sink, const char *text)
{
	sink_bytes(sink, text, strlen(text));
}

// What a memory sink holds, as a C string. It is valid until the next write.
static inline char *sink_string(struct sink *sink)
{
	*sink_reserve(sink, 1) = '\0';
	return sink->start;
}

// Empties a memory sink.
static inline void sink_clear(struct sink *sink)
{
	sink->cursor = sink->start;
}

static inline void sink_u64(struct sink *sink, uint64_t value)
{
	sink->cursor = text_u64(sink_reserve(sink, TEXT_NUMBER_MAX), value);
}

static inline void sink_escaped(struct sink *sink, const void *bytes, size_t size,
				enum escape style)
{
	sink->cursor = text_escape(sink_reserve(sink, TEXT_ESCAPED_MAX(size)), bytes, size, style);
}

enum style { STYLE_PLAIN, STYLE_HEADING, STYLE_FAINT, STYLE_PROCESS, STYLE_PROBE, STYLE_AMOUNT };

// Whether NO_COLOR and TERM allow colour.
bool sink_colour_is_wanted(void);
// The escape sequence that starts a style; "" unless the sink is a terminal that takes colour.
const char *sink_style_code(const struct sink *sink, enum style style);

static inline void sink_style(struct sink *sink, enum style style)
{
	if (sink->has_colour)
		sink_text(sink, sink_style_code(sink, style));
}

// Escapes the text for a terminal. Returns how many columns it takes there.
size_t sink_styled(struct sink *sink, enum style style, const char *text);
// Adds spaces to a cell of `used` columns until it is `width` wide.
void sink_pad(struct sink *sink, size_t used, size_t width);
// Appends the text as a JSON string, with its quotes.
void sink_json_string(struct sink *sink, const char *text);
PRINTF_LIKE(2) void sink_printf(struct sink *sink, const char *format, ...);
// Counts what was appended as one record, and flushes once enough has gathered.
void sink_end_record(struct sink *sink);
