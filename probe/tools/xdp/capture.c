// Both formats are written in the machine's byte order, which their first words reveal.
#include "tools/xdp/capture.h"

#include "common/clock.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4dU
enum { LINKTYPE_ETHERNET = 1 };
enum {
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_INTERFACE = 1,
	BLOCK_PACKET = 6,
	BYTE_ORDER_MARK = 0x1a2b3c4d
};
enum {
	OPTION_NAME = 2,
	OPTION_PACKET_ID = 5,
	OPTION_VERDICT = 7,
	OPTION_TIME_RESOLUTION = 9,
	VERDICT_OF_XDP = 2
};

static void begin_pcap(struct sink *sink, uint32_t snaplen)
{
	struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t reserved[2], snaplen, link_type;
	} header = { PCAP_NANOSECOND_MAGIC, 2, 4, { 0 }, snaplen, LINKTYPE_ETHERNET };

	sink_bytes(sink, &header, sizeof header);
}

static void put_option(struct sink *sink, uint16_t code, const void *value, uint16_t size)
{
	sink_bytes(sink, (uint16_t[]){ code, size }, 2 * sizeof code);
	sink_bytes(sink, value, size);
	sink_bytes(sink, "\0\0\0", -size & 3);
}

// Ends the options of the block that starts at this offset, and gives it its size at both ends.
static void end_block(struct sink *sink, size_t offset)
{
	uint32_t ending[2] = { 0, sink->cursor - sink->start - offset + sizeof ending };

	memcpy(sink->start + offset + sizeof(uint32_t), &ending[1], sizeof ending[1]);
	sink_bytes(sink, ending, sizeof ending);
}

static void put_interface(struct sink *sink, uint32_t snaplen, const char *name)
{
	size_t offset = sink->cursor - sink->start;
	struct {
		uint32_t type, size;
		uint16_t link_type, reserved;
		uint32_t snaplen;
	} header = { .type = BLOCK_INTERFACE, .link_type = LINKTYPE_ETHERNET, .snaplen = snaplen };
	uint8_t decimals = 9;

	sink_bytes(sink, &header, sizeof header);
	put_option(sink, OPTION_TIME_RESOLUTION, &decimals, sizeof decimals);
	if (name)
		put_option(sink, OPTION_NAME, name, strlen(name));
	end_block(sink, offset);
}

// When the exit is captured, the file has two interfaces: one for the entry and one for the exit.
static void begin_pcapng(struct sink *sink, uint32_t snaplen, bool with_exit)
{
	struct {
		uint32_t type, size, byte_order;
		uint16_t major, minor;
		int32_t unknown_length[2];
		uint32_t size_again;
	} section = { BLOCK_SECTION, sizeof section, BYTE_ORDER_MARK, 1, 0,
		      { -1, -1 },    sizeof section };

	sink_bytes(sink, &section, sizeof section);
	put_interface(sink, snaplen, with_exit ? point_name(XDP_AT_ENTRY) : NULL);
	if (with_exit)
		put_interface(sink, snaplen, point_name(XDP_AT_EXIT));
}

void capture_begin(struct sink *sink, uint32_t snaplen, bool with_verdicts, bool with_exit)
{
	if (with_verdicts)
		begin_pcapng(sink, snaplen, with_exit);
	else
		begin_pcap(sink, snaplen);
	// The header is written by itself, so that a disk that fills up still leaves a readable
	// file.
	sink_flush(sink);
}

static void put_pcap(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes,
		     uint64_t time_ns)
{
	uint32_t header[] = { time_ns / NS_PER_S, time_ns % NS_PER_S, record->captured,
			      record->length };

	sink_bytes(sink, header, sizeof header);
	sink_bytes(sink, bytes, record->captured);
}

static void put_pcapng(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes,
		       uint64_t time_ns, uint64_t id)
{
	size_t offset = sink->cursor - sink->start;
	struct {
		uint8_t type;
		uint64_t action;
	} __attribute__((packed)) verdict = { VERDICT_OF_XDP, record->verdict };
	struct {
		uint32_t type, size, interface, time_high, time_low, captured, length;
	} header = { BLOCK_PACKET,  0,	     record->point == XDP_AT_EXIT,
		     time_ns >> 32, time_ns, record->captured,
		     record->length };

	sink_bytes(sink, &header, sizeof header);
	sink_bytes(sink, bytes, record->captured);
	sink_bytes(sink, "\0\0\0", -record->captured & 3);
	put_option(sink, OPTION_VERDICT, &verdict, sizeof verdict);
	if (record->point)
		put_option(sink, OPTION_PACKET_ID, &id, sizeof id);
	end_block(sink, offset);
}

void capture_packet(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes,
		    uint64_t time_ns, uint64_t id)
{
	if (record->verdict == XDP_NO_VERDICT)
		put_pcap(sink, record, bytes, time_ns);
	else
		put_pcapng(sink, record, bytes, time_ns, id);
}
