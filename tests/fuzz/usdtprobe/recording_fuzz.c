// Any file is refused or read, and whatever it says can be asked about and shown.
//
// A checksum would stop nearly every change. So an input that does not start as a recording does is
// the plain bytes of two blocks: two bytes with the size of the contents, those, and then hits.
#include "cli/replay.h"
#include "output/lines.h"
#include "questions.h"

#include <assert.h>
#include <stdio.h>
#include <sys/mman.h>

enum { HITS_TRIED = 64 };

static char path[32];
static int fd;

static void set_up(void)
{
	fd = memfd_create("recording", 0);
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	ASK("--string-max", "64", "*", "tracepoint:*:*", "func:*", "func:*:return");
	ASK("--string-max", "64", "--stack", "hit(long n, char *text)");
	ASK("--string-max", "64", "--format", "json", "flow", "begin..end,order,func:*,syscall:*");
	ASK("--string-max", "64", "flow", "work", "--breakdown", "cpu", "--stack");
	request.output.format = FORMAT_JSON;
	diag_set_printer(NULL);
}

static void append(const void *bytes, size_t size)
{
	ssize_t written = write(fd, bytes, size);

	assert(written == (ssize_t)size);
}

static void append_block(struct block block, const uint8_t *raw, size_t size)
{
	static struct codec codec;
	char *bytes = block_compress(&codec, &block, raw, size);

	block_header_write(bytes, &block);
	append(bytes, BLOCK_HEADER_SIZE + block.stored_size);
	free(bytes);
}

static void write_file(const uint8_t *data, size_t size)
{
	size_t contents_size = size < 2 ? 0 : MIN((size_t)(data[0] | data[1] << 8), size - 2);
	char header[RECORDING_HEADER_SIZE];

	recording_header_write(header);
	if (size < sizeof header || !memcmp(data, header, RECORDING_MAGIC_SIZE)) {
		append(data, size);
		return;
	}
	append(header, sizeof header);
	append_block((struct block){ .kind = BLOCK_CONTENTS }, data + 2, contents_size);
	append_block((struct block){ .kind = BLOCK_HITS,
				     .hit_count = HITS_TRIED,
				     .last_ns = INT64_MAX - 1 },
		     data + 2 + contents_size, size - 2 - contents_size);
}

static void show(void *lines, const struct hit *hit, size_t record_size)
{
	(void)record_size;
	lines_write(lines, hit, NULL);
}

static void show_all(struct replay *replay)
{
	struct totals totals[QUESTIONS_MAX];
	struct timestamps timestamps;
	struct lines *lines;
	struct sink sink;

	sink_open_memory(&sink);
	timestamps_init(&timestamps, TIME_MONOTONIC);
	lines = lines_new(&(struct lines_setup){ &request.questions, NULL,
						 replay_plan(replay)->schemas, &request.output,
						 &timestamps },
			  &sink);
	replay_hits(replay, show, lines, totals);
	lines_free(lines);
	timestamps_free(&timestamps);
	sink_close(&sink);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct recordings recordings;
	struct replay *replay = NULL;

	if (!request.questions.count)
		set_up();
	if (ftruncate(fd, 0) || lseek(fd, 0, SEEK_SET))
		abort();
	write_file(data, size);
	if (!recordings_open(&recordings, &(const char *){ path }, 1) &&
	    !replay_open(&replay, &(struct replay_setup){ .recordings = &recordings,
							  .questions = &request.questions,
							  .allows_unmatched = true }))
		show_all(replay);
	replay_close(replay);
	recordings_close(&recordings);
	return 0;
}
