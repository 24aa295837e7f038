// A compiled method has a sorted table of points in its code. A point has a scope, which starts
// with the place of its caller's scope and the number of its method, both compressed. The JVM's
// tables do not tell all of this, so a result counts only if it ends at the blob's own method.
#include "stack/hotspot_scopes.h"

enum { NUMBER_SIZE_MAX = 5, HIGH_BYTES = 64, POINTS_MAX = 1 << 20 };

struct tables {
	uint64_t code, points, points_end, scopes, methods;
};

static uint64_t offset_in(const struct hotspot_layout *layout, uint64_t object,
			  enum hotspot_field field)
{
	return hotspot_number(layout, object, field, sizeof(uint32_t));
}

// Up to Java 22, all lies within the blob.
static struct tables tables_within(const struct hotspot_layout *layout, uint64_t blob)
{
	return (struct tables){
		.code = hotspot_pointer(layout, blob, HOTSPOT_BLOB_CODE),
		.points = blob + offset_in(layout, blob, HOTSPOT_BLOB_POINTS_OFFSET),
		.points_end = blob + offset_in(layout, blob, HOTSPOT_BLOB_DEPENDENCIES_OFFSET),
		.scopes = hotspot_pointer(layout, blob, HOTSPOT_BLOB_SCOPES),
		.methods = blob + offset_in(layout, blob, HOTSPOT_BLOB_METADATA_OFFSET),
	};
}

// Java 23 has moved the points and scopes out, and Java 25 the methods too.
static struct tables tables_apart(const struct hotspot_layout *layout, uint64_t blob)
{
	uint64_t data = hotspot_pointer(layout, blob, HOTSPOT_BLOB_IMMUTABLE_DATA);
	uint64_t scopes = data + offset_in(layout, blob, HOTSPOT_BLOB_SCOPES_OFFSET);

	return (struct tables){
		.code = blob + offset_in(layout, blob, HOTSPOT_BLOB_CODE_OFFSET),
		.points = data + offset_in(layout, blob, HOTSPOT_BLOB_POINTS_OFFSET),
		.points_end = scopes,
		.scopes = scopes,
		.methods =
			hotspot_has(layout, HOTSPOT_BLOB_MUTABLE_DATA)
				? hotspot_pointer(layout, blob, HOTSPOT_BLOB_MUTABLE_DATA) +
					  offset_in(layout, blob, HOTSPOT_BLOB_RELOCATION_SIZE)
				: blob + offset_in(layout, blob, HOTSPOT_BLOB_DATA_OFFSET) +
					  hotspot_number(layout, blob, HOTSPOT_BLOB_METADATA_OFFSET,
							 sizeof(uint16_t)),
	};
}

// Its offset among the scopes; 0 if the address is no point.
static uint64_t scope_at(const struct hotspot_layout *layout, const struct tables *tables,
			 uint64_t address)
{
	uint64_t size = layout->fields[HOTSPOT_POINT_SIZE], low = 0;
	uint64_t high = size ? MIN((tables->points_end - tables->points) / size, POINTS_MAX) : 0;

	while (low < high) {
		uint64_t middle = (low + high) / 2, point = tables->points + middle * size;
		// The first point is at -1.
		uint64_t code =
			tables->code + (int32_t)offset_in(layout, point, HOTSPOT_POINT_CODE_OFFSET);

		if (code == address)
			return offset_in(layout, point, HOTSPOT_POINT_SCOPE_OFFSET);
		if (code < address)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

// Each byte is a digit in base 64, and all but the last are among the 64 highest. From Java 20 on,
// each is also one more than its digit, so that none is 0.
static uint64_t take_number(const uint8_t **at, unsigned excess)
{
	uint64_t number = 0;

	for (int i = 0; i < NUMBER_SIZE_MAX; i++) {
		uint8_t byte = *(*at)++;

		number += ((uint64_t)byte - excess) << 6 * i;
		if (byte <= UINT8_MAX - HIGH_BYTES)
			break;
	}
	return number;
}

// Returns 0 unless it comes to the outermost scope. A caller's scope lies before its callee's.
static size_t follow_scopes(const struct hotspot_layout *layout, const struct tables *tables,
			    uint64_t scope, unsigned excess, uint64_t methods[HOTSPOT_SCOPES_MAX])
{
	size_t count = 0;

	for (uint64_t caller; scope; scope = caller) {
		uint8_t bytes[2 * NUMBER_SIZE_MAX] = { 0 };
		const uint8_t *at = bytes;

		if (count == HOTSPOT_SCOPES_MAX ||
		    pread(layout->memory, bytes, sizeof bytes, (off_t)(tables->scopes + scope)) <=
			    0 ||
		    (caller = take_number(&at, excess)) >= scope)
			return 0;
		methods[count++] = hotspot_word(
			layout, tables->methods + (take_number(&at, excess) - 1) * sizeof *methods);
	}
	return count;
}

size_t hotspot_scopes_at(const struct hotspot_layout *layout, uint64_t blob,
			 uint64_t return_address, uint64_t methods[HOTSPOT_SCOPES_MAX])
{
	struct tables tables = hotspot_has(layout, HOTSPOT_BLOB_IMMUTABLE_DATA)
				       ? tables_apart(layout, blob)
				       : tables_within(layout, blob);
	uint64_t own = hotspot_pointer(layout, blob, HOTSPOT_BLOB_METHOD);
	uint32_t version = hotspot_word(layout, layout->fields[HOTSPOT_VERSION]);
	size_t count = follow_scopes(layout, &tables, scope_at(layout, &tables, return_address),
				     version >= 20, methods);

	if (count && methods[count - 1] == own)
		return count;
	methods[0] = own;
	return 1;
}

bool hotspot_is_deoptimised(const struct hotspot_layout *layout, uint64_t blob,
			    uint64_t return_address, uint32_t *original_offset)
{
	*original_offset = offset_in(layout, blob, HOTSPOT_BLOB_ORIGINAL_PC_OFFSET);
	return return_address ==
	       (hotspot_pointer(layout, blob, HOTSPOT_BLOB_DEOPT_HANDLER)
			?: blob + offset_in(layout, blob, HOTSPOT_BLOB_DEOPT_HANDLER_OFFSET));
}
