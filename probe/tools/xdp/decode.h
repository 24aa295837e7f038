// The headers of an Ethernet frame. Any bytes are valid input; decoding stops where they stop
// making sense.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum layer {
	LAYER_NONE,
	LAYER_ETHERNET,
	LAYER_VLAN,
	LAYER_ARP,
	LAYER_IPV4,
	LAYER_IPV6,
	LAYER_TCP,
	LAYER_UDP,
	LAYER_ICMP,
	LAYER_ICMPV6,
};

struct vlan_tag {
	uint16_t id, ethertype; // the type of what follows the tag
	uint8_t priority;
	bool drop_eligible;
};

// Pointers lead into the frame.
struct headers {
	const uint8_t *source_mac, *destination_mac; // NULL without a whole Ethernet header
	uint16_t ethertype;
	const uint8_t *vlans;
	size_t vlan_count;

	enum layer network;
	const uint8_t *source_ip, *destination_ip; // for ARP, the sender's and the target's
	uint16_t arp_operation;
	const uint8_t *arp_sender_mac, *arp_target_mac;
	uint8_t protocol, ttl;
	uint32_t ip_length; // with its header
	bool is_fragment, more_fragments;
	uint32_t fragment_id, fragment_offset;

	enum layer transport;
	uint16_t source_port, destination_port, tcp_flags, window;
	uint32_t sequence, acknowledgement;
	uint8_t icmp_type, icmp_code;
	bool is_echo;
	uint16_t echo_id, echo_sequence;
	uint32_t payload_length; // after the last header that was decoded

	enum layer truncated; // the capture ends inside this header, though the frame does not
	enum layer malformed; // this header contradicts itself or the frame's length
};

// `bytes` holds the first `captured` of the frame's `length` bytes.
void decode(struct headers *headers, const uint8_t *bytes, size_t captured, size_t length);
struct vlan_tag decode_vlan(const struct headers *headers, size_t index);
