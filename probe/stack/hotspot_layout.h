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
	HOTSPOT_REQUIRED_COUNT,

	// For inlined methods. Each version has only some; see hotspot_scopes.c.
	HOTSPOT_BLOB_CODE = HOTSPOT_REQUIRED_COUNT,
	HOTSPOT_BLOB_CODE_OFFSET,
	HOTSPOT_BLOB_DATA_OFFSET,
	HOTSPOT_BLOB_MUTABLE_DATA,
	HOTSPOT_BLOB_IMMUTABLE_DATA,
	HOTSPOT_BLOB_RELOCATION_SIZE,
	HOTSPOT_BLOB_METADATA_OFFSET,
	HOTSPOT_BLOB_POINTS_OFFSET,
	HOTSPOT_BLOB_DEPENDENCIES_OFFSET,
	HOTSPOT_BLOB_SCOPES,
	HOTSPOT_BLOB_SCOPES_OFFSET,
	HOTSPOT_BLOB_DEOPT_HANDLER,
	HOTSPOT_BLOB_DEOPT_HANDLER_OFFSET,
	HOTSPOT_BLOB_ORIGINAL_PC_OFFSET,
	HOTSPOT_POINT_CODE_OFFSET,
	HOTSPOT_POINT_SCOPE_OFFSET,
	HOTSPOT_POINT_SIZE,
	HOTSPOT_VERSION, // the address of its major number
	HOTSPOT_FIELD_COUNT
};

struct hotspot_layout {
	int memory;	// /proc/PID/mem
	uint64_t found; // a bit for each field
	uint64_t fields[HOTSPOT_FIELD_COUNT];
};

// `library` is libjvm.so, whose addresses are `bias` higher in `memory`. Fails unless it finds the
// fields that are required.
bool hotspot_layout_read(struct hotspot_layout *layout, int memory, struct module_image *library,
			 uint64_t bias);

static inline bool hotspot_has(const struct hotspot_layout *layout, enum hotspot_field field)
{
	return layout->found >> field & 1;
}

// These read the JVM's memory, and give 0 or "" for what they cannot read.
uint64_t hotspot_word(const struct hotspot_layout *layout, uint64_t address);
void hotspot_string(const struct hotspot_layout *layout, uint64_t address, char *text, size_t size);
// A member that is `size` bytes long.
uint64_t hotspot_number(const struct hotspot_layout *layout, uint64_t object,
			enum hotspot_field field, size_t size);

static inline uint64_t hotspot_pointer(const struct hotspot_layout *layout, uint64_t object,
				       enum hotspot_field field)
{
	return hotspot_number(layout, object, field, sizeof(uint64_t));
}
