#include "common/sink.h"

#include "common/outfile.h"
#include "common/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

// Small enough to stay in the CPU's cache between formatting and write.
enum { FLUSH_SIZE = 128 * 1024 };

bool sink_colour_is_wanted(void)
{
	return !*(getenv("NO_COLOR") ?: "") && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

static void sink_init(struct sink *sink, const char *path, int fd)
{
	*sink = (struct sink){ .path = path, .fd = fd, .is_terminal = isatty(fd) };
	sink->has_colour = sink->is_terminal && sink_colour_is_wanted();
	sink_grow(sink, FLUSH_SIZE);
}

void sink_open_memory(struct sink *sink)
{
	*sink = (struct sink){ .fd = -1 };
	sink_grow(sink, 256);
}

static int open_path(struct sink *sink, const char *path, bool replaces)
{
	struct outfile outfile;
	int error;

	if (!path || strcmp(path, "-") == 0) {
		sink_init(sink, "the output", STDOUT_FILENO);
		return 0;
	}
	error = outfile_check(&outfile, path, replaces);
	if (error)
		return diag_error(-error,
				  "cannot write %s: %s; choose another place for the output", path,
				  strerror(-error));
	sink_init(sink, path, outfile.fd);
	sink->file = outfile.file;
	sink->is_pending = outfile.file != NULL;
	sink->replaces = replaces && outfile.file;
	return 0;
}

int sink_open(struct sink *sink, const char *path)
{
	return open_path(sink, path, false);
}

int sink_open_replacing(struct sink *sink, const char *path)
{
	return open_path(sink, path, true);
}

// Returns how many bytes were written. If that is less than `size`, sink->error says why.
static size_t write_buffer(struct sink *sink, int fd, size_t size)
{
	size_t done = 0;
	int interruptions = 0;

	while (done < size && !sink->error) {
		ssize_t step = write(fd, sink->start + done, size - done);

		if (step >= 0) {
			done += step;
			interruptions = 0;
		} else if (errno == EAGAIN) {
			struct pollfd writable = { .fd = fd, .events = POLLOUT };

			interruptions += poll(&writable, 1, -1) < 0;
		} else if (errno == EINTR) {
			interruptions++;
		} else {
			sink->error = -errno;
		}
		if (stop_signal() && interruptions > STOP_PATIENCE_S)
			sink->error = -ETIMEDOUT;
	}
	return done;
}

// Writes a temporary file and renames it, so that a reader sees either the old or the new content.
static size_t replace_file(struct sink *sink, size_t size)
{
	AUTO_CLOSE int fd = -1;
	char *draft;

	if (sink->error)
		return 0;
	fd = outfile_open_draft(sink->file, &draft);
	if (fd < 0)
		sink->error = fd;
	else
		write_buffer(sink, fd, size);
	if (!sink->error && (fchmod(fd, 0644) || rename(draft, sink->file)))
		sink->error = -errno;
	if (fd >= 0 && sink->error)
		unlink(draft);
	free(draft);
	return sink->error ? 0 : size;
}

static void start_writing(struct sink *sink)
{
	struct stat status;

	sink->fd = open(sink->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600);
	if (sink->fd < 0)
		sink->error = -errno;
	else if (!fstat(sink->fd, &status) && S_ISREG(status.st_mode))
		fchmod(sink->fd, 0600); // O_CREAT leaves the mode of an existing file as it is
}

static void start_replacing(struct sink *sink)
{
	// We followed the symbolic link ourselves, which bypasses fs.protected_symlinks. Opening it
	// lets the kernel refuse a link that another user has planted in /tmp.
	if (strcmp(sink->path, sink->file) != 0) {
		AUTO_CLOSE int fd = open(sink->path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);

		if (fd < 0 || !outfile_is_open_as(sink->file, fd))
			sink->error = fd < 0 ? -errno : -ESTALE;
	}
	if (sink->cursor == sink->start)
		replace_file(sink, 0);
}

void sink_start(struct sink *sink)
{
	if (!sink->is_pending)
		return;
	sink->is_pending = false;
	(sink->replaces ? start_replacing : start_writing)(sink);
	if (sink->error)
		stop_request();
}

// A full disk leaves part of a record, which would spoil the file for its readers.
static void remove_tail(int fd, size_t size)
{
	off_t end = lseek(fd, 0, SEEK_CUR);
	struct stat status;

	// Other processes may append to the same file, so cut it only if our bytes are its last.
	if (end >= (off_t)size && fstat(fd, &status) == 0 && status.st_size == end &&
	    ftruncate(fd, end - (off_t)size) == 0)
		lseek(fd, 0, SEEK_END);
}

void sink_flush(struct sink *sink)
{
	size_t size = sink->cursor - sink->start, done, whole = sink->record_ends.count;

	// A heading without a record must not create the file, as the run may still be refused.
	if (!size || !sink->path || (sink->is_pending && !whole))
		return;
	sink_start(sink);
	done = sink->replaces ? replace_file(sink, size) : write_buffer(sink, sink->fd, size);
	while (whole && sink->record_ends.items[whole - 1].offset > done)
		whole--;
	if (sink->error) {
		if (done)
			remove_tail(sink->fd,
				    done - (whole ? sink->record_ends.items[whole - 1].offset : 0));
		stop_request();
	}
	sink->written += whole;
	sink->dropped += sink->record_ends.count - whole;
	for (size_t i = whole; i < sink->record_ends.count; i++)
		if (sink->record_ends.items[i].drop_counter)
			++*sink->record_ends.items[i].drop_counter;
	sink->record_ends.count = 0;
	sink->cursor = sink->start;
}

void sink_discard(struct sink *sink)
{
	if (sink->fd > STDOUT_FILENO && close(sink->fd) && !sink->error)
		sink->error = -errno;
	free(sink->start);
	free(sink->file);
	vec_free(&sink->record_ends);
}

int sink_close(struct sink *sink)
{
	sink_start(sink);
	sink_flush(sink);
	sink_discard(sink);
	if (sink->error == -ETIMEDOUT)
		return diag_error(ETIMEDOUT,
				  "gave up on %s, which nothing reads; the rest counts as lost",
				  sink->path);
	if (sink->error && sink->error != -EPIPE)
		return diag_error(-sink->error,
				  "cannot write %s: %s; make room or choose another place for it",
				  sink->path, strerror(-sink->error));
	return 0;
}

void sink_grow(struct sink *sink, size_t size)
{
	size_t used = sink->cursor - sink->start, capacity = 2 * (used + size);

	sink->start = xreallocarray(sink->start, capacity, 1);
	sink->cursor = sink->start + used;
	sink->limit = sink->start + capacity;
}

const char *sink_style_code(const struct sink *sink, enum style style)
{
	static const char *const codes[] = {
		[STYLE_PLAIN] = "\033[0m",  [STYLE_HEADING] = "\033[1m",
		[STYLE_FAINT] = "\033[2m",  [STYLE_PROCESS] = "\033[32m",
		[STYLE_PROBE] = "\033[36m", [STYLE_AMOUNT] = "\033[33m",
	};

	return sink->has_colour ? codes[style] : "";
}

size_t sink_styled(struct sink *sink, enum style style, const char *text)
{
	size_t start, columns;

	sink_style(sink, style);
	start = sink->cursor - sink->start;
	sink_escaped(sink, text, strlen(text), ESCAPE_BARE);
	columns = text_columns(sink->start + start, sink->cursor - sink->start - start);
	sink_style(sink, STYLE_PLAIN);
	return columns;
}

void sink_pad(struct sink *sink, size_t used, size_t width)
{
	size_t missing = width > used ? width - used : 0;

	sink->cursor = (char *)memset(sink_reserve(sink, missing), ' ', missing) + missing;
}

void sink_json_string(struct sink *sink, const char *text)
{
	sink_text(sink, "\"");
	sink_escaped(sink, text, strlen(text), ESCAPE_JSON);
	sink_text(sink, "\"");
}

void sink_printf(struct sink *sink, const char *format, ...)
{
	for (size_t room = 256;;) {
		va_list arguments;
		size_t length;

		va_start(arguments, format);
		length = vsnprintf(sink_reserve(sink, room), room, format, arguments);
		va_end(arguments);
		if (length < room) {
			sink->cursor += length;
			return;
		}
		room = length + 1;
	}
}

void sink_end_record(struct sink *sink)
{
	uint32_t used = sink->cursor - sink->start;

	if (!sink->path)
		return;
	vec_push(&sink->record_ends, (struct record_end){ used, sink->drop_counter });
	if (used >= FLUSH_SIZE && !sink->replaces)
		sink_flush(sink);
}
