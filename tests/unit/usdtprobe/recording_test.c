// Recordings as files: what is written is read again, whatever has happened to the rest.
#include "recording/recordings.h"
#include "recording/writer.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define START_NS (1000 * NS_PER_S)
#define STEP_NS (10 * NS_PER_MS)
#define UNIX_NS (1700000000 * NS_PER_S)

enum { HITS = 400, HITS_IN_BLOCK = 40 };

struct file {
	int fd;
	char path[32];
	struct gaps gaps;
	struct writer writer;
};

static void add_site(struct contents *contents)
{
	static const struct type text = { .kind = TYPE_POINTER, .target = &type_char };
	struct recorded_value values[] = {
		{ .role = VALUE_ARGUMENT,
		  .type = &type_s64,
		  .operand = { .kind = OPERAND_MEMORY, .size = 8 } },
		{ .role = VALUE_ARGUMENT,
		  .text = VALUE_STRING,
		  .type = &text,
		  .operand = { .kind = OPERAND_MEMORY, .size = 8 } },
		{ .role = 1000, .text = VALUE_STRING }, // as a later release may add one
	};
	struct recorded_site site = { .provider = "demo",
				      .name = "hit",
				      .pointer_size = 8,
				      .values = { .items = values, .count = LENGTH(values) } };
	struct sink message;

	sink_open_memory(&message);
	site_encode(&message, &site);
	wire_add_string(&message, 1000, "a field of a later release");
	cr_assert(contents_add_site(contents,
				    (struct wire){ .at = message.start, .end = message.cursor }));
	sink_close(&message);
}

static void open_file(struct file *file, uint64_t last_ns, uint64_t unix_ns)
{
	*file = (struct file){ .fd = memfd_create("recording", 0) };
	snprintf(file->path, sizeof file->path, "/proc/self/fd/%d", file->fd);
	cr_assert_eq(writer_open(&file->writer, &(struct writer_options){ .path = file->path,
									  .last_ns = last_ns }),
		     0);
	file->writer.gaps = &file->gaps;
	file->writer.contents.start_ns = START_NS;
	vec_push(&file->writer.contents.clock, (struct clock_reading){ START_NS, unix_ns });
	add_site(&file->writer.contents);
	file->writer.has_new_contents = true;
	writer_start(&file->writer);
}

static uint64_t mixed(uint64_t n)
{
	n = (n + 1) * 0x9e3779b97f4a7c15;
	return n ^ n >> 29;
}

// Hit number n, which is all in this.
struct sample {
	struct recorded_hit hit;
	struct recorded_thread thread;
	uint64_t numbers[3];
	struct recorded_text texts[3];
};

static void make_sample(struct sample *sample, uint64_t n)
{
	static const char bytes[] = "some text\0with a NUL, \xff and more";
	static const uint16_t flags[] = { 0, 0, 0, TEXT_CUT, TEXT_UNKNOWN, TEXT_DOUBTFUL };
	uint64_t chance = mixed(n);

	*sample = (struct sample){
		// Two of the threads have the same place in the writer's cache.
		.thread = { .pid = 7,
			    .tid = 7 + chance % 3 * 512,
			    .uid = chance % 50 == 0,
			    .comm = "fifteen letters",
			    .start = chance % 70 == 0,
			    .stack_pointer = chance >> 20,
			    .runnable_ns = n / 9,
			    .sleeping_ns = n / 7 },
		.numbers = { n, chance >> chance % 64, -n },
		.texts = { [1] = { .bytes = bytes + chance % 2,
				   .length = chance / 8 % 4 * 10,
				   .flags = flags[chance / 64 % LENGTH(flags)] },
			   [2] = { .bytes = bytes, .length = n % 3 } },
	};
	sample->hit = (struct recorded_hit){ .cpu = chance / 4 % 2,
					     .time_ns = START_NS + n * STEP_NS,
					     .address = chance % 5,
					     .thread = &sample->thread,
					     .unknown_numbers = chance % 11 ? 0 : 2,
					     .numbers = sample->numbers,
					     .texts = sample->texts };
}

static void add_hits(struct file *file, uint64_t first, uint64_t end)
{
	for (struct sample sample; first < end; first++) {
		make_sample(&sample, first);
		writer_add(&file->writer, file->writer.contents.sites.items[sample.hit.site],
			   &sample.hit);
		writer_advance(&file->writer, sample.hit.time_ns);
	}
}

static void finish(struct file *file, uint64_t hit_count)
{
	cr_assert_eq(writer_finish(&file->writer, START_NS + hit_count * STEP_NS), 0);
	writer_free(&file->writer);
}

static size_t make_file(struct file *file)
{
	open_file(file, 0, UNIX_NS);
	add_hits(file, 0, HITS);
	finish(file, HITS);
	return lseek(file->fd, 0, SEEK_END);
}

static bool is_as_written(const struct recorded_hit *hit)
{
	const struct recorded_text *text = &hit->texts[1];
	struct sample sample;

	make_sample(&sample, hit->numbers[0]);
	return hit->time_ns == sample.hit.time_ns && hit->cpu == sample.hit.cpu &&
	       hit->address == sample.hit.address &&
	       hit->unknown_numbers == sample.hit.unknown_numbers &&
	       !memcmp(hit->numbers, sample.numbers, sizeof sample.numbers) &&
	       hit->thread->tid == sample.thread.tid && hit->thread->uid == sample.thread.uid &&
	       hit->thread->start == sample.thread.start &&
	       !strcmp(hit->thread->comm, sample.thread.comm) &&
	       hit->thread->stack_pointer == sample.thread.stack_pointer &&
	       hit->thread->runnable_ns == sample.thread.runnable_ns &&
	       hit->thread->sleeping_ns == sample.thread.sleeping_ns &&
	       (sample.texts[1].flags == TEXT_UNKNOWN
			? text->flags & TEXT_UNKNOWN
			: text->flags == sample.texts[1].flags &&
				  text->length == sample.texts[1].length &&
				  !memcmp(text->bytes, sample.texts[1].bytes, text->length));
}

struct reading {
	int error;
	uint64_t count, first, last, damaged_blocks, damaged_hits, start_ns;
	bool is_cut;
};

// Each hit must be as it was written, in its order, and say so if any before it are missing.
static struct reading read_file(const struct file *file)
{
	struct recording recording;
	struct reading reading = { .error = recording_open(&recording, file->path) };

	recording_rewind(&recording, 0, NEVER);
	for (const struct recorded_hit *hit;
	     !reading.error && (hit = recording_next(&recording));) {
		if (!is_as_written(hit) ||
		    (reading.count &&
		     (hit->numbers[0] <= reading.last ||
		      (hit->numbers[0] > reading.last + 1) != (hit->flags == HIT_FOLLOWS_GAP))))
			cr_assert_fail("the hit after %d others is wrong", (int)reading.count);
		reading.last = hit->numbers[0];
		reading.first = reading.count++ ? reading.first : reading.last;
	}
	reading.is_cut = recording.is_cut;
	reading.start_ns = recording.start_ns;
	reading.damaged_blocks = recording.damaged_blocks;
	reading.damaged_hits = recording.damaged_hits;
	recording_close(&recording);
	return reading;
}

Test(recording, every_hit_is_read_as_it_was_written)
{
	struct file file;
	struct reading reading;

	make_file(&file);
	reading = read_file(&file);
	cr_assert(!reading.error && reading.count == HITS && !reading.is_cut &&
		  !reading.damaged_blocks);
}

Test(recording, a_file_that_is_cut_anywhere_says_so_and_has_its_whole_blocks)
{
	struct file file;
	uint64_t count = HITS;

	for (off_t size = (off_t)make_file(&file) - 1; size > 400; size -= 13) {
		struct reading reading;

		cr_assert_eq(ftruncate(file.fd, size), 0);
		reading = read_file(&file);
		cr_assert(!reading.error && reading.is_cut && !reading.damaged_blocks);
		cr_assert(reading.count == count || reading.count == count - HITS_IN_BLOCK);
		count = reading.count;
	}
}

static void assert_one_block_at_most_is_lost(const struct file *file, size_t at)
{
	struct reading reading = read_file(file);

	cr_assert(!reading.error && (reading.damaged_blocks || reading.is_cut), "at %zu", at);
	cr_assert(reading.count >= HITS - HITS_IN_BLOCK &&
			  reading.count + reading.damaged_hits == HITS,
		  "at %zu", at);
}

Test(recording, a_changed_or_missing_byte_costs_its_block_alone)
{
	struct file file;
	size_t size = make_file(&file);
	char *bytes = xcalloc(1, size);

	cr_assert_eq(pread(file.fd, bytes, size, 0), (ssize_t)size);
	for (size_t at = RECORDING_HEADER_SIZE; at < size; at += 29) {
		cr_assert_eq(pwrite(file.fd, &(char){ (char)(bytes[at] ^ 4) }, 1, at), 1);
		assert_one_block_at_most_is_lost(&file, at);
		cr_assert_geq(pwrite(file.fd, bytes + at + 1, size - at - 1, at), 0);
		cr_assert_eq(ftruncate(file.fd, size - 1), 0);
		assert_one_block_at_most_is_lost(&file, at);
		cr_assert_eq(pwrite(file.fd, bytes, size, 0), (ssize_t)size);
	}
	free(bytes);
}

Test(recording, the_flight_recorder_writes_only_the_time_before_each_save)
{
	const uint64_t last_hits = 32;
	struct reading reading;
	struct file file;

	open_file(&file, last_hits * STEP_NS, UNIX_NS);
	add_hits(&file, 0, 100);
	cr_assert(file.writer.kept_count <= 18 && !read_file(&file).count);
	writer_save(&file.writer, START_NS + 100 * STEP_NS);
	add_hits(&file, 100, 200);
	reading = read_file(&file);
	cr_assert(reading.first == 100 - last_hits && reading.last == 99 && !reading.is_cut);
	cr_assert_eq(reading.start_ns, START_NS + reading.first * STEP_NS);

	// What a slow span has asked for stays until it is saved.
	writer_hold(&file.writer);
	add_hits(&file, 200, 300);
	cr_assert_eq(file.writer.written + file.writer.expired, 166);
	finish(&file, 300);
	reading = read_file(&file);
	cr_assert(reading.count == last_hits + 134 && reading.last == 299 &&
		  !reading.damaged_blocks);
}

Test(recording, files_are_moved_onto_one_clock_by_their_wall_clocks)
{
	struct recordings recordings;
	struct file late, early;

	open_file(&late, 0, UNIX_NS + 5 * NS_PER_S);
	finish(&late, 100);
	open_file(&early, 0, UNIX_NS);
	finish(&early, 100);
	cr_assert_eq(recordings_open(&recordings, (const char *[]){ late.path, early.path }, 2), 0);
	cr_assert(recordings.files.items[0]->shift_ns == 5 * NS_PER_S &&
		  !recordings.files.items[1]->shift_ns);
	cr_assert(recordings.start_ns == START_NS && recordings.end_ns == START_NS + 6 * NS_PER_S);
	cr_assert_eq(recordings_time_at(&recordings, UNIX_NS + 7), START_NS + 7);
	recordings_close(&recordings);
}

Test(recording, what_only_a_later_release_can_read_is_refused)
{
	struct file file;

	open_file(&file, 0, UNIX_NS);
	file.writer.contents.needs = xstrdup("encryption");
	finish(&file, 0);
	cr_assert_eq(read_file(&file).error, -ENOTSUP);
}

Test(recording, a_small_description_cannot_take_much_memory)
{
	struct contents contents = { 0 };
	struct sink site;

	sink_open_memory(&site);
	site_encode(&site,
		    &(struct recorded_site){ .provider = "", .name = "", .pointer_size = 8 });
	for (int i = 0; i < SITE_VALUES_MAX; i++)
		wire_add_bytes(&site, 6, NULL, 0); // an empty value
	while (contents_add_site(&contents, (struct wire){ .at = site.start, .end = site.cursor }))
		continue;
	cr_assert(contents.sites.count &&
		  contents.sites.count * SITE_VALUES_MAX * sizeof(struct recorded_value) <
			  65 << 20);
	contents_free(&contents);
	sink_close(&site);
}

Test(recording, stacks_lose_their_lines_for_a_question_without_them)
{
	const char *const frames[] = { "leaf at a b.c:12 (inlined)", "outer at b.c:7",
				       "lib.so+0x12" };
	struct stack *stack = xcalloc(1, sizeof *stack + sizeof frames);
	struct recorded_stacks stacks = { 0 };
	const struct stack *whole, *plain;
	struct sink message;

	*stack = (struct stack){ .depth = LENGTH(frames), .is_cut = true };
	memcpy(stack->frames, frames, sizeof frames);
	sink_open_memory(&message);
	stack_encode(&message, stack);
	whole = stack_decode(&stacks, (struct wire){ .at = message.start, .end = message.cursor },
			     false);
	plain = stack_decode(&stacks, (struct wire){ .at = message.start, .end = message.cursor },
			     true);
	cr_assert(whole->is_cut && whole->depth == 3 && !strcmp(whole->frames[0], frames[0]));
	cr_assert(!strcmp(plain->frames[0], "leaf") && !strcmp(plain->frames[1], "outer") &&
		  plain->frames[2] == whole->frames[2]);
	recorded_stacks_free(&stacks);
	sink_close(&message);
	free(stack);
}
