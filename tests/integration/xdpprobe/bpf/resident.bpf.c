// Someone else's XDP program. Its verdict is the last byte of the destination MAC, and it
// overwrites the source MAC, as a forwarder would.
#include <linux/bpf.h>
#include <linux/if_ether.h>

#include <bpf/bpf_helpers.h>

SEC("xdp.frags")
int obey_the_destination_address(struct xdp_md *packet)
{
	struct ethhdr *ethernet = (void *)(long)packet->data;
	int verdict;

	if ((void *)(ethernet + 1) > (void *)(long)packet->data_end)
		return XDP_DROP;
	verdict = ethernet->h_dest[ETH_ALEN - 1];
	__builtin_memset(ethernet->h_source, 0xee, ETH_ALEN);
	return verdict == XDP_REDIRECT ? (int)bpf_redirect(packet->ingress_ifindex, 0) : verdict;
}
