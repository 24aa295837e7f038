#include "backend/recorded_memory.h"

#include "source/recorded_source.h"

static bool is_unknown(const struct recorded_memory *memory, size_t index)
{
	return memory->hit->unknown_numbers >> index & 1;
}

static bool starts_at(const struct recorded_memory *memory, size_t index, uint64_t address)
{
	const struct recorded_value *value = &memory->site->values.items[index];
	uint64_t number = memory->hit->numbers[index];

	if (!value_has_number(value))
		return address == RECORDED_TEXTS + index;
	return value->text &&
	       address == (memory->site->pointer_size == 4 ? (uint32_t)number : number);
}

static bool has_nul(const struct recorded_memory *memory, size_t index)
{
	return memory->site->values.items[index].text == VALUE_STRING &&
	       !(memory->hit->texts[index].flags & TEXT_CUT);
}

// Several values may point to one text, and each has as much of it as it needs. Returns the index
// of the one that has most, or -1.
static int find_text(const struct recorded_memory *memory, uint64_t address, uint8_t unit_size)
{
	const struct recorded_text *texts = memory->hit->texts;
	int best = -1;

	for (int i = 0; i < (int)memory->site->values.count; i++)
		if (starts_at(memory, i, address) && !(texts[i].flags & TEXT_UNKNOWN) &&
		    value_unit_size(&memory->site->values.items[i]) == unit_size &&
		    (best < 0 || texts[i].length + has_nul(memory, i) >
					 texts[best].length + has_nul(memory, best)))
			best = i;
	return best;
}

// A text that is cut or unknown claims a byte that is not there.
static uint64_t claimed_length(const struct recorded_text *text)
{
	return text->flags & TEXT_UNKNOWN ? 1 : text->length + (text->flags & TEXT_CUT);
}

// For an index from RECORDED_FIRST_LEAF on.
static struct recorded_text find_leaf(const struct recorded_memory *memory, uint64_t index)
{
	uint64_t leaf = (index - RECORDED_FIRST_LEAF) / 2, value = leaf / WHOLE_PARTS_MAX;
	const struct recorded_text *whole =
		&memory->hit->texts[MIN(value, memory->site->values.count)];
	struct wire parts = { .at = whole->bytes, .end = whole->bytes };
	struct wire bytes = { 0 };
	struct record_text header;

	if (value >= memory->site->values.count || (whole->flags & TEXT_UNKNOWN))
		return (struct recorded_text){ .flags = TEXT_UNKNOWN };
	parts.end += whole->length;
	for (uint64_t i = 0; i <= leaf % WHOLE_PARTS_MAX; i++) {
		bytes = wire_take_bytes(&parts, sizeof header);
		if (parts.is_bad)
			return (struct recorded_text){ .flags = TEXT_UNKNOWN };
		memcpy(&header, bytes.at, sizeof header);
		bytes = wire_take_bytes(&parts, RECORD_ALIGN((uint64_t)header.length));
	}
	return (struct recorded_text){ .bytes = bytes.at,
				       .length = parts.is_bad ? 0 : header.length,
				       .flags = parts.is_bad ? TEXT_UNKNOWN : header.flags };
}

static bool load_from_leaf(const struct recorded_memory *memory, uint64_t *word, uint64_t index)
{
	struct recorded_text leaf = find_leaf(memory, index);

	if (leaf.flags & TEXT_UNKNOWN)
		return false;
	if ((index - RECORDED_FIRST_LEAF) % 2)
		*word = claimed_length(&leaf);
	else if (leaf.length == sizeof *word)
		memcpy(word, leaf.bytes, sizeof *word);
	else
		return false;
	return true;
}

static bool is_leaf(uint64_t index)
{
	return index >= RECORDED_FIRST_LEAF && index < recorded_leaf_index(SITE_VALUES_MAX, 0);
}

// A guess that has found one letter looks at the word that has it.
static bool load_letter(const struct recorded_memory *memory, uint64_t *word, uint64_t address)
{
	int index = find_text(memory, address, 1);
	const struct recorded_text *text = &memory->hit->texts[MAX(index, 0)];

	if (index < 0 || text->length != 1)
		return false;
	*word = (uint8_t)*text->bytes | (text->flags & TEXT_DOUBTFUL ? 1 << 16 : 0);
	return true;
}

static bool load_word(const struct recorded_memory *memory, const struct text_source *source,
		      uint64_t *word, uint64_t address)
{
	uint64_t index = (address - RECORDED_NUMBERS) / sizeof *word;

	if (index < memory->site->values.count) {
		// A text alone is found as by a tracepoint's __data_loc.
		*word = value_has_number(&memory->site->values.items[index])
				? memory->hit->numbers[index]
				: claimed_length(&memory->hit->texts[index]) << 16 | index;
		return !is_unknown(memory, index);
	}
	if (index == RECORDED_PASSED_INDEX) {
		*word = !(memory->hit->flags & HIT_IS_FILTERED);
		return true;
	}
	if (is_leaf(index))
		return load_from_leaf(memory, word, index);
	return source->is_guess && address == source->address && load_letter(memory, word, address);
}

bool recorded_memory_load(const struct recorded_memory *memory, const struct text_reader *reader,
			  void *to, size_t size, uint64_t address)
{
	uint64_t word;

	if (size > sizeof word || !load_word(memory, &reader->source, &word, address))
		return false;
	if (size == sizeof word)
		memcpy(to, &word, sizeof word);
	else
		memcpy(to, &word, size);
	return true;
}

long recorded_memory_string(const struct recorded_memory *memory, char *to, size_t size,
			    uint64_t address)
{
	int index = find_text(memory, address, 1);
	size_t length;

	if (index < 0 || !has_nul(memory, index))
		return -1;
	length = MIN(memory->hit->texts[index].length, size - 1);
	*(char *)mempcpy(to, memory->hit->texts[index].bytes, length) = '\0';
	return (long)length + 1;
}

static void add_unit(struct recorded_memory *memory, uint32_t unit, uint8_t unit_size)
{
	for (int i = 0; i < unit_size; i++)
		vec_push(&memory->wide, (char)(unit >> 8 * i));
}

// Undoes what bpf/machine/text.h has done to wide text.
static void widen(struct recorded_memory *memory, const struct recorded_text *text,
		  uint8_t unit_size)
{
	const uint8_t *at = (const uint8_t *)text->bytes, *end = at + text->length;

	for (memory->wide.count = 0; at < end;) {
		int more = *at >= 0xf0 ? 3 : *at >= 0xe0 ? 2 : *at >= 0xc0;
		uint32_t code = *at++ & (more ? 0x3f >> more : 0xff);

		for (; more && at < end; more--)
			code = code << 6 | (*at++ & 0x3f);
		if (unit_size == 2 && code > 0xffff) {
			add_unit(memory, 0xd800 + ((code - 0x10000) >> 10), unit_size);
			code = 0xdc00 + (code & 0x3ff);
		}
		add_unit(memory, code, unit_size);
	}
}

bool recorded_memory_piece(struct recorded_memory *memory, struct text_reader *reader, char *to,
			   size_t size)
{
	const struct text_source *source = &reader->source;
	int index = find_text(memory, source->address, source->unit_size ?: 1);
	struct recorded_text found = { .flags = TEXT_UNKNOWN }, *text = &found;
	size_t length, part;

	if (index >= 0)
		found = memory->hit->texts[index];
	else if (is_leaf(source->address - RECORDED_TEXTS))
		found = find_leaf(memory, source->address - RECORDED_TEXTS);
	if (found.flags & TEXT_UNKNOWN)
		return false;
	if (source->unit_size && !reader->taken)
		widen(memory, text, source->unit_size);
	length = source->unit_size ? memory->wide.count : text->length;
	part = MIN(size, length - MIN(reader->taken, length));
	if (part)
		memcpy(to, (source->unit_size ? memory->wide.items : text->bytes) + reader->taken,
		       part);
	if (part == size)
		return true;
	if (index >= 0 && has_nul(memory, index) && source->stops_at_nul) {
		memset(to + part, 0, MIN(size - part, sizeof(uint32_t)));
		return true;
	}
	reader->length += source->unit_size ? 0 : part;
	reader->taken += part;
	memory->cut_count++;
	return false;
}
