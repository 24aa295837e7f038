#include "recording/reader.h"

#include "elf/usdt.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

enum { SEARCH_SIZE = 1 << 16, CONTENTS_TRIED_MAX = 4 };
// Stacks are all that grows with a file, and a small one cannot make them large.
enum { STACKS_SIZE_BASE = 64 << 20, STACKS_SIZE_FACTOR = 64 };
// Each hit of a hostile block could repeat one huge text.
enum { BLOCK_SLEEP_BYTES_MAX = 4 * BLOCK_RAW_MAX };

static bool read_at(struct recording *recording, void *to, size_t size, uint64_t offset)
{
	ssize_t done = pread(recording->fd, to, size, (off_t)offset);

	if (done < 0 && !recording->error)
		recording->error = diag_errno("cannot read %s: %m", recording->path);
	return done == (ssize_t)size;
}

static char *make_room(char **buffer, size_t *room, size_t size)
{
	if (size >= *room) {
		*room = size + 1;
		*buffer = xreallocarray(*buffer, 1, *room);
	}
	return *buffer;
}

// Leaves the bytes in recording->stored, and returns whether they are intact.
static bool read_stored(struct recording *recording, const struct found_block *found)
{
	size_t size = found->block.stored_size;

	return found->offset + size <= recording->size &&
	       read_at(recording, make_room(&recording->stored, &recording->stored_room, size),
		       size, found->offset) &&
	       block_checksum(recording->stored, size) == found->block.checksum;
}

static bool read_raw(struct recording *recording, const struct found_block *found)
{
	return read_stored(recording, found) &&
	       block_decompress(
		       &recording->codec, &found->block, recording->stored,
		       make_room(&recording->raw, &recording->raw_room, found->block.raw_size));
}

// One pass over the file.
struct scan {
	struct recording *recording;
	bool has_id, is_after_gap, is_in_damage;
	uint64_t hits;		 // that the file has had so far, intact or not
	uint64_t searched_until; // the end of the last bad block in which others were sought
	uint64_t last_offset;	 // of the last intact block
	struct found_block contents[CONTENTS_TRIED_MAX]; // the last ones, in a ring
	size_t contents_count;
};

// Traced text may look like a block, but cannot know the recording's id.
static bool is_own_header(const struct scan *scan, struct block *block, const char *header)
{
	return block_header_read(block, header) &&
	       (!scan->has_id || block->recording_id == scan->recording->id);
}

// Finds the first intact header from the offset on.
static bool find_block(struct scan *scan, uint64_t offset, struct found_block *found)
{
	struct recording *recording = scan->recording;
	char bytes[SEARCH_SIZE];

	for (size_t size = BLOCK_HEADER_SIZE; offset + BLOCK_HEADER_SIZE <= recording->size;
	     offset += size - (BLOCK_HEADER_SIZE - 1), size = MIN(2 * size, sizeof bytes)) {
		size = MIN(size, recording->size - offset);
		if (!read_at(recording, bytes, size, offset))
			return false;
		for (const char *at = bytes, *end = bytes + size;
		     (at = memmem(at, end - at, BLOCK_MAGIC, BLOCK_MAGIC_SIZE)) &&
		     end - at >= BLOCK_HEADER_SIZE;
		     at++)
			if (is_own_header(scan, &found->block, at)) {
				found->offset = offset + (at - bytes) + BLOCK_HEADER_SIZE;
				return true;
			}
	}
	return false;
}

// Each header counts the hits before it, so those of a block that has left no trace are known too.
static void count_missing(struct scan *scan, uint64_t hits_so_far)
{
	if (hits_so_far <= scan->hits)
		return;
	scan->recording->damaged_hits += hits_so_far - scan->hits;
	scan->hits = hits_so_far;
	scan->is_after_gap = true;
}

static void take_block(struct scan *scan, struct found_block *found, bool follows_damage)
{
	struct recording *recording = scan->recording;
	const struct block *block = &found->block;

	recording->id = block->recording_id;
	scan->has_id = true;
	// A block that is there twice counts once.
	follows_damage |= block->hits_before != scan->hits;
	recording->damaged_blocks += follows_damage && !scan->is_in_damage;
	scan->is_in_damage = false;
	if (block->hits_before < scan->hits)
		return;
	count_missing(scan, block->hits_before);
	scan->last_offset = found->offset;
	if (block->kind == BLOCK_CONTENTS) {
		scan->contents[scan->contents_count++ % CONTENTS_TRIED_MAX] = *found;
	} else if (block->kind == BLOCK_HOLE) {
		recording->hole_count++;
		scan->is_after_gap = true;
	} else if (block->kind == BLOCK_HITS) {
		found->follows_gap = scan->is_after_gap;
		scan->is_after_gap = false;
		scan->hits += block->hit_count;
		vec_push(&recording->blocks, *found);
	}
}

// Returns where the intact blocks end.
static uint64_t scan_blocks(struct scan *scan)
{
	struct recording *recording = scan->recording;
	uint64_t offset = RECORDING_HEADER_SIZE, intact_until = offset;

	for (struct found_block found = { 0 }; find_block(scan, offset, &found);) {
		offset = found.offset + found.block.stored_size;
		if (read_stored(recording, &found)) {
			take_block(scan, &found, found.offset - BLOCK_HEADER_SIZE != intact_until);
			intact_until = offset;
			continue;
		}
		// One that the end of the file cuts short is not damaged.
		if (offset <= recording->size) {
			recording->damaged_blocks++;
			scan->is_in_damage = true;
			count_missing(scan, found.block.hits_before + found.block.hit_count);
		}
		// If bytes are missing from it, the next block starts within it.
		if (found.offset >= scan->searched_until) {
			scan->searched_until = offset;
			offset = found.offset;
		}
	}
	return intact_until;
}

// Returns the block that it has used, or NULL.
static const struct found_block *read_contents(struct recording *recording, const struct scan *scan)
{
	for (size_t i = 1; i <= MIN(scan->contents_count, CONTENTS_TRIED_MAX); i++) {
		const struct found_block *found =
			&scan->contents[(scan->contents_count - i) % CONTENTS_TRIED_MAX];

		if (read_raw(recording, found) &&
		    !contents_decode(
			    &recording->contents,
			    (struct wire){ .at = recording->raw,
					   .end = recording->raw + found->block.raw_size }))
			return found;
		contents_free(&recording->contents);
		recording->damaged_blocks++;
	}
	return NULL;
}

static int check_header(struct recording *recording)
{
	char header[RECORDING_HEADER_SIZE];
	int64_t version = read_at(recording, header, sizeof header, 0)
				  ? recording_header_read(header)
				  : -EINVAL;

	if (recording->error)
		return recording->error;
	if (version <= 0)
		return diag_error(EINVAL, "%s is %s; 'usdtprobe record' makes one", recording->path,
				  recording->size ? "not a recording of usdtprobe"
						  : "empty, and not a recording");
	if (version > RECORDING_VERSION)
		return diag_error(
			ENOTSUP,
			"%s has version %" PRId64
			" of the format, and this usdtprobe reads version %d; use a newer one",
			recording->path, version, RECORDING_VERSION);
	return 0;
}

static int open_file(struct recording *recording)
{
	const char *path = recording->path;
	struct stat status;

	recording->fd = open_regular_file(AT_FDCWD, strcmp(path, "-") ? path : "/dev/stdin");
	if (recording->fd == -EINVAL)
		return diag_error(
			EINVAL,
			"cannot read %s: it is not a regular file; -r takes a recording that is saved in one",
			path);
	if (recording->fd < 0)
		return diag_error(-recording->fd, "cannot read %s: %s%s", path,
				  strerror(-recording->fd),
				  recording->fd == -EACCES
					  ? "; only its owner can read a recording, so use chown"
					  : "");
	if (fstat(recording->fd, &status))
		return diag_errno("cannot read %s: %m", path);
	recording->size = status.st_size;
	return check_header(recording);
}

static void find_times(struct recording *recording)
{
	recording->start_ns = recording->contents.start_ns;
	recording->end_ns = MAX(recording->contents.end_ns, recording->start_ns);
	vec_each(found, &recording->blocks) {
		recording->start_ns = MIN(recording->start_ns, found->block.first_ns);
		recording->end_ns = MAX(recording->end_ns, found->block.last_ns + 1);
	}
}

int recording_open(struct recording *recording, const char *path)
{
	struct scan scan = { .recording = recording };
	const struct found_block *contents;
	uint64_t intact_until;
	int error;

	*recording = (struct recording){ .path = path };
	if ((error = open_file(recording)))
		return error;
	intact_until = scan_blocks(&scan);
	contents = read_contents(recording, &scan);
	if (recording->error)
		return recording->error;
	if (!contents)
		return diag_error(
			EBADMSG,
			"%s is cut or damaged where it describes its probes, so nothing in it can be read",
			path);
	if (recording->contents.needs)
		return diag_error(
			ENOTSUP, "%s has %.100s, which this usdtprobe cannot read; use a newer one",
			path, recording->contents.needs);
	recording->is_cut = !recording->contents.end_ns || contents->offset != scan.last_offset ||
			    intact_until != recording->size;
	find_times(recording);
	return 0;
}

void recording_close(struct recording *recording)
{
	if (recording->fd >= 0)
		close(recording->fd);
	contents_free(&recording->contents);
	recording_close_copy(recording);
}

// The blocks are copied, as a reader changes those that turn out to be damaged.
void recording_copy(struct recording *copy, const struct recording *recording)
{
	*copy = (struct recording){ .path = recording->path,
				    .size = recording->size,
				    .contents = recording->contents,
				    .start_ns = recording->start_ns,
				    .end_ns = recording->end_ns,
				    .shift_ns = recording->shift_ns,
				    .damaged_hits = recording->damaged_hits,
				    .fd = recording->fd };
	vec_each(found, &recording->blocks)
		vec_push(&copy->blocks, *found);
}

void recording_close_copy(struct recording *copy)
{
	vec_free(&copy->blocks);
	codec_free(&copy->codec);
	free(copy->stored);
	free(copy->raw);
	hit_decoder_free(&copy->decoder);
	recorded_stacks_free(&copy->stacks);
	vec_free(&copy->block_stacks);
}

void recording_rewind(struct recording *recording, uint64_t from_ns, uint64_t to_ns)
{
	recording->from_ns = from_ns;
	recording->to_ns = to_ns;
	recording->next_block = recording->decoder.hits_left = 0;
}

// The block had the right checksum, but its last hits make no sense. They are given up for good.
static void drop_hits(struct recording *recording, uint32_t count)
{
	struct found_block *found = &recording->blocks.items[recording->next_block - 1];

	found->block.hit_count -= count;
	if (recording->next_block < recording->blocks.count)
		found[1].follows_gap = true;
	recording->damaged_blocks++;
	recording->damaged_hits += count;
	recording->decoder.hits_left = 0;
}

static bool start_next_block(struct recording *recording)
{
	while (recording->next_block < recording->blocks.count && !recording->error) {
		const struct found_block *found = &recording->blocks.items[recording->next_block++];
		const struct block *block = &found->block;

		recording->is_after_gap |= found->follows_gap;
		if (!block->hit_count || block->last_ns < recording->from_ns ||
		    block->first_ns >= recording->to_ns)
			continue;
		if (read_raw(recording, found)) {
			hit_decoder_start(&recording->decoder, &recording->contents, block,
					  recording->raw);
			recording->block_stacks.count = recording->block_sleep_bytes = 0;
			return true;
		}
		drop_hits(recording, block->hit_count);
	}
	return false;
}

const struct recorded_hit *recording_next(struct recording *recording)
{
	struct hit_decoder *decoder = &recording->decoder;
	struct recorded_hit *hit = &decoder->hit;

	while (decoder->hits_left || start_next_block(recording)) {
		if (!hit_decoder_next(decoder)) {
			drop_hits(recording, decoder->hits_left);
		} else if (hit->time_ns < recording->from_ns || hit->time_ns >= recording->to_ns) {
			recording->is_after_gap |= hit->flags & HIT_FOLLOWS_GAP;
		} else {
			hit->flags |= recording->is_after_gap ? HIT_FOLLOWS_GAP : 0;
			recording->is_after_gap = false;
			return hit;
		}
	}
	return NULL;
}

// That of the last hit, or NULL.
static const struct recorded_text *text_with_role(const struct recording *recording,
						  enum value_role role)
{
	const struct recorded_hit *hit = &recording->decoder.hit;
	int index = recorded_site_find(recording->contents.sites.items[hit->site], role);

	return index < 0 || (hit->texts[index].flags & TEXT_UNKNOWN) || recording->error
		       ? NULL
		       : &hit->texts[index];
}

static struct wire message_of(const struct recorded_text *text)
{
	return (struct wire){ .at = text->bytes, .end = text->bytes + text->length };
}

static void limit_stacks(struct recording *recording)
{
	if (recording->stacks.size > STACKS_SIZE_BASE + STACKS_SIZE_FACTOR * recording->size)
		recording->error = diag_error(
			E2BIG, "%s has too many different stacks; read a part with --from and --to",
			recording->path);
}

const struct stack *recording_stack(struct recording *recording, bool has_lines)
{
	static const struct stack missing = { .is_cut = true };
	const struct recorded_text *text = text_with_role(recording, VALUE_STACK);
	const struct stack **known;

	if (!text)
		return &missing;
	while (recording->block_stacks.count <= 2U * text->index + has_lines)
		vec_push(&recording->block_stacks, NULL);
	known = &recording->block_stacks.items[2U * text->index + has_lines];
	if (*known)
		return *known;
	*known = stack_decode(&recording->stacks, message_of(text),
			      recording->contents.has_lines && !has_lines);
	limit_stacks(recording);
	return *known;
}

void recording_sleeps(struct recording *recording, bool has_lines, sleep_list *sleeps)
{
	const struct recorded_text *text = text_with_role(recording, VALUE_SLEEPS);
	bool drops_lines = recording->contents.has_lines && !has_lines;
	struct wire message;
	struct sleep sleep;

	if (!text || (recording->block_sleep_bytes += text->length) > BLOCK_SLEEP_BYTES_MAX)
		return;
	message = message_of(text);
	while (sleeps->count < HIT_SLEEPS_MAX && !recording->error &&
	       sleeps_decode_next(&sleep, &recording->stacks, &message, drops_lines)) {
		vec_push(sleeps, sleep);
		limit_stacks(recording);
	}
}
