#include "stack/hotspot_layout.h"

#include <stdio.h>

enum { ENTRIES_MAX = 1 << 14, NAME_MAX_SIZE = 64 };

// A field has moved between classes over the versions. A type's size has no member.
static const struct {
	enum hotspot_field field;
	const char *type, *member;
} wanted[] = {
	{ HOTSPOT_HEAPS, "CodeCache", "_heaps" },
	{ HOTSPOT_ARRAY_LENGTH, "GrowableArrayBase", "_len" },
	{ HOTSPOT_ARRAY_LENGTH, "GenericGrowableArray", "_len" },
	{ HOTSPOT_ARRAY_DATA, "GrowableArray<int>", "_data" },
	{ HOTSPOT_HEAP_MEMORY, "CodeHeap", "_memory" },
	{ HOTSPOT_HEAP_SEGMENT_MAP, "CodeHeap", "_segmap" },
	{ HOTSPOT_HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size" },
	{ HOTSPOT_SPACE_LOW, "VirtualSpace", "_low" },
	{ HOTSPOT_SPACE_END, "VirtualSpace", "_high_boundary" },
	{ HOTSPOT_BLOB_NAME, "CodeBlob", "_name" },
	{ HOTSPOT_BLOB_FRAME_WORDS, "CodeBlob", "_frame_size" },
	{ HOTSPOT_BLOB_METHOD, "CompiledMethod", "_method" },
	{ HOTSPOT_BLOB_METHOD, "nmethod", "_method" },
	{ HOTSPOT_METHOD_CONSTANT_PART, "Method", "_constMethod" },
	{ HOTSPOT_METHOD_POOL, "ConstMethod", "_constants" },
	{ HOTSPOT_METHOD_NAME_INDEX, "ConstMethod", "_name_index" },
	{ HOTSPOT_POOL_CLASS, "ConstantPool", "_pool_holder" },
	{ HOTSPOT_CLASS_NAME, "Klass", "_name" },
	{ HOTSPOT_SYMBOL_LENGTH, "Symbol", "_length" },
	{ HOTSPOT_SYMBOL_BYTES, "Symbol", "_body" },
	{ HOTSPOT_SYMBOL_BYTES, "Symbol", "_body[0]" },
	{ HOTSPOT_BLOCK_SIZE, "HeapBlock", "" },
	{ HOTSPOT_POOL_SIZE, "ConstantPool", "" },
	{ HOTSPOT_BLOB_CODE, "CodeBlob", "_code_begin" },
	{ HOTSPOT_BLOB_CODE_OFFSET, "CodeBlob", "_code_offset" },
	{ HOTSPOT_BLOB_DATA_OFFSET, "CodeBlob", "_data_offset" },
	{ HOTSPOT_BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data" },
	{ HOTSPOT_BLOB_IMMUTABLE_DATA, "nmethod", "_immutable_data" },
	{ HOTSPOT_BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size" },
	{ HOTSPOT_BLOB_METADATA_OFFSET, "nmethod", "_metadata_offset" },
	{ HOTSPOT_BLOB_POINTS_OFFSET, "nmethod", "_scopes_pcs_offset" },
	{ HOTSPOT_BLOB_DEPENDENCIES_OFFSET, "nmethod", "_dependencies_offset" },
	{ HOTSPOT_BLOB_SCOPES, "CompiledMethod", "_scopes_data_begin" },
	{ HOTSPOT_BLOB_SCOPES_OFFSET, "nmethod", "_scopes_data_offset" },
	{ HOTSPOT_BLOB_DEOPT_HANDLER, "CompiledMethod", "_deopt_handler_begin" },
	{ HOTSPOT_BLOB_DEOPT_HANDLER_OFFSET, "nmethod", "_deopt_handler_offset" },
	{ HOTSPOT_BLOB_ORIGINAL_PC_OFFSET, "nmethod", "_orig_pc_offset" },
	{ HOTSPOT_POINT_CODE_OFFSET, "PcDesc", "_pc_offset" },
	{ HOTSPOT_POINT_SCOPE_OFFSET, "PcDesc", "_scope_decode_offset" },
	{ HOTSPOT_POINT_SIZE, "PcDesc", "" },
	{ HOTSPOT_VERSION, "Abstract_VM_Version", "_vm_major_version" },
};

struct reader {
	struct hotspot_layout *layout;
	struct module_image *library;
	uint64_t bias;
};

// Both machines are little-endian.
static uint64_t read_number(const struct hotspot_layout *layout, uint64_t address, size_t size)
{
	uint64_t number = 0;

	return pread(layout->memory, &number, size, (off_t)address) == (ssize_t)size ? number : 0;
}

uint64_t hotspot_word(const struct hotspot_layout *layout, uint64_t address)
{
	return read_number(layout, address, sizeof(uint64_t));
}

uint64_t hotspot_number(const struct hotspot_layout *layout, uint64_t object,
			enum hotspot_field field, size_t size)
{
	return object && hotspot_has(layout, field)
		       ? read_number(layout, object + layout->fields[field], size)
		       : 0;
}

void hotspot_string(const struct hotspot_layout *layout, uint64_t address, char *text, size_t size)
{
	ssize_t length = pread(layout->memory, text, size - 1, (off_t)address);

	text[MAX(length, 0)] = '\0';
}

// The value of the variable gHotSpotVM<table><rest>.
static uint64_t exported(const struct reader *reader, const char *table, const char *rest)
{
	char name[NAME_MAX_SIZE];
	uint64_t address;

	snprintf(name, sizeof name, "gHotSpotVM%s%s", table, rest);
	address = module_image_find_variable(reader->library, name);
	return address ? hotspot_word(reader->layout, reader->bias + address) : 0;
}

static void read_name(const struct reader *reader, uint64_t pointer, char name[NAME_MAX_SIZE])
{
	hotspot_string(reader->layout, hotspot_word(reader->layout, pointer), name, NAME_MAX_SIZE);
}

static bool is_wanted_type(const char *type)
{
	for (size_t i = 0; i < LENGTH(wanted); i++)
		if (strcmp(wanted[i].type, type) == 0)
			return true;
	return false;
}

// An entry with no type ends each table.
static void read_table(struct reader *reader, bool is_of_types)
{
	const char *table = is_of_types ? "Type" : "Struct";
	uint64_t entry = exported(reader, table, "s"),
		 stride = exported(reader, table, "EntryArrayStride"),
		 type_at = exported(reader, table, "EntryTypeNameOffset"),
		 member_at = exported(reader, "Struct", "EntryFieldNameOffset"),
		 address_at = exported(reader, "Struct", "EntryAddressOffset"),
		 number_at = exported(reader, table,
				      is_of_types ? "EntrySizeOffset" : "EntryOffsetOffset");
	char type[NAME_MAX_SIZE], member[NAME_MAX_SIZE] = "";

	for (int count = 0; count < ENTRIES_MAX; count++, entry += stride) {
		read_name(reader, entry + type_at, type);
		if (!*type)
			return;
		if (!is_wanted_type(type))
			continue;
		if (!is_of_types)
			read_name(reader, entry + member_at, member);
		for (size_t i = 0; i < LENGTH(wanted); i++) {
			enum hotspot_field field = wanted[i].field;
			bool is_static = field == HOTSPOT_HEAPS || field == HOTSPOT_VERSION;

			if (strcmp(wanted[i].type, type) != 0 ||
			    strcmp(wanted[i].member, member) != 0)
				continue;
			reader->layout->fields[field] = hotspot_word(
				reader->layout, entry + (is_static ? address_at : number_at));
			reader->layout->found |= 1ULL << field;
		}
	}
}

bool hotspot_layout_read(struct hotspot_layout *layout, int memory, struct module_image *library,
			 uint64_t bias)
{
	const uint64_t required = (1ULL << HOTSPOT_REQUIRED_COUNT) - 1;
	struct reader reader = { layout, library, bias };

	*layout = (struct hotspot_layout){ .memory = memory };
	read_table(&reader, false);
	read_table(&reader, true);
	return (layout->found & required) == required;
}
