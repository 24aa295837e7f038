#include "recording/writer.h"

#include "common/stop.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <utlist.h>

// So a killed run loses less than a second.
#define BLOCK_AGE_NS (400 * NS_PER_MS)
// The ring must not fill while much is written.
enum { BYTES_AT_ONCE = 2 << 20 };
// --last keeps at most this fraction more than was asked for.
enum { BLOCKS_IN_WINDOW = 16 };

struct kept_block {
	struct kept_block *prev, *next;
	struct block block;
	char *bytes;
};

static int refuse_existing(const char *path)
{
	return diag_error(EEXIST, "%s exists; name another file, or add --force to replace it",
			  path);
}

static bool has_content(const char *file)
{
	struct stat status;

	return !stat(file, &status) && status.st_size;
}

int writer_open(struct writer *writer, const struct writer_options *options)
{
	const char *path = options->path;
	int error;

	*writer =
		(struct writer){ .options = *options, .file.fd = -1, .encoder = hit_encoder_new() };
	if ((error = outfile_check(&writer->file, strcmp(path, "-") ? path : "/dev/stdout", false)))
		return diag_error(-error, "cannot write %s: %s; choose another place with -o", path,
				  strerror(-error));
	if (isatty(writer->file.fd))
		return diag_error(EUSAGE, "a recording is not for a terminal; name a file with -o");
	if (writer->file.file && !options->replaces && has_content(writer->file.file))
		return refuse_existing(path);
	if (getrandom(&writer->recording_id, sizeof writer->recording_id, GRND_INSECURE) < 0)
		return diag_errno("cannot get random numbers: %m");
	return 0;
}

static void fail(struct writer *writer, int error)
{
	writer->error = error;
	stop_request();
}

static void fail_to_write(struct writer *writer, int cause)
{
	fail(writer,
	     diag_error(cause, "cannot write %s: %s%s", writer->options.path, strerror(cause),
			writer->written ? "; what it has so far can be read" : ""));
}

// A write that blocks is interrupted each second once a signal has asked for a stop.
static void write_bytes(struct writer *writer, const char *bytes, size_t size)
{
	for (int interruptions = 0; size && !writer->error;) {
		ssize_t done = write(writer->file.fd, bytes, size);

		if (done >= 0) {
			bytes += done;
			size -= done;
			writer->file_size += done;
		} else if (errno != EINTR || (stop_signal() && ++interruptions > STOP_PATIENCE_S)) {
			fail_to_write(writer, errno);
		}
	}
}

// Whoever has run sudo is to read the recording without it.
static int give_to_sudo_user(int fd)
{
	const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");

	return uid && gid ? fchown(fd, strtoul(uid, NULL, 10), strtoul(gid, NULL, 10)) : 0;
}

// The file is always a new one, so that nobody else can have it open.
static void create_file(struct writer *writer)
{
	const char *file = writer->file.file;

	if (writer->options.replaces || !has_content(file))
		unlink(file);
	writer->file.fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (writer->file.fd >= 0)
		give_to_sudo_user(writer->file.fd);
	else if (errno == EEXIST && !writer->options.replaces)
		fail(writer, refuse_existing(writer->options.path));
	else
		fail_to_write(writer, errno);
}

// Frees the bytes.
static void write_block(struct writer *writer, struct block *block, char *bytes)
{
	if (bytes) {
		block->recording_id = writer->recording_id;
		block->hits_before = writer->written;
		block_header_write(bytes, block);
		write_bytes(writer, bytes, BLOCK_HEADER_SIZE + block->stored_size);
	} else if (!writer->error) {
		fail_to_write(writer, ENOMEM);
	}
	*(writer->error ? &writer->unwritten : &writer->written) += block->hit_count;
	free(bytes);
}

static void write_contents(struct writer *writer)
{
	struct block block = { .kind = BLOCK_CONTENTS };
	struct sink message;
	size_t size;

	sink_open_memory(&message);
	contents_encode(&message, &writer->contents, writer->gaps);
	size = message.cursor - message.start;
	if (size <= BLOCK_RAW_MAX)
		write_block(writer, &block,
			    block_compress(&writer->codec, &block, message.start, size));
	else if (!writer->error)
		fail(writer, diag_error(E2BIG, "too many probes for one recording; name fewer"));
	sink_close(&message);
	writer->needs_second_copy = writer->has_new_contents;
	writer->has_new_contents = false;
}

void writer_start(struct writer *writer)
{
	char header[RECORDING_HEADER_SIZE];

	if (writer->has_started)
		return;
	writer->has_started = true;
	if (writer->file.file)
		create_file(writer);
	recording_header_write(header);
	write_bytes(writer, header, sizeof header);
	write_contents(writer);
}

// New contents go before the hits that need them, and again after those, in case of damage.
static void write_hits(struct writer *writer, struct block *block, char *bytes)
{
	writer_start(writer);
	if (writer->has_new_contents)
		write_contents(writer);
	write_block(writer, block, bytes);
	if (writer->needs_second_copy)
		write_contents(writer);
}

static struct kept_block take_oldest(struct writer *writer)
{
	struct kept_block *oldest = writer->kept, copy = *oldest;

	DL_DELETE(writer->kept, oldest);
	free(oldest);
	writer->kept_count--;
	writer->kept_size -= sizeof copy + copy.block.stored_size;
	return copy;
}

static void expire_oldest(struct writer *writer)
{
	struct kept_block oldest = take_oldest(writer);

	writer->expired += oldest.block.hit_count;
	writer->has_hole = true;
	free(oldest.bytes);
}

static void write_oldest(struct writer *writer)
{
	struct kept_block oldest = take_oldest(writer);
	struct block hole = { .kind = BLOCK_HOLE };

	if (writer->has_hole && writer->written)
		write_block(writer, &hole, block_compress(&writer->codec, &hole, "", 0));
	writer->has_hole = false;
	write_hits(writer, &oldest.block, oldest.bytes);
	writer->due_count--;
}

static void keep(struct writer *writer, const struct block *block, char *bytes)
{
	struct kept_block *kept = xcalloc(1, sizeof *kept);

	*kept = (struct kept_block){ .block = *block, .bytes = bytes };
	DL_APPEND(writer->kept, kept);
	writer->kept_count++;
	writer->kept_size += sizeof *kept + block->stored_size;
	while (writer->kept && writer->due_count && writer->kept_size > KEPT_BYTES_MAX)
		write_oldest(writer);
	if (writer->kept_size > KEPT_BYTES_MAX && !writer->has_said_too_large) {
		diag_note(
			"the hits of --last take more than %d MiB, so fewer are kept; narrow with --if",
			KEPT_BYTES_MAX >> 20);
		writer->has_said_too_large = true;
	}
	while (writer->kept && writer->kept_size > KEPT_BYTES_MAX)
		expire_oldest(writer);
}

void writer_finish_block(struct writer *writer)
{
	struct block block = { .kind = BLOCK_HITS,
			       .first_ns = writer->now_ns,
			       .last_ns = writer->now_ns,
			       .lost = writer->lost };
	struct wire raw;
	char *bytes;

	if (!writer->block_due_ns)
		return;
	raw = hit_encoder_finish(writer->encoder, &block);
	bytes = block_compress(&writer->codec, &block, raw.at, wire_size(&raw));
	writer->block_due_ns = 0;
	writer->lost = 0;
	if (writer->options.last_ns && bytes)
		keep(writer, &block, bytes);
	else
		write_hits(writer, &block, bytes);
}

void writer_start_block(struct writer *writer, uint64_t time_ns)
{
	writer_finish_block(writer);
	writer->block_due_ns =
		time_ns + MIN(BLOCK_AGE_NS, writer->options.last_ns / BLOCKS_IN_WINDOW ?: NEVER);
}

void writer_add_bare(struct writer *writer, const struct bare_hit *hits, size_t count,
		     uint32_t flags)
{
	for (size_t done = 0; done < count;) {
		if (hits[done].time_ns >= writer->block_due_ns)
			writer_start_block(writer, hits[done].time_ns);
		done += hit_encoder_add_bare(writer->encoder, hits + done, count - done, flags,
					     writer->block_due_ns);
		if (hit_encoder_is_full(writer->encoder))
			writer_finish_block(writer);
	}
}

void writer_add_lost(struct writer *writer, uint64_t count)
{
	if (!writer->block_due_ns)
		writer_start_block(writer, writer->now_ns);
	writer->lost += count;
}

static void expire(struct writer *writer)
{
	uint64_t start_ns = writer->now_ns - MIN(writer->options.last_ns, writer->now_ns);

	while (!writer->due_count && !writer->is_held && writer->kept &&
	       writer->kept->block.last_ns < start_ns)
		expire_oldest(writer);
}

// Once all that was due is written, the file is a whole recording that ends at the time of saving.
static void write_due(struct writer *writer, uint64_t most_bytes)
{
	for (uint64_t start = writer->file_size;
	     writer->kept && writer->due_count && writer->file_size - start < most_bytes;)
		write_oldest(writer);
	if (writer->due_count || !writer->saved_until_ns)
		return;
	writer_start(writer);
	writer->contents.end_ns = writer->saved_until_ns;
	write_contents(writer);
	writer->contents.end_ns = writer->saved_until_ns = 0;
}

uint64_t writer_advance(struct writer *writer, uint64_t now_ns)
{
	writer->now_ns = now_ns;
	if (now_ns >= writer->block_due_ns)
		writer_finish_block(writer);
	write_due(writer, BYTES_AT_ONCE);
	expire(writer);
	return writer->due_count ? now_ns : writer->block_due_ns ?: NEVER;
}

void writer_hold(struct writer *writer)
{
	writer->is_held = true;
}

void writer_save(struct writer *writer, uint64_t now_ns)
{
	uint64_t start_ns = now_ns - MIN(writer->options.last_ns, now_ns);

	writer->now_ns = now_ns;
	writer_finish_block(writer);
	expire(writer);
	writer->is_held = false;
	if (writer->options.last_ns && !writer->written && !writer->due_count) {
		start_ns = MIN(start_ns, writer->kept ? writer->kept->block.first_ns : NEVER);
		writer->contents.start_ns = MAX(writer->contents.start_ns, start_ns);
		writer->has_new_contents = true;
	}
	writer->due_count = writer->kept_count;
	writer->saved_until_ns = writer->now_ns;
}

int writer_finish(struct writer *writer, uint64_t now_ns)
{
	writer_save(writer, now_ns);
	write_due(writer, UINT64_MAX);
	if (writer->file.fd >= 0 && close(writer->file.fd) && !writer->error)
		fail_to_write(writer, errno);
	writer->file.fd = -1;
	return writer->error;
}

void writer_free(struct writer *writer)
{
	while (writer->kept)
		expire_oldest(writer);
	if (writer->file.fd >= 0)
		close(writer->file.fd);
	free(writer->file.file);
	hit_encoder_free(writer->encoder);
	codec_free(&writer->codec);
	contents_free(&writer->contents);
}
