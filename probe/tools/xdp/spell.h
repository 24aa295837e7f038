// Addresses, protocol numbers and bytes as text, in the manner of common/text.h. printf and
// inet_ntop would cost more than all the rest of a line. Each function may overwrite up to 32 bytes
// past the end that it returns.
#pragma once

#include "tools/xdp/decode.h"

char *spell_mac(char *out, const uint8_t *address);
// An IPv6 address if `network` is LAYER_IPV6, else an IPv4 one.
char *spell_ip(char *out, const uint8_t *address, enum layer network);
char *spell_hex(char *out, const uint8_t *bytes, size_t size);
// A name, or failing that the number.
char *spell_ethertype(char *out, uint16_t type);
char *spell_protocol(char *out, uint8_t protocol);
char *spell_icmp_type(char *out, uint8_t type, enum layer transport);
// tcpdump's letters, such as "S." for SYN and ACK.
char *spell_tcp_flags(char *out, uint16_t flags);
char *spell_layer(char *out, enum layer layer);
