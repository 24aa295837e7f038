#include "tools/xdp/decode.h"

#include <linux/if_ether.h>
#include <netinet/in.h>
#include <sys/param.h>

enum { VLAN_SIZE = 4, ARP_SIZE = 28, IPV4_SIZE = 20, IPV6_SIZE = 40, TCP_SIZE = 20, UDP_SIZE = 8 };

// The rest of the frame, or of the IP packet in it; `captured` never exceeds `length`.
struct rest {
	const uint8_t *at;
	size_t captured, length;
	struct headers *headers;
};

static uint16_t be16(const uint8_t *at)
{
	return at[0] << 8 | at[1];
}

static uint32_t be32(const uint8_t *at)
{
	return (uint32_t)be16(at) << 16 | be16(at + 2);
}

static void mark_malformed(struct rest *rest, enum layer layer)
{
	if (!rest->headers->malformed)
		rest->headers->malformed = layer;
}

// Consumes and returns the next `size` bytes. If they are missing, it marks the layer as truncated
// or malformed, and returns NULL.
static const uint8_t *take(struct rest *rest, size_t size, enum layer layer)
{
	const uint8_t *start = rest->at;

	if (size > rest->captured) {
		// The next fragment may rightly hold the rest of a header.
		if (size <= rest->length || rest->headers->more_fragments)
			rest->headers->truncated = layer;
		else
			mark_malformed(rest, layer);
		return NULL;
	}
	rest->at += size;
	rest->captured -= size;
	rest->length -= size;
	return start;
}

static void read_ports(struct headers *headers, const uint8_t *header, enum layer layer)
{
	headers->transport = layer;
	headers->source_port = be16(header);
	headers->destination_port = be16(header + 2);
}

static void decode_tcp(struct rest *rest, struct headers *headers)
{
	const uint8_t *tcp = take(rest, TCP_SIZE, LAYER_TCP);
	size_t size;

	if (!tcp)
		return;
	size = (tcp[12] >> 4) * 4;
	if (size < TCP_SIZE || size > headers->payload_length) {
		mark_malformed(rest, LAYER_TCP);
		return;
	}
	read_ports(headers, tcp, LAYER_TCP);
	headers->sequence = be32(tcp + 4);
	headers->acknowledgement = be32(tcp + 8);
	headers->tcp_flags = be16(tcp + 12) & 0xfff;
	headers->window = be16(tcp + 14);
	headers->payload_length -= size;
}

static void decode_udp(struct rest *rest, struct headers *headers)
{
	const uint8_t *udp = take(rest, UDP_SIZE, LAYER_UDP);
	size_t length;

	if (!udp)
		return;
	read_ports(headers, udp, LAYER_UDP);
	length = be16(udp + 4);
	if (!length && headers->payload_length > UINT16_MAX) // a jumbogram
		length = headers->payload_length;
	if (length < UDP_SIZE || (length > headers->payload_length && !headers->more_fragments)) {
		mark_malformed(rest, LAYER_UDP);
		length = headers->payload_length;
	}
	headers->payload_length = length - UDP_SIZE;
}

static void decode_icmp(struct rest *rest, struct headers *headers, enum layer layer)
{
	const uint8_t *icmp = take(rest, 4, layer), *echo;

	if (!icmp)
		return;
	headers->transport = layer;
	headers->icmp_type = icmp[0];
	headers->icmp_code = icmp[1];
	headers->payload_length -= 4;
	if (layer == LAYER_ICMP ? icmp[0] != 0 && icmp[0] != 8 : icmp[0] != 128 && icmp[0] != 129)
		return;
	echo = take(rest, 4, layer);
	if (!echo)
		return;
	headers->is_echo = true;
	headers->echo_id = be16(echo);
	headers->echo_sequence = be16(echo + 2);
	headers->payload_length -= 4;
}

static void decode_transport(struct rest *rest, struct headers *headers)
{
	if (headers->fragment_offset)
		return;
	if (headers->protocol == IPPROTO_TCP)
		decode_tcp(rest, headers);
	else if (headers->protocol == IPPROTO_UDP)
		decode_udp(rest, headers);
	else if (headers->protocol == IPPROTO_ICMP)
		decode_icmp(rest, headers, LAYER_ICMP);
	else if (headers->protocol == IPPROTO_ICMPV6)
		decode_icmp(rest, headers, LAYER_ICMPV6);
}

// Leaves out the frame's padding.
static void limit_to_payload(struct rest *rest, size_t length, enum layer layer)
{
	if (length > rest->length)
		mark_malformed(rest, layer);
	rest->headers->payload_length = length;
	rest->length = MIN(rest->length, length);
	rest->captured = MIN(rest->captured, length);
}

static bool take_options(struct rest *rest, size_t size, enum layer layer)
{
	if (!take(rest, size, layer))
		return false;
	rest->headers->payload_length -= size;
	return true;
}

static void decode_ipv4(struct rest *rest, struct headers *headers)
{
	const uint8_t *ip = take(rest, IPV4_SIZE, LAYER_IPV4);
	size_t size, length;

	if (!ip)
		return;
	size = (ip[0] & 0xf) * 4;
	// Segmentation offload leaves the length 0 in a packet that it has yet to split.
	length = be16(ip + 2) ? be16(ip + 2) : IPV4_SIZE + rest->length;
	if (ip[0] >> 4 != 4 || size < IPV4_SIZE || length < size) {
		mark_malformed(rest, LAYER_IPV4);
		return;
	}
	headers->network = LAYER_IPV4;
	headers->ip_length = length;
	headers->fragment_id = be16(ip + 4);
	headers->fragment_offset = (be16(ip + 6) & 0x1fff) * 8;
	headers->more_fragments = ip[6] & 0x20;
	headers->is_fragment = headers->fragment_offset || headers->more_fragments;
	headers->ttl = ip[8];
	headers->protocol = ip[9];
	headers->source_ip = ip + 12;
	headers->destination_ip = ip + 16;
	limit_to_payload(rest, length - IPV4_SIZE, LAYER_IPV4);
	if (take_options(rest, size - IPV4_SIZE, LAYER_IPV4))
		decode_transport(rest, headers);
}

static bool is_extension(uint8_t protocol)
{
	return protocol == IPPROTO_HOPOPTS || protocol == IPPROTO_ROUTING ||
	       protocol == IPPROTO_FRAGMENT || protocol == IPPROTO_AH ||
	       protocol == IPPROTO_DSTOPTS;
}

static bool take_extension(struct rest *rest, struct headers *headers)
{
	const uint8_t *extension = rest->at;
	size_t more = 0;

	if (!take_options(rest, 8, LAYER_IPV6))
		return false;
	if (headers->protocol == IPPROTO_FRAGMENT) {
		headers->is_fragment = true;
		headers->fragment_offset = be16(extension + 2) & ~7;
		headers->more_fragments = extension[3] & 1;
		headers->fragment_id = be32(extension + 4);
	} else {
		more = extension[1] * (headers->protocol == IPPROTO_AH ? 4 : 8);
	}
	headers->protocol = extension[0];
	return take_options(rest, more, LAYER_IPV6);
}

static void decode_ipv6(struct rest *rest, struct headers *headers)
{
	const uint8_t *ip = take(rest, IPV6_SIZE, LAYER_IPV6);
	size_t length;

	if (!ip)
		return;
	if (ip[0] >> 4 != 6) {
		mark_malformed(rest, LAYER_IPV6);
		return;
	}
	length = be16(ip + 4);
	if (!length && rest->length > UINT16_MAX) // a jumbogram
		length = rest->length;
	headers->network = LAYER_IPV6;
	headers->ip_length = IPV6_SIZE + length;
	headers->protocol = ip[6];
	headers->ttl = ip[7];
	headers->source_ip = ip + 8;
	headers->destination_ip = ip + 24;
	limit_to_payload(rest, length, LAYER_IPV6);
	while (is_extension(headers->protocol) && !headers->fragment_offset)
		if (!take_extension(rest, headers))
			return;
	decode_transport(rest, headers);
}

// Only ARP for IPv4 over Ethernet has fields that we know.
static void decode_arp(struct rest *rest, struct headers *headers)
{
	const uint8_t *arp = take(rest, 8, LAYER_ARP);

	if (!arp || be16(arp + 2) != ETH_P_IP || arp[4] != ETH_ALEN || arp[5] != 4 ||
	    !take(rest, ARP_SIZE - 8, LAYER_ARP))
		return;
	headers->network = LAYER_ARP;
	headers->arp_operation = be16(arp + 6);
	headers->arp_sender_mac = arp + 8;
	headers->source_ip = arp + 14;
	headers->arp_target_mac = arp + 18;
	headers->destination_ip = arp + 24;
}

void decode(struct headers *headers, const uint8_t *bytes, size_t captured, size_t length)
{
	static const struct headers nothing;
	struct rest rest = { bytes, MIN(captured, length), length, headers };
	const uint8_t *header;
	uint16_t type;

	*headers = nothing;
	header = take(&rest, ETH_HLEN, LAYER_ETHERNET);
	if (!header)
		return;
	headers->destination_mac = header;
	headers->source_mac = header + ETH_ALEN;
	headers->ethertype = type = be16(header + 2 * ETH_ALEN);
	headers->vlans = rest.at;
	while (type == ETH_P_8021Q || type == ETH_P_8021AD || type == ETH_P_QINQ1) {
		header = take(&rest, VLAN_SIZE, LAYER_VLAN);
		if (!header)
			return;
		headers->vlan_count++;
		type = be16(header + 2);
	}
	if (type == ETH_P_IP)
		decode_ipv4(&rest, headers);
	else if (type == ETH_P_IPV6)
		decode_ipv6(&rest, headers);
	else if (type == ETH_P_ARP)
		decode_arp(&rest, headers);
}

struct vlan_tag decode_vlan(const struct headers *headers, size_t index)
{
	const uint8_t *tag = headers->vlans + VLAN_SIZE * index;

	return (struct vlan_tag){ .id = be16(tag) & 0xfff,
				  .priority = tag[0] >> 5,
				  .drop_eligible = tag[0] & 0x10,
				  .ethertype = be16(tag + 2) };
}
