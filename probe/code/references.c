#include "code/references.h"

#include <string.h>

enum { BUCKET_BYTES = 64, SHORT_JUMP_REACH = 130, DATA_CHUNK_WORDS = 4096 };

// Places are offsets in the code's span. A branch is kept as its place alone, as its bytes tell the
// rest, and a large program has millions.
struct references {
	uint32_t *sources;	// of the far branches, by the bucket of their target
	uint32_t *buckets;	// for each BUCKET_BYTES of targets, where their sources start
	uint8_t *is_pointed_to; // a bit for each byte of code; NULL until something asks
};

enum { X86_ESCAPE = 0x0f, X86_CALL = 0xe8, X86_JUMP = 0xe9 };

static int32_t word_at(const uint8_t *bytes)
{
	int32_t word;

	memcpy(&word, bytes, sizeof word);
	return word;
}

static bool is_x86(const struct code *code)
{
	return code->set == &instruction_set_x86_64;
}

static struct branch x86_branch_at(const struct code *code, uint64_t source)
{
	uint64_t end = source + (code->bytes[source] == X86_ESCAPE ? 6 : 5);

	return (struct branch){ source, end + word_at(code->bytes + end - 4),
				code->bytes[source] == X86_CALL };
}

// Any other instruction gets a target outside the code.
static struct branch arm64_branch_at(const struct code *code, uint64_t source)
{
	struct instruction instruction;

	if (!code->set->decode(&instruction, code->bytes + source, sizeof(uint32_t), source) ||
	    (instruction.flow != FLOW_JUMP && instruction.flow != FLOW_CALL) ||
	    instruction.is_indirect)
		return (struct branch){ source, UINT64_MAX, false };
	return (struct branch){ source, instruction.target, instruction.flow == FLOW_CALL };
}

// The first pass counts each bucket's branches, and the second fills the bucket from its end.
static void add_branch(const struct code *code, struct branch branch)
{
	struct references *references = code->references;

	if (branch.target >= code->span.size)
		return;
	if (references->sources)
		references->sources[--references->buckets[branch.target / BUCKET_BYTES]] =
			branch.source;
	else
		references->buckets[branch.target / BUCKET_BYTES]++;
}

static void index_x86(const struct code *code)
{
	static const uint8_t opcodes[] = { X86_ESCAPE, X86_CALL, X86_JUMP };
	const uint8_t *end = code->bytes + code->span.size;

	for (const uint8_t *opcode = opcodes; opcode < opcodes + sizeof opcodes; opcode++)
		for (const uint8_t *at = code->bytes; (at = memchr(at, *opcode, end - at)); at++)
			if (*opcode != X86_ESCAPE || (at[1] & 0xf0) == 0x80)
				add_branch(code, x86_branch_at(code, at - code->bytes));
}

static void index_arm64(const struct code *code)
{
	for (uint64_t at = 0; at < code->span.size; at += sizeof(uint32_t))
		add_branch(code, arm64_branch_at(code, at));
}

static struct references *references_of(struct code *code)
{
	void (*index)(const struct code *) = is_x86(code) ? index_x86 : index_arm64;
	size_t last = code->span.size / BUCKET_BYTES + 1;
	struct references *references = code->references;

	if (references)
		return references;
	references = code->references = xcalloc(1, sizeof *references);
	references->buckets = xcalloc(last + 1, sizeof(uint32_t));
	index(code);
	for (size_t i = 1; i <= last; i++)
		references->buckets[i] += references->buckets[i - 1];
	references->sources = xcalloc(references->buckets[last] + 1, sizeof(uint32_t));
	index(code);
	return references;
}

static void add_short_jumps(const struct code *code, struct address_range range,
			    branch_list *branches)
{
	uint64_t first = range.start - code->span.start;
	uint64_t end = MIN(first + range.size + SHORT_JUMP_REACH, code->span.size);

	for (uint64_t at = first - MIN(first, SHORT_JUMP_REACH); at < end; at++) {
		uint64_t source = code->span.start + at;
		uint64_t target = source + 2 + (int8_t)code->bytes[at + 1];

		if ((code->bytes[at] == 0xeb || (code->bytes[at] & 0xf0) == 0x70) &&
		    range_has(range, target))
			vec_push(branches, (struct branch){ source, target, false });
	}
}

void references_to(struct code *code, struct address_range range, branch_list *branches)
{
	const struct references *references = references_of(code);
	uint64_t base = code->span.start, first = range.start - base;

	if (!range.size)
		return;
	for (uint32_t i = references->buckets[first / BUCKET_BYTES];
	     i < references->buckets[(first + range.size - 1) / BUCKET_BYTES + 1]; i++) {
		struct branch branch = (is_x86(code) ? x86_branch_at : arm64_branch_at)(
			code, references->sources[i]);

		if (range_has(range, base + branch.target))
			vec_push(branches, (struct branch){ base + branch.source,
							    base + branch.target, branch.is_call });
	}
	if (is_x86(code))
		add_short_jumps(code, range, branches);
}

static void note_pointer(const struct code *code, uint64_t address)
{
	uint64_t at = address - code->span.start;

	if (at < code->span.size)
		code->references->is_pointed_to[at / 8] |= 1 << at % 8;
}

// Pointers in data, relocations and exported symbols are all aligned words with the address.
static void note_pointers_in_data(const struct code *code)
{
	uint64_t words[DATA_CHUNK_WORDS];

	vec_each(segment, &code->image->segments)
		for (uint64_t at = -segment->p_offset % sizeof *words;
		     segment->p_type == PT_LOAD && at < segment->p_filesz; at += sizeof words) {
			ssize_t size = pread(code->image->fd, words,
					     MIN(sizeof words, segment->p_filesz - at),
					     (off_t)(segment->p_offset + at));

			for (ssize_t i = 0; i < size / (ssize_t)sizeof *words; i++)
				note_pointer(code, words[i]);
		}
}

static void note_pointers_in_x86(const struct code *code)
{
	enum { LEA = 0x8d };
	bool is_fixed = code->image->header.e_type == ET_EXEC;

	for (uint64_t at = 0; at < code->span.size; at++) {
		if (code->bytes[at] == LEA && (code->bytes[at + 1] & 0xc7) == 5)
			note_pointer(code,
				     code->span.start + at + 6 + word_at(code->bytes + at + 2));
		if (is_fixed)
			note_pointer(code, (uint32_t)word_at(code->bytes + at));
	}
}

// The page is taken from the last instruction before that has put one in the register.
static void note_pointers_in_arm64(const struct code *code)
{
	uint64_t pages[64] = { 0 };
	struct instruction instruction;

	for (uint64_t at = 0; at < code->span.size; at += sizeof(uint32_t))
		if (code_decode(code, code->span.start + at, &instruction))
			note_pointer(code, instruction_address_given(&instruction, pages));
}

bool references_may_point_to(struct code *code, uint64_t address)
{
	struct references *references = references_of(code);
	uint64_t at = address - code->span.start;

	if (!references->is_pointed_to) {
		references->is_pointed_to = xcalloc(code->span.size / 8 + 1, 1);
		note_pointers_in_data(code);
		(is_x86(code) ? note_pointers_in_x86 : note_pointers_in_arm64)(code);
	}
	return references->is_pointed_to[at / 8] >> at % 8 & 1;
}

void references_free(struct references *references)
{
	if (!references)
		return;
	free(references->buckets);
	free(references->sources);
	free(references->is_pointed_to);
	free(references);
}
