#include "tools/xdp/spell.h"

#include "common/text.h"

#include <linux/if_ether.h>
#include <netinet/in.h>

typedef uint8_t block __attribute__((vector_size(16)));

static inline block hex_digits(block nibbles)
{
	typedef int8_t signed_block __attribute__((vector_size(16)));

	return nibbles + '0' + ((block)((signed_block)nibbles > 9) & ('a' - '0' - 10));
}

// 32 digits for 16 bytes.
static inline void hex_block(char *out, block bytes)
{
	block high = hex_digits(bytes >> 4), low = hex_digits(bytes & 0xf);
	block first = __builtin_shufflevector(high, low, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
					      6, 22, 7, 23);
	block second = __builtin_shufflevector(high, low, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13,
					       29, 14, 30, 15, 31);

	memcpy(out, &first, sizeof first);
	memcpy(out + sizeof first, &second, sizeof second);
}

char *spell_hex(char *out, const uint8_t *bytes, size_t size)
{
	for (block chunk; size >= sizeof chunk; size -= sizeof chunk) {
		memcpy(&chunk, bytes, sizeof chunk);
		hex_block(out, chunk);
		bytes += sizeof chunk;
		out += 2 * sizeof chunk;
	}
	while (size--)
		out = text_hex_byte(out, *bytes++);
	return out;
}

char *spell_mac(char *out, const uint8_t *address)
{
	static const char digits[] = "0123456789abcdef";

	for (int i = 0; i < ETH_ALEN; i++) {
		uint8_t byte = address[i];

		*out++ = digits[byte >> 4];
		*out++ = digits[byte & 0xf];
		*out++ = ':';
	}
	return out - 1;
}

static char *spell_ipv4(char *out, const uint8_t *address)
{
	for (int i = 0; i < 4; i++) {
		unsigned byte = address[i];

		*out = (char)('0' + byte / 100);
		out += byte >= 100;
		*out = (char)('0' + byte / 10 % 10);
		out += byte >= 10;
		*out++ = (char)('0' + byte % 10);
		*out++ = '.';
	}
	return out - 1;
}

// As RFC 5952 and inet_ntop have it: the first longest run of zero groups becomes "::".
static char *spell_ipv6(char *out, const uint8_t *address)
{
	int gap = -1, gap_size = 1;
	uint16_t groups[8];
	char digits[32 + 4] = { 0 };

	memcpy(groups, address, sizeof groups);
	for (int i = 0, run = 0; i < 8; i++) {
		run = groups[i] ? 0 : run + 1;
		if (run > gap_size) {
			gap_size = run;
			gap = i + 1 - run;
		}
	}
	if (gap == 0 && gap_size == 6)
		return spell_ipv4(text_literal(out, "::"), address + 12);
	if (gap == 0 && gap_size == 5 && groups[5] == 0xffff)
		return spell_ipv4(text_literal(out, "::ffff:"), address + 12);
	spell_hex(digits, address, sizeof groups);
	for (int i = 0; i < 8; i++) {
		int zeros = (__builtin_clz(ntohs(groups[i]) | 1) - 16) / 4;

		if (i == gap) {
			out = i ? text_literal(out, ":") : text_literal(out, "::");
			i += gap_size - 1;
			continue;
		}
		memcpy(out, digits + 4 * i + zeros, 4);
		out += 4 - zeros;
		*out = ':';
		out += i < 7;
	}
	return out;
}

char *spell_ip(char *out, const uint8_t *address, enum layer network)
{
	return network == LAYER_IPV6 ? spell_ipv6(out, address) : spell_ipv4(out, address);
}

static const char *ethertype_name(uint16_t type)
{
	static const struct {
		uint16_t type;
		const char *name;
	} names[] = {
		{ ETH_P_IP, "IPv4" },		{ ETH_P_IPV6, "IPv6" },
		{ ETH_P_ARP, "ARP" },		{ ETH_P_8021Q, "802.1Q" },
		{ ETH_P_8021AD, "802.1ad" },	{ ETH_P_QINQ1, "QinQ" },
		{ ETH_P_RARP, "RARP" },		{ ETH_P_LLDP, "LLDP" },
		{ ETH_P_MPLS_UC, "MPLS" },	{ ETH_P_MPLS_MC, "MPLS-multicast" },
		{ ETH_P_PPP_SES, "PPPoE" },	{ ETH_P_PPP_DISC, "PPPoE-discovery" },
		{ ETH_P_PAE, "EAPOL" },		{ ETH_P_MACSEC, "MACsec" },
		{ ETH_P_1588, "PTP" },		{ ETH_P_SLOW, "slow-protocols" },
		{ ETH_P_PAUSE, "MAC-control" }, { ETH_P_FCOE, "FCoE" },
		{ ETH_P_TIPC, "TIPC" },		{ ETH_P_NSH, "NSH" },
	};

	for (size_t i = 0; i < sizeof names / sizeof *names; i++)
		if (names[i].type == type)
			return names[i].name;
	return type <= ETH_DATA_LEN ? "802.3" : NULL; // a length, not a type
}

char *spell_ethertype(char *out, uint16_t type)
{
	const char *name = ethertype_name(type);

	return name ? stpcpy(out, name)
		    : text_hex_byte(text_hex_byte(text_literal(out, "0x"), type >> 8), type);
}

char *spell_protocol(char *out, uint8_t protocol)
{
	static const char *const names[UINT8_MAX + 1] = {
		[IPPROTO_ICMP] = "ICMP", [IPPROTO_IGMP] = "IGMP",
		[IPPROTO_IPIP] = "IPIP", [IPPROTO_TCP] = "TCP",
		[IPPROTO_UDP] = "UDP",	 [IPPROTO_IPV6] = "IPv6",
		[IPPROTO_GRE] = "GRE",	 [IPPROTO_ESP] = "ESP",
		[IPPROTO_AH] = "AH",	 [IPPROTO_ICMPV6] = "ICMPv6",
		[89] = "OSPF",		 [IPPROTO_PIM] = "PIM",
		[112] = "VRRP",		 [IPPROTO_SCTP] = "SCTP",
	};

	return names[protocol] ? stpcpy(out, names[protocol])
			       : text_u64(text_literal(out, "protocol "), protocol);
}

char *spell_icmp_type(char *out, uint8_t type, enum layer transport)
{
	static const char *const for_ipv4[UINT8_MAX + 1] = {
		[0] = "echo reply",   [3] = "unreachable",    [5] = "redirect",
		[8] = "echo request", [11] = "time exceeded", [12] = "parameter problem",
	};
	static const char *const for_ipv6[UINT8_MAX + 1] = {
		[1] = "unreachable",
		[2] = "packet too big",
		[3] = "time exceeded",
		[4] = "parameter problem",
		[128] = "echo request",
		[129] = "echo reply",
		[130] = "listener query",
		[133] = "router solicitation",
		[134] = "router advertisement",
		[135] = "neighbor solicitation",
		[136] = "neighbor advertisement",
		[137] = "redirect",
		[143] = "listener report",
	};
	const char *name = (transport == LAYER_ICMP ? for_ipv4 : for_ipv6)[type];

	return name ? stpcpy(out, name) : text_u64(text_literal(out, "type "), type);
}

char *spell_tcp_flags(char *out, uint16_t flags)
{
	for (const char *letter = "FSRP.UEWe"; *letter; letter++, flags >>= 1) {
		*out = *letter;
		out += flags & 1;
	}
	return out;
}

char *spell_layer(char *out, enum layer layer)
{
	static const char *const names[] = {
		[LAYER_ETHERNET] = "Ethernet", [LAYER_VLAN] = "VLAN", [LAYER_ARP] = "ARP",
		[LAYER_IPV4] = "IPv4",	       [LAYER_IPV6] = "IPv6", [LAYER_TCP] = "TCP",
		[LAYER_UDP] = "UDP",	       [LAYER_ICMP] = "ICMP", [LAYER_ICMPV6] = "ICMPv6",
	};

	return stpcpy(out, names[layer]);
}
