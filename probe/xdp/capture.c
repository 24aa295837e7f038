// Both formats are written in the machine's byte order, which their first words reveal.
#include "xdp/capture.h"

#include "common/clock.h"

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4dU
enum { LINKTYPE_ETHERNET = 1 };
enum {
	BLOCK_SECTION = 0x0a0d0d0a,
	BLOCK_INTERFACE = 1,
	BLOCK_PACKET = 6,
	BYTE_ORDER_MARK = 0x1a2b3c4d
};
enum { OPTION_VERDICT = 7, OPTION_TIME_RESOLUTION = 9, VERDICT_OF_XDP = 2 };

static void begin_pcap(struct sink *sink, uint32_t snaplen)
{
	struct {
		uint32_t magic;
		uint16_t major, minor;
		uint32_t reserved[2], snaplen, link_type;
	} header = { PCAP_NANOSECOND_MAGIC, 2, 4, { 0 }, snaplen, LINKTYPE_ETHERNET };

	sink_bytes(sink, &header, sizeof header);
}

static void begin_pcapng(struct sink *sink, uint32_t snaplen)
{
	struct {
		uint32_t type, size, byte_order;
		uint16_t major, minor;
		int32_t unknown_length[2];
		uint32_t size_again;
	} section = { BLOCK_SECTION, sizeof section, BYTE_ORDER_MARK, 1, 0,
		      { -1, -1 },    sizeof section };
	struct {
		uint32_t type, size;
		uint16_t link_type, reserved;
		uint32_t snaplen;
		uint16_t option, option_size;
		uint8_t decimals, padding[3];
		uint32_t end_of_options, size_again;
	} interface = { .type = BLOCK_INTERFACE,
			.size = sizeof interface,
			.link_type = LINKTYPE_ETHERNET,
			.snaplen = snaplen,
			.option = OPTION_TIME_RESOLUTION,
			.option_size = 1,
			.decimals = 9,
			.size_again = sizeof interface };

	sink_bytes(sink, &section, sizeof section);
	sink_bytes(sink, &interface, sizeof interface);
}

void capture_begin(struct sink *sink, uint32_t snaplen, bool with_verdicts)
{
	if (with_verdicts)
		begin_pcapng(sink, snaplen);
	else
		begin_pcap(sink, snaplen);
	// On its own, so that a full disk leaves a file that can be read.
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
		       uint64_t time_ns)
{
	struct {
		uint16_t option, option_size;
		uint8_t judge;
		uint64_t verdict;
		uint8_t padding[3];
		uint32_t end_of_options, size_again;
	} __attribute__((packed)) trailer = { .option = OPTION_VERDICT,
					      .option_size = 9,
					      .judge = VERDICT_OF_XDP,
					      .verdict = record->verdict };
	struct {
		uint32_t type, size, interface, time_high, time_low, captured, length;
	} header = { BLOCK_PACKET, 0, 0, time_ns >> 32, time_ns, record->captured, record->length };
	size_t padding = -record->captured & 3;

	header.size = sizeof header + record->captured + padding + sizeof trailer;
	trailer.size_again = header.size;
	sink_bytes(sink, &header, sizeof header);
	sink_bytes(sink, bytes, record->captured);
	sink_bytes(sink, "\0\0\0", padding);
	sink_bytes(sink, &trailer, sizeof trailer);
}

void capture_packet(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes,
		    uint64_t time_ns)
{
	if (record->verdict == XDP_NO_VERDICT)
		put_pcap(sink, record, bytes, time_ns);
	else
		put_pcapng(sink, record, bytes, time_ns);
	sink_end_record(sink);
}
