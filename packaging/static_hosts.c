// Linked into the static usdtprobe alone. glibc's own versions of these functions load the
// machine's NSS modules, which are built for another libc.
#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SPACES " \t\r\n"

struct found {
	struct addrinfo info;
	union {
		struct sockaddr_in ipv4;
		struct sockaddr_in6 ipv6;
	};
};

// NULL unless the text is an address in numbers.
static struct addrinfo *parse_address(const char *text)
{
	struct found *found = calloc(1, sizeof *found);

	if (found && inet_pton(AF_INET, text, &found->ipv4.sin_addr) > 0) {
		found->info.ai_family = found->ipv4.sin_family = AF_INET;
		found->info.ai_addrlen = sizeof found->ipv4;
	} else if (found && inet_pton(AF_INET6, text, &found->ipv6.sin6_addr) > 0) {
		found->info.ai_family = found->ipv6.sin6_family = AF_INET6;
		found->info.ai_addrlen = sizeof found->ipv6;
	} else {
		free(found);
		return NULL;
	}
	found->info.ai_addr = (struct sockaddr *)&found->ipv4;
	return &found->info;
}

// A line of /etc/hosts is an address and its names.
static struct addrinfo *address_in_line(char *line, const char *name)
{
	const char *address;
	char *rest;

	line[strcspn(line, "#")] = '\0';
	address = strtok_r(line, SPACES, &rest);
	for (const char *word; address && (word = strtok_r(NULL, SPACES, &rest));)
		if (strcasecmp(word, name) == 0)
			return parse_address(address);
	return NULL;
}

// It serves --listen, which asks for no service.
int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
		struct addrinfo **pai)
{
	struct addrinfo **next = pai;
	char *line = NULL;
	size_t size = 0;
	FILE *hosts;

	(void)service;
	(void)req;
	if ((*pai = parse_address(name)))
		return 0;
	if (!(hosts = fopen("/etc/hosts", "re")))
		return EAI_NONAME;
	while (getline(&line, &size, hosts) > 0)
		if ((*next = address_in_line(line, name)))
			next = &(*next)->ai_next;
	free(line);
	fclose(hosts);
	return *pai ? 0 : EAI_NONAME;
}

void freeaddrinfo(struct addrinfo *ai)
{
	for (struct addrinfo *next; ai; ai = next) {
		next = ai->ai_next;
		free(ai);
	}
}

// libevent links these two for its HTTP client, which usdtprobe does not use.

struct servent *getservbyname(const char *name, const char *proto)
{
	(void)name;
	(void)proto;
	return NULL;
}

struct protoent *getprotobynumber(int proto)
{
	(void)proto;
	return NULL;
}
