// flood DEVICE COUNT SIZE: sends UDP frames as fast as it can, and prints the nanoseconds taken.
// A frame's source port is the low 16 bits of its number.
#include "common/clock.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/udp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

enum { BATCH = 64 };

struct head {
	struct ether_header ethernet;
	struct iphdr ip;
	struct udphdr udp;
} __attribute__((packed));

static struct head make_head(size_t size)
{
	return (struct head){
		.ethernet = { { 2, 0, 0, 0, 0, 2 }, { 2, 0, 0, 0, 0, 9 }, htons(ETHERTYPE_IP) },
		.ip = { .version = 4,
			.ihl = 5,
			.tot_len = htons(size - ETH_HLEN),
			.ttl = 64,
			.protocol = IPPROTO_UDP,
			.saddr = inet_addr("192.0.2.2"),
			.daddr = inet_addr("192.0.2.1") },
		.udp = { .dest = htons(9), .len = htons(size - ETH_HLEN - sizeof(struct iphdr)) },
	};
}

static int open_device(const char *name)
{
	struct sockaddr_ll address = { .sll_family = AF_PACKET,
				       .sll_ifindex = (int)if_nametoindex(name) };
	int fd = socket(AF_PACKET, SOCK_RAW, 0), on = 1;

	if (fd < 0 || !address.sll_ifindex || bind(fd, (void *)&address, sizeof address) ||
	    setsockopt(fd, SOL_PACKET, PACKET_QDISC_BYPASS, &on, sizeof on))
		err(1, "%s", name);
	return fd;
}

int main(int argc, char **argv)
{
	static struct head heads[BATCH];
	static struct iovec parts[BATCH][2];
	static struct mmsghdr messages[BATCH];
	static char payload[1 << 16];
	size_t count, size;
	uint64_t start;
	int fd;

	if (argc != 4)
		errx(2, "usage: flood DEVICE COUNT SIZE");
	fd = open_device(argv[1]);
	count = strtoull(argv[2], NULL, 10);
	size = MIN(MAX(strtoull(argv[3], NULL, 10), sizeof *heads), sizeof payload);
	for (int i = 0; i < BATCH; i++) {
		heads[i] = make_head(size);
		parts[i][0] = (struct iovec){ &heads[i], sizeof *heads };
		parts[i][1] = (struct iovec){ payload, size - sizeof *heads };
		messages[i].msg_hdr = (struct msghdr){ .msg_iov = parts[i], .msg_iovlen = 2 };
	}
	start = clock_now_ns();
	for (size_t sent = 0; sent < count;) {
		int step;

		for (int i = 0; i < BATCH; i++)
			heads[i].udp.source = htons(sent + i);
		step = sendmmsg(fd, messages, MIN(count - sent, BATCH), 0);
		if (step < 0 && errno != ENOBUFS) // a full queue has taken nothing
			err(1, "sendmmsg");
		sent += MAX(step, 0);
	}
	printf("%llu\n", (unsigned long long)(clock_now_ns() - start));
	return 0;
}
