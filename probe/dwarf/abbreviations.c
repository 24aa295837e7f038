#include "dwarf/abbreviations.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/param.h>

struct reader {
	const uint8_t *at, *end;
};

// Reads a LEB128 number, of which libdw keeps 32 bits here. It is 0 at the end of the bytes.
static uint32_t read_number(struct reader *reader)
{
	enum { BITS_READ_MAX = 70 };
	uint32_t number = 0;

	for (unsigned int shift = 0; reader->at < reader->end && shift < BITS_READ_MAX;
	     shift += 7) {
		uint8_t byte = *reader->at++;

		number |= shift < 32 ? (uint32_t)(byte & 0x7f) << shift : 0;
		if (!(byte & 0x80))
			return number;
	}
	return reader->at < reader->end ? UINT32_MAX : 0;
}

// It has a code, a tag, a byte that tells of children, and pairs of a name and a form up to 0, 0.
static void skip_abbreviation(struct reader *reader)
{
	uint32_t name, form;

	read_number(reader);
	read_number(reader);
	reader->at += reader->at < reader->end;
	do {
		name = read_number(reader);
		if ((form = read_number(reader)) == DW_FORM_implicit_const)
			read_number(reader);
	} while (name || form);
}

int abbreviations_count(const Elf_Data *section, uint64_t offset)
{
	int count = 0;

	for (; section && offset < section->d_size; count++) {
		const uint8_t *start = (const uint8_t *)section->d_buf + offset;
		struct reader reader = { start, start + MIN(section->d_size - offset,
							    ABBREVIATION_SIZE_MAX + 1) };

		if (!*start)
			break;
		skip_abbreviation(&reader);
		if (reader.at - start > ABBREVIATION_SIZE_MAX || count == ABBREVIATIONS_MAX)
			return -E2BIG;
		offset += reader.at - start;
	}
	return count;
}
