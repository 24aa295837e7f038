#include "record/socket_address.h"

#include "record/parts.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

const struct socket_number socket_numbers[SOCKET_NUMBER_COUNT] = {
	[SOCKET_FAMILY] = { AF_UNSPEC, 0, sizeof(sa_family_t) },
	[SOCKET_IPV4_PORT] = { AF_INET, offsetof(struct sockaddr_in, sin_port), 2 },
	[SOCKET_IPV4_ADDRESS] = { AF_INET, offsetof(struct sockaddr_in, sin_addr), 4 },
	[SOCKET_IPV6_PORT] = { AF_INET6, offsetof(struct sockaddr_in6, sin6_port), 2 },
	[SOCKET_IPV6_FIRST_HALF] = { AF_INET6, offsetof(struct sockaddr_in6, sin6_addr), 8 },
	[SOCKET_IPV6_SECOND_HALF] = { AF_INET6, offsetof(struct sockaddr_in6, sin6_addr) + 8, 8 },
	[SOCKET_IPV6_SCOPE] = { AF_INET6, offsetof(struct sockaddr_in6, sin6_scope_id), 4 },
	[SOCKET_FIRST_OF_PATH] = { AF_UNIX, offsetof(struct sockaddr_un, sun_path), 1 },
};

static int put_ipv4(char *text, const uint64_t *numbers)
{
	char host[INET_ADDRSTRLEN];

	inet_ntop(AF_INET, &numbers[SOCKET_IPV4_ADDRESS], host, sizeof host);
	return snprintf(text, SOCKET_TEXT_MAX, "%s:%u", host, ntohs(numbers[SOCKET_IPV4_PORT]));
}

static int put_ipv6(char *text, const uint64_t *numbers)
{
	char host[INET6_ADDRSTRLEN];
	unsigned scope = numbers[SOCKET_IPV6_SCOPE];

	inet_ntop(AF_INET6, &numbers[SOCKET_IPV6_FIRST_HALF], host, sizeof host);
	return snprintf(text, SOCKET_TEXT_MAX, "[%s%s%.0u]:%u", host, scope ? "%" : "", scope,
			ntohs(numbers[SOCKET_IPV6_PORT]));
}

static int put_other(char *text, unsigned family)
{
	static const char *const names[] = { [AF_UNSPEC] = "AF_UNSPEC",
					     [AF_UNIX] = "AF_UNIX",
					     [AF_NETLINK] = "AF_NETLINK",
					     [AF_PACKET] = "AF_PACKET",
					     [AF_VSOCK] = "AF_VSOCK" };

	return family < LENGTH(names) && names[family]
		       ? snprintf(text, SOCKET_TEXT_MAX, "%s", names[family])
		       : snprintf(text, SOCKET_TEXT_MAX, "AF_%u", family);
}

struct datum socket_address_as_string(const struct datum *address, char text[SOCKET_TEXT_MAX])
{
	struct datum string = { .kind = FIELD_STRING,
				.is_formatted = true,
				.bytes = text,
				.is_cut = address->is_cut },
		     part = { 0 };
	uint64_t numbers[SOCKET_NUMBER_COUNT] = { 0 };
	struct parts parts = parts_of(address);

	for (size_t i = 0; parts_next(&parts, &part); i++) {
		string.is_unknown |= part.is_unknown;
		if (i < SOCKET_NUMBER_COUNT)
			numbers[i] = part.number;
	}
	if (numbers[SOCKET_FAMILY] == AF_INET)
		string.length = put_ipv4(text, numbers);
	else if (numbers[SOCKET_FAMILY] == AF_INET6)
		string.length = put_ipv6(text, numbers);
	else if (part.length)
		string.length = snprintf(
			text, SOCKET_TEXT_MAX, "%s%.*s", numbers[SOCKET_FIRST_OF_PATH] ? "" : "@",
			(int)MIN(part.length, sizeof(struct sockaddr_un)), part.bytes);
	else
		string.length = put_other(text, numbers[SOCKET_FAMILY]);
	return string;
}
