#include "output/listeners.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <string.h>

// The buffers bound what the kernel keeps for a client that does not read, or keeps sending.
enum { BACKLOG = 128, SEND_BUFFER = 256 * 1024, RECEIVE_BUFFER = 16 * 1024 };

static int split_address(const char *address, char host[NI_MAXHOST], in_port_t *port)
{
	const char *colon = strrchr(address, ':'), *digits = colon ? colon + 1 : "";
	size_t length = colon ? colon - address : 0;
	bool has_brackets = length >= 2 && address[0] == '[' && address[length - 1] == ']';
	unsigned long number = strtoul(digits, NULL, 10);

	length -= 2 * has_brackets;
	if (!length || length >= NI_MAXHOST || !*digits || digits[strspn(digits, "0123456789")] ||
	    strcspn(address + has_brackets, has_brackets ? "[]" : "[]:") != length)
		return diag_error(
			EUSAGE,
			"--listen takes HOST:PORT, not '%s'; write 127.0.0.1:9464 or [::1]:9464 for this machine alone, or 0.0.0.0:9464 for the network",
			address);
	if (number > UINT16_MAX)
		return diag_error(EUSAGE, "--listen takes a port from 0 to 65535, not %s", digits);
	*(char *)mempcpy(host, address + has_brackets, length) = '\0';
	*port = htons(number);
	return 0;
}

static in_port_t *port_of(struct sockaddr *address)
{
	return address->sa_family == AF_INET6 ? &((struct sockaddr_in6 *)address)->sin6_port
					      : &((struct sockaddr_in *)address)->sin_port;
}

static int set_option(int fd, int level, int name, int value)
{
	return setsockopt(fd, level, name, &value, sizeof value);
}

// Sets a `port` of 0 to the one that it got.
static int add_listener(listener_list *listeners, struct addrinfo *found, in_port_t *port)
{
	bool is_ipv6 = found->ai_family == AF_INET6;
	int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), error;
	char host[NI_MAXHOST] = "";

	*port_of(found->ai_addr) = *port;
	if (fd < 0 || set_option(fd, SOL_SOCKET, SO_REUSEADDR, true) ||
	    set_option(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER) ||
	    set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER) ||
	    (is_ipv6 && set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, true)) ||
	    bind(fd, found->ai_addr, found->ai_addrlen) || listen(fd, BACKLOG) ||
	    getsockname(fd, found->ai_addr, &found->ai_addrlen)) {
		error = -errno;
		close_pointee(&fd);
		return error;
	}
	*port = *port_of(found->ai_addr);
	getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, NULL, 0, NI_NUMERICHOST);
	vec_push(listeners, (struct listener){ fd, xasprintf(is_ipv6 ? "[%s]:%d" : "%s:%d", host,
							     ntohs(*port)) });
	return 0;
}

// /etc/hosts can give a name the same address twice.
static bool is_repeated(const struct addrinfo *first, const struct addrinfo *found)
{
	for (; first != found; first = first->ai_next)
		if (first->ai_addrlen == found->ai_addrlen &&
		    memcmp(first->ai_addr, found->ai_addr, found->ai_addrlen) == 0)
			return true;
	return false;
}

// A name may also stand for addresses that this machine lacks, as localhost does without IPv6.
static int add_listeners(listener_list *listeners, struct addrinfo *first, in_port_t port)
{
	int error = -EADDRNOTAVAIL;

	for (struct addrinfo *found = first; found; found = found->ai_next) {
		*port_of(found->ai_addr) = port;
		if (is_repeated(first, found))
			continue;
		error = add_listener(listeners, found, &port);
		if (error && error != -EADDRNOTAVAIL && error != -EAFNOSUPPORT)
			return error;
	}
	return listeners->count ? 0 : error;
}

static const char *advice_for(int error)
{
	if (error == -EADDRINUSE)
		return "choose another port, or 0 for any free one";
	if (error == -EACCES)
		return "choose a port from 1024 up";
	return "give an address of this machine, as 'ip address' shows them";
}

int listeners_open(listener_list *listeners, const char *address)
{
	struct addrinfo *found;
	char host[NI_MAXHOST];
	in_port_t port;
	int error = split_address(address, host, &port);

	if (error)
		return error;
	error = getaddrinfo(host, NULL, &(struct addrinfo){ .ai_socktype = SOCK_STREAM }, &found);
	if (error)
		return diag_error(EADDRNOTAVAIL, "cannot listen on %s: %s; %s", address,
				  gai_strerror(error), advice_for(-EADDRNOTAVAIL));
	error = add_listeners(listeners, found, port);
	freeaddrinfo(found);
	if (error)
		return diag_error(-error, "cannot listen on %s: %s; %s", address, strerror(-error),
				  advice_for(error));
	return 0;
}

void listeners_close(listener_list *listeners)
{
	vec_each(listener, listeners) {
		close(listener->fd);
		free(listener->address);
	}
	vec_free(listeners);
}
