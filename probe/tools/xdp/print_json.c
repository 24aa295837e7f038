#include "tools/xdp/print.h"
#include "tools/xdp/spell.h"

enum { OBJECT_MAX_SIZE = 1024, TAG_MAX_SIZE = 64 };

#define key(out, name) text_literal(out, ",\"" name "\":")
#define number(out, name, value) text_u64(key(out, name), value)
#define boolean(out, name, value) stpcpy(key(out, name), (value) ? "true" : "false")
// None of what `spell` writes needs escaping.
#define string(out, name, spell, ...) \
	text_literal(spell(text_literal(out, ",\"" name "\":\""), __VA_ARGS__), "\"")

static char *put_link(char *out, const struct headers *headers)
{
	if (!headers->source_mac)
		return text_literal(out, ",\"src_mac\":null,\"dst_mac\":null,\"ethertype\":null");
	out = string(out, "src_mac", spell_mac, headers->source_mac);
	out = string(out, "dst_mac", spell_mac, headers->destination_mac);
	out = number(out, "ethertype", headers->ethertype);
	out = string(out, "ethertype_name", spell_ethertype, headers->ethertype);
	for (size_t i = 0; i < headers->vlan_count; i++) {
		struct vlan_tag tag = decode_vlan(headers, i);

		out = i ? text_literal(out, ",") : text_literal(key(out, "vlans"), "[");
		out = text_u64(text_literal(out, "{\"id\":"), tag.id);
		out = number(out, "priority", tag.priority);
		out = boolean(out, "dei", tag.drop_eligible);
		out = text_literal(number(out, "ethertype", tag.ethertype), "}");
	}
	return headers->vlan_count ? text_literal(out, "]") : out;
}

static char *put_arp(char *out, const struct headers *headers)
{
	out = number(out, "arp_op", headers->arp_operation);
	out = string(out, "sender_mac", spell_mac, headers->arp_sender_mac);
	out = string(out, "sender_ip", spell_ip, headers->source_ip, LAYER_ARP);
	out = string(out, "target_mac", spell_mac, headers->arp_target_mac);
	return string(out, "target_ip", spell_ip, headers->destination_ip, LAYER_ARP);
}

static char *put_ip(char *out, const struct headers *headers)
{
	out = number(out, "ip_version", headers->network == LAYER_IPV6 ? 6 : 4);
	out = string(out, "src_ip", spell_ip, headers->source_ip, headers->network);
	out = string(out, "dst_ip", spell_ip, headers->destination_ip, headers->network);
	out = number(out, "ip_len", headers->ip_length);
	out = number(out, "ttl", headers->ttl);
	out = number(out, "protocol", headers->protocol);
	if (!headers->is_fragment)
		return out;
	out = number(out, "fragment_id", headers->fragment_id);
	out = number(out, "fragment_offset", headers->fragment_offset);
	return boolean(out, "more_fragments", headers->more_fragments);
}

static char *put_transport(char *out, const struct headers *headers)
{
	if (headers->transport == LAYER_TCP || headers->transport == LAYER_UDP) {
		out = number(out, "src_port", headers->source_port);
		out = number(out, "dst_port", headers->destination_port);
	} else {
		out = number(out, "icmp_type", headers->icmp_type);
		out = number(out, "icmp_code", headers->icmp_code);
	}
	if (headers->transport == LAYER_TCP) {
		out = number(out, "tcp_flags", headers->tcp_flags);
		out = number(out, "seq", headers->sequence);
		out = number(out, "ack", headers->acknowledgement);
		out = number(out, "window", headers->window);
	}
	if (headers->is_echo) {
		out = number(out, "icmp_id", headers->echo_id);
		out = number(out, "icmp_seq", headers->echo_sequence);
	}
	return number(out, "payload_len", headers->payload_length);
}

void print_json(struct sink *sink, const struct xdp_record *record, const uint8_t *bytes, bool hex)
{
	struct headers headers;
	char *out;

	decode(&headers, bytes, record->captured, record->length);
	out = sink_reserve(sink, OBJECT_MAX_SIZE + TAG_MAX_SIZE * headers.vlan_count +
					 (hex ? 2 * record->captured : 0));
	out = number(text_literal(out, "{\"type\":\"packet\""), "time_ns", record->time_ns);
	out = number(out, "len", record->length);
	if (record->verdict != XDP_NO_VERDICT)
		out = string(out, "action", stpcpy, action_name(record->verdict));
	if (record->point)
		out = string(out, "at", stpcpy, point_name(record->point));
	out = put_link(out, &headers);
	if (headers.network == LAYER_ARP)
		out = put_arp(out, &headers);
	else if (headers.network)
		out = put_ip(out, &headers);
	if (headers.transport)
		out = put_transport(out, &headers);
	if (headers.malformed)
		out = string(out, "malformed", spell_layer, headers.malformed);
	if (headers.truncated)
		out = string(out, "truncated", spell_layer, headers.truncated);
	if (hex)
		out = string(out, "hex", spell_hex, bytes, record->captured);
	sink->cursor = text_literal(out, "}\n");
}
