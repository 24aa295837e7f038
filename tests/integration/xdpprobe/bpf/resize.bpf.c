// Changes a frame's length as a tunnel's end would, by its verdict, which is the last byte of the
// destination MAC: XDP_TX gains 20 bytes of 0xaa in front, XDP_PASS loses its first 8 bytes, and
// XDP_ABORTED loses its last 30.
#include <linux/bpf.h>
#include <linux/if_ether.h>

#include <bpf/bpf_helpers.h>

SEC("xdp.frags")
int resize(struct xdp_md *packet)
{
	__u8 verdict, header[20];

	__builtin_memset(header, 0xaa, sizeof header);
	if (bpf_xdp_load_bytes(packet, ETH_ALEN - 1, &verdict, 1))
		return XDP_DROP;
	if (verdict == XDP_TX && bpf_xdp_adjust_head(packet, -(int)sizeof header) == 0)
		bpf_xdp_store_bytes(packet, 0, header, sizeof header);
	else if (verdict == XDP_PASS)
		bpf_xdp_adjust_head(packet, 8);
	else if (verdict == XDP_ABORTED)
		bpf_xdp_adjust_tail(packet, -30);
	return verdict;
}
