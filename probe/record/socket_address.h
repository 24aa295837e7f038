// What a FIELD_SOCKADDR holds: the numbers below, and then the path of a Unix socket.
#pragma once

#include "record/hit.h"

#include <netinet/in.h>
#include <sys/un.h>

enum {
	SOCKET_FAMILY,
	SOCKET_IPV4_PORT,
	SOCKET_IPV4_ADDRESS,
	SOCKET_IPV6_PORT,
	SOCKET_IPV6_FIRST_HALF,
	SOCKET_IPV6_SECOND_HALF,
	SOCKET_IPV6_SCOPE,
	SOCKET_FIRST_OF_PATH,
	SOCKET_NUMBER_COUNT,
};

// A number is 0 unless the address is of its family, or that is AF_UNSPEC.
extern const struct socket_number {
	sa_family_t family;
	uint8_t offset, size;
} socket_numbers[SOCKET_NUMBER_COUNT];

enum { SOCKET_TEXT_MAX = sizeof(struct sockaddr_un) + 16 };

// Makes a string such as 127.0.0.1:80, [::1]:80, /run/a.sock or @abstract, with its bytes in
// `text`.
struct datum socket_address_as_string(const struct datum *address, char text[SOCKET_TEXT_MAX]);
