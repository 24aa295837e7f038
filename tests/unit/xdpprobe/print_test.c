// Frames in, lines out: the decoder and both formats together.
#include "tools/xdp/print.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <linux/bpf.h>

#define MACS "020000000001 020000000002 "
#define IPV4(length, fragment, protocol) \
	MACS "0800 4500" length "0007" fragment "40" protocol "0000 0a000002 0a000001 "
#define IPV6(length, next)                                                     \
	MACS "86dd 60000000" length next "40 fe800000000000000000000000000002" \
	     "ff020000000000000000000000000001 "

typedef void printer(struct sink *, const struct xdp_record *, const uint8_t *, bool);

// `missing` more bytes belong to the frame but were not captured.
static const char *printed(printer *print, const char *hex, uint32_t missing, uint16_t verdict)
{
	static char line[4096];
	struct xdp_record record = { .time_ns = 1500000000, .verdict = verdict };
	uint8_t bytes[256], *exact;
	struct sink sink;

	for (; *hex; hex++)
		if (isxdigit(*hex)) {
			bytes[record.captured++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
			hex++;
		}
	record.length = record.captured + missing;
	exact = xmemdup(bytes, record.captured);
	sink_open(&sink, "/dev/null");
	print(&sink, &record, exact, false);
	cr_assert_eq(sink.cursor[-1], '\n');
	*(char *)mempcpy(line, sink.start, sink.cursor - sink.start - 1) = 0;
	sink_close(&sink);
	free(exact);
	return line;
}

static void expect_text(const char *hex, uint32_t missing, const char *expected)
{
	const char *line = printed(print_text, hex, missing, XDP_NO_VERDICT);
	const char *after_macs = strstr(line, "> 02:00:00:00:00:01 ");

	cr_assert_not_null(after_macs, "%s", line);
	cr_expect_str_eq(after_macs + strlen("> 02:00:00:00:00:01 "), expected);
}

Test(print, types_without_a_decoder)
{
	expect_text(MACS "88cc 00", 0, "LLDP");
	expect_text(MACS "0026 4242", 0, "802.3");
	expect_text(MACS "0abc", 0, "0x0abc");
	expect_text(MACS "0806 0001 1234 0604 0001", 0, "ARP");
	expect_text(IPV4("0018", "0000", "fd") "01020304", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 protocol 253 length 4");
}

Test(print, arp_reply_under_two_tags)
{
	expect_text(MACS "88a8 0005 8100 ffff 0806 0001 0800 0604 0002"
			 "0200000000aa 0a000002 000000000000 0a000001",
		    0,
		    "802.1ad vlan 5 802.1Q vlan 4095 priority 7 ARP reply 10.0.0.2 is-at "
		    "02:00:00:00:00:aa");
}

Test(print, icmp)
{
	expect_text(IPV4("001e", "0000", "01") "0800 0000 0009 0002 abcd", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 ICMP echo request id 9 seq 2 length 2");
	expect_text(IPV4("001c", "0000", "01") "0303 0000 00000000", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 ICMP unreachable code 3 length 4");
	expect_text(IPV6("0004", "3a") "c800 0000", 0,
		    "IPv6 fe80::2 > ff02::1 ICMPv6 type 200 length 0");
}

Test(print, padding_is_not_read_as_a_header)
{
	expect_text(IPV4("0014", "0000", "11") "0035 0035 0008 0000", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 UDP [malformed UDP]");
}

Test(print, only_a_first_fragment_has_ports)
{
	expect_text(IPV4("001c", "2000", "11") "0001 0002 0bc0 0000", 0,
		    "IPv4 10.0.0.2:1 > 10.0.0.1:2 UDP length 3000 fragment 7 offset 0+");
	expect_text(IPV4("001c", "00b9", "11") "0001 0002 0008 0000", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 UDP length 8 fragment 7 offset 1480");
	expect_text(IPV6("0010", "2c") "1100 05a9 00010000 0001 0002 0008 0000", 0,
		    "IPv6 fe80::2 > ff02::1 UDP length 8 fragment 65536 offset 1448+");
}

Test(print, extension_headers_are_walked)
{
	expect_text(IPV6("0024", "2b") "3301 0000 00000000 0000000000000000"
				       "1101 0000 00000000 00000000 0001 0002 0008 0000",
		    0, "IPv6 [fe80::2]:1 > [ff02::1]:2 UDP length 0");
}

Test(print, a_short_capture_differs_from_a_short_frame)
{
	expect_text(IPV4("0028", "0000", "06") "0001 0002", 16,
		    "IPv4 10.0.0.2 > 10.0.0.1 TCP [truncated TCP]");
	expect_text(IPV4("0028", "0000", "06") "0001 0002", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 TCP [malformed IPv4]");
	expect_text(MACS "8100 00", 0, "802.1Q [malformed VLAN]");
}

Test(print, lengths_that_contradict_themselves)
{
	expect_text(IPV4("0013", "0000", "06"), 0, "IPv4 [malformed IPv4]");
	expect_text(IPV4("0028", "0000", "06") "0001 0002 00000000 00000000 f002 0000 00000000", 0,
		    "IPv4 10.0.0.2 > 10.0.0.1 TCP [malformed TCP]");
	expect_text(IPV4("001c", "0000", "11") "0001 0002 0003 0000", 0,
		    "IPv4 10.0.0.2:1 > 10.0.0.1:2 UDP length 0 [malformed UDP]");
}

Test(print, an_unsplit_segment_takes_the_length_of_its_frame)
{
	expect_text(IPV4("0000", "0000", "06") "0001 0002 00000003 00000004 51c9 0005 00000000",
		    70000, "IPv4 10.0.0.2:1 > 10.0.0.1:2 TCP [FPEWe] seq 3 win 5 length 70000");
}

Test(print, less_than_an_ethernet_header)
{
	cr_expect_str_eq(printed(print_text, "0102", 0, XDP_DROP),
			 "1.500000000    2 XDP_DROP [malformed Ethernet]");
	cr_expect_str_eq(
		printed(print_json, "0102", 62, XDP_TX),
		"{\"type\":\"packet\",\"time_ns\":1500000000,\"len\":64,\"action\":\"XDP_TX\","
		"\"src_mac\":null,\"dst_mac\":null,\"ethertype\":null,"
		"\"truncated\":\"Ethernet\"}");
}
