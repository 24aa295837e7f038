#include "tools/xdp/print.h"
#include "tools/xdp/spell.h"

enum { LINE_MAX_SIZE = 512, TAG_MAX_SIZE = 48, ROW_BYTES = 16, ROW_SIZE = 50 };
enum { ARP_REQUEST = 1, ARP_REPLY = 2, TCP_ACK = 0x10 };

#define labelled(out, label, value) text_u64(text_literal(out, " " label " "), value)

static char *put_link(char *out, const struct headers *headers)
{
	out = spell_mac(text_literal(out, " "), headers->source_mac);
	out = spell_mac(text_literal(out, " > "), headers->destination_mac);
	out = spell_ethertype(text_literal(out, " "), headers->ethertype);
	for (size_t i = 0; i < headers->vlan_count; i++) {
		struct vlan_tag tag = decode_vlan(headers, i);

		out = labelled(out, "vlan", tag.id);
		if (tag.priority)
			out = labelled(out, "priority", tag.priority);
		out = spell_ethertype(text_literal(out, " "), tag.ethertype);
	}
	return out;
}

static char *put_arp(char *out, const struct headers *headers)
{
	if (headers->arp_operation == ARP_REPLY) {
		out = spell_ip(text_literal(out, " reply "), headers->source_ip, LAYER_ARP);
		return spell_mac(text_literal(out, " is-at "), headers->arp_sender_mac);
	}
	if (headers->arp_operation != ARP_REQUEST)
		return labelled(out, "operation", headers->arp_operation);
	out = spell_ip(text_literal(out, " request who-has "), headers->destination_ip, LAYER_ARP);
	return spell_ip(text_literal(out, " tell "), headers->source_ip, LAYER_ARP);
}

static char *put_endpoint(char *out, const struct headers *headers, const uint8_t *ip,
			  uint16_t port)
{
	if (headers->transport != LAYER_TCP && headers->transport != LAYER_UDP)
		return spell_ip(out, ip, headers->network);
	if (headers->network == LAYER_IPV6)
		out = text_literal(spell_ip(text_literal(out, "["), ip, LAYER_IPV6), "]");
	else
		out = spell_ip(out, ip, LAYER_IPV4);
	return text_u64(text_literal(out, ":"), port);
}

static char *put_tcp(char *out, const struct headers *headers)
{
	out = text_literal(spell_tcp_flags(text_literal(out, " ["), headers->tcp_flags), "]");
	out = labelled(out, "seq", headers->sequence);
	if (headers->tcp_flags & TCP_ACK)
		out = labelled(out, "ack", headers->acknowledgement);
	return labelled(out, "win", headers->window);
}

static char *put_icmp(char *out, const struct headers *headers)
{
	out = spell_icmp_type(text_literal(out, " "), headers->icmp_type, headers->transport);
	if (headers->icmp_code)
		out = labelled(out, "code", headers->icmp_code);
	if (headers->is_echo)
		out = labelled(labelled(out, "id", headers->echo_id), "seq",
			       headers->echo_sequence);
	return out;
}

static char *put_ip(char *out, const struct headers *headers)
{
	out = put_endpoint(text_literal(out, " "), headers, headers->source_ip,
			   headers->source_port);
	out = put_endpoint(text_literal(out, " > "), headers, headers->destination_ip,
			   headers->destination_port);
	out = spell_protocol(text_literal(out, " "), headers->protocol);
	if (headers->transport == LAYER_TCP)
		out = put_tcp(out, headers);
	else if (headers->transport == LAYER_ICMP || headers->transport == LAYER_ICMPV6)
		out = put_icmp(out, headers);
	if (headers->transport || !(headers->truncated || headers->malformed))
		out = labelled(out, "length", headers->payload_length);
	if (headers->is_fragment) {
		out = labelled(out, "fragment", headers->fragment_id);
		out = labelled(out, "offset", headers->fragment_offset);
		if (headers->more_fragments)
			out = text_literal(out, "+");
	}
	return out;
}

// A row has the layout of tcpdump -xx: its offset, then pairs of bytes.
static char *put_rows(char *out, const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += ROW_BYTES) {
		size_t count = MIN(size - at, ROW_BYTES);
		char digits[2 * ROW_BYTES] = { 0 };

		out = text_hex_byte(text_hex_byte(text_literal(out, "\t0x"), at >> 8), at);
		out = text_literal(out, ": ");
		spell_hex(digits, bytes + at, count);
#pragma GCC unroll 8
		for (size_t pair = 0; pair < ROW_BYTES / 2; pair++) {
			out[5 * pair] = ' ';
			memcpy(out + 5 * pair + 1, digits + 4 * pair, 4);
		}
		out = text_literal(out + 2 * count + (count + 1) / 2, "\n");
	}
	return out;
}

static char *put_length(char *out, uint32_t length)
{
	int padding = (length < 10) + (length < 100) + (length < 1000);

	return text_u64(text_literal(out, "    ") - 3 + padding, length);
}

void print_text(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes, bool hex)
{
	size_t shown = hex ? record->captured : 0;
	struct headers headers;
	char *out;

	decode(&headers, bytes, record->captured, record->length);
	out = sink_reserve(sink, LINE_MAX_SIZE + TAG_MAX_SIZE * headers.vlan_count +
					 ROW_SIZE * howmany(shown, ROW_BYTES));
	out = put_length(text_seconds(out, record->time_ns), record->length);
	if (record->verdict != XDP_NO_VERDICT)
		out = stpcpy(text_literal(out, " "), action_name(record->verdict));
	if (record->point)
		out = stpcpy(text_literal(out, " "), point_name(record->point));
	if (headers.source_mac)
		out = put_link(out, &headers);
	if (headers.network == LAYER_ARP)
		out = put_arp(out, &headers);
	else if (headers.network)
		out = put_ip(out, &headers);
	if (headers.malformed)
		out = text_literal(
			spell_layer(text_literal(out, " [malformed "), headers.malformed), "]");
	if (headers.truncated)
		out = text_literal(
			spell_layer(text_literal(out, " [truncated "), headers.truncated), "]");
	sink->cursor = put_rows(text_literal(out, "\n"), bytes, shown);
}
