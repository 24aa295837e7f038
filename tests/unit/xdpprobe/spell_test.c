#include "tools/xdp/spell.h"

#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <stdio.h>

static void expect_as_inet_ntop(const uint8_t *address, int family, enum layer network)
{
	char ours[128], theirs[INET6_ADDRSTRLEN];

	*spell_ip(ours, address, network) = 0;
	cr_assert_str_eq(ours, inet_ntop(family, address, theirs, sizeof theirs));
}

Test(spell, every_byte_of_an_ipv4_address)
{
	for (int byte = 0; byte < 256; byte++)
		expect_as_inet_ntop((uint8_t[]){ byte, 255 - byte, byte, byte / 3 }, AF_INET,
				    LAYER_IPV4);
}

Test(spell, every_pattern_of_zeros_in_an_ipv6_address)
{
	static const uint16_t values[] = { 0x1, 0xab, 0x100, 0x1000, 0xffff };

	for (int pattern = 0; pattern < 256 * 5; pattern++) {
		uint16_t groups[8];

		for (int i = 0; i < 8; i++)
			groups[i] = pattern >> i & 1 ? htons(values[(pattern / 256 + i) % 5]) : 0;
		expect_as_inet_ntop((const uint8_t *)groups, AF_INET6, LAYER_IPV6);
	}
}

Test(spell, hex_of_every_length)
{
	char ours[1024], theirs[1024] = "";
	uint8_t bytes[256];

	for (size_t size = 0; size < sizeof bytes; size++) {
		bytes[size] = size * 77;
		snprintf(theirs + 2 * size, 3, "%02x", bytes[size]);
		*spell_hex(ours, bytes, size + 1) = 0;
		cr_assert_str_eq(ours, theirs);
	}
}
