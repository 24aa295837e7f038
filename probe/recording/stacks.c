#include "recording/stacks.h"

#include <ctype.h>

enum { STACK_FRAME = 1, STACK_IS_CUT };
enum { MESSAGE_MAX = 2 << 20, FRAMES_MAX = 1 << 16, FRAME_NAME_MAX = 1 << 16 };

void stack_encode(struct sink *message, const struct stack *stack)
{
	size_t depth = 0;

	for (; depth < MIN(stack->depth, FRAMES_MAX) &&
	       message->cursor - message->start < MESSAGE_MAX;
	     depth++)
		wire_add_bytes(message, STACK_FRAME, stack->frames[depth],
			       strnlen(stack->frames[depth], FRAME_NAME_MAX));
	wire_add_number(message, STACK_IS_CUT, stack->is_cut || depth < stack->depth);
}

struct interned {
	size_t size;
	uint64_t words[]; // with a NUL after them
};

static bool has_bytes(const void *item, const void *key)
{
	const struct interned *interned = item;
	const struct wire *bytes = key;

	return interned->size == wire_size(bytes) &&
	       !memcmp(interned->words, bytes->at, interned->size);
}

static const void *intern(struct recorded_stacks *stacks, struct index *index, struct wire bytes)
{
	size_t size = wire_size(&bytes);
	uint64_t hash = index_hash(bytes.at, size);
	struct index_entry *entry = index_find(index, hash, has_bytes, &bytes);
	struct interned *interned = entry->item;

	if (!interned) {
		interned = xcalloc(1, sizeof *interned + size + 1);
		interned->size = size;
		memcpy(interned->words, bytes.at, size);
		index_fill(index, entry, hash, interned);
		stacks->size += sizeof *interned + size + 4 * sizeof *entry;
	}
	return interned->words;
}

// --lines has added " at FILE:LINE" to each frame whose line was known, and then " (inlined)" to
// some.
static struct wire without_line(struct wire frame)
{
	static const char inlined[] = " (inlined)";
	const char *colon, *at;

	if (wire_size(&frame) >= strlen(inlined) &&
	    !memcmp(frame.end - strlen(inlined), inlined, strlen(inlined)))
		frame.end -= strlen(inlined);
	colon = frame.end;
	while (colon > frame.at && isdigit((unsigned char)colon[-1]))
		colon--;
	if (colon < frame.end && colon > frame.at && colon[-1] == ':' &&
	    (at = memmem(frame.at, colon - frame.at, " at ", strlen(" at "))))
		frame.end = at;
	return frame;
}

const struct stack *stack_decode(struct recorded_stacks *stacks, struct wire message,
				 bool drops_lines)
{
	// A frame takes two bytes at least.
	size_t most = MIN(wire_size(&message) / 2, FRAMES_MAX);
	struct stack *stack = xcalloc(1, sizeof *stack + most * sizeof *stack->frames);
	const struct stack *interned;
	struct wire_field field;

	while (wire_next_field(&message, &field))
		if (field.id == STACK_FRAME && stack->depth < most)
			stack->frames[stack->depth++] =
				intern(stacks, &stacks->names,
				       drops_lines ? without_line(field.bytes) : field.bytes);
		else if (field.id == STACK_FRAME || (field.id == STACK_IS_CUT && field.number))
			stack->is_cut = true;
	stack->is_cut |= message.is_bad;
	interned = intern(stacks, &stacks->stacks,
			  (struct wire){ .at = (const char *)stack,
					 .end = (const char *)(stack->frames + stack->depth) });
	free(stack);
	return interned;
}

static void free_index(struct index *index)
{
	for (size_t i = 0; i < index->size; i++)
		free(index->entries[i].item);
	free(index->entries);
}

void recorded_stacks_free(struct recorded_stacks *stacks)
{
	free_index(&stacks->names);
	free_index(&stacks->stacks);
}
