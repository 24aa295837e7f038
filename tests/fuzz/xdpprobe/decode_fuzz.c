// Any bytes are a frame. The first two say how much more of it there was than was captured.
#include "tools/xdp/decode.h"
#include "tools/xdp/print.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef void printer(struct sink *, const struct xdp_record *, const uint8_t *, bool);

// The sink starts empty, so that it holds little more than the printer reserves.
static void check_output(printer *print, const struct xdp_record *record, const uint8_t *bytes,
			 bool hex, size_t expected_lines)
{
	struct sink sink = { .fd = -1 };
	size_t lines = 0;

	print(&sink, record, bytes, hex);
	assert(sink.cursor - sink.start <= (sink.limit - sink.start) / 2);
	for (const char *at = sink.start; at < sink.cursor; at++) {
		assert((*at >= ' ' && *at <= '~') || *at == '\n' || *at == '\t');
		lines += *at == '\n';
	}
	assert(lines == expected_lines);
	free(sink.start);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct xdp_record record = { .time_ns = UINT64_MAX,
				     .verdict = XDP_ACTIONS - 1,
				     .point = XDP_AT_ENTRY };
	struct headers headers;

	if (size < 2 || size - 2 > XDP_SNAPLEN_MAX)
		return 0;
	record.captured = size - 2;
	record.length = record.captured + 2 * (data[0] << 8 | data[1]);
	decode(&headers, data + 2, record.captured, record.length);
	assert(headers.payload_length <= MAX(record.length, UINT16_MAX));
	assert(!headers.transport || (headers.network && !headers.fragment_offset));
	for (int hex = 0; hex < 2; hex++) {
		check_output(print_text, &record, data + 2, hex, 1 + hex * howmany(size - 2, 16));
		check_output(print_json, &record, data + 2, hex, 1);
	}
	return 0;
}
