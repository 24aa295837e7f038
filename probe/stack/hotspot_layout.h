// Where a HotSpot JVM keeps what names a frame. It describes its own structures for debuggers, in
// the tables gHotSpotVMStructs and gHotSpotVMTypes, so no version's layout is assumed here.
#pragma once

#include "stack/module_image.h"

// The offsets of members, unless they say otherwise.
enum hotspot_field {
	HOTSPOT_HEAPS, // the address of the pointer to the list of code heaps
	HOTSPOT_ARRAY_LENGTH,
	HOTSPOT_ARRAY_DATA,
	HOTSPOT_HEAP_MEMORY,
	HOTSPOT_HEAP_SEGMENT_MAP,
	HOTSPOT_HEAP_SEGMENT_SHIFT,
	HOTSPOT_SPACE_LOW,
	HOTSPOT_SPACE_END,
	HOTSPOT_BLOB_NAME,
	HOTSPOT_BLOB_FRAME_WORDS,
	HOTSPOT_BLOB_METHOD,
	HOTSPOT_METHOD_CONSTANT_PART,
	HOTSPOT_METHOD_POOL,
	HOTSPOT_METHOD_NAME_INDEX,
	HOTSPOT_POOL_CLASS,
	HOTSPOT_CLASS_NAME,
	HOTSPOT_SYMBOL_LENGTH,
	HOTSPOT_SYMBOL_BYTES,
	HOTSPOT_BLOCK_SIZE, // of the header of a block in a code heap
	HOTSPOT_POOL_SIZE,  // of the header of a constant pool
	HOTSPOT_FIELD_COUNT
};

// `memory` is /proc/PID/mem, and `library` is libjvm.so, whose addresses are `bias` higher there.
// Fails unless it finds all fields.
bool hotspot_layout_read(uint64_t fields[HOTSPOT_FIELD_COUNT], int memory,
			 struct module_image *library, uint64_t bias);

// These read the JVM's memory, and give 0 or "" for what they cannot read.
uint64_t hotspot_number(int memory, uint64_t address, size_t size);
void hotspot_string(int memory, uint64_t address, char *text, size_t size);

static inline uint64_t hotspot_word(int memory, uint64_t address)
{
	return hotspot_number(memory, address, sizeof(uint64_t));
}
