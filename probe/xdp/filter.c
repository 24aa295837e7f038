#include "xdp/filter.h"

#include "common/memory.h"

#include <pcap/pcap.h>

// Loads from here up are questions to a socket (SKF_AD_OFF), such as a packet's direction.
#define SOCKET_DATA_OFFSET 0xfffff000U
enum { IP_HEADER_MAX = 60 };

_Static_assert(sizeof(struct filter_step) == sizeof(struct bpf_insn), "the same layout");

static int compile(struct filter *filter, const char *text, uint32_t netmask,
		   struct problem *problem)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	struct bpf_program program;
	int status;

	if (!pcap)
		return problem_set(problem, "out of memory");
	status = pcap_compile(pcap, &program, text, true, netmask);
	if (status == 0) {
		filter->count = program.bf_len;
		filter->steps = xmemdup(program.bf_insns, filter->count * sizeof *filter->steps);
		pcap_freecode(&program);
	} else {
		problem_describe(problem, "%s; 'man pcap-filter' describes the language",
				 pcap_geterr(pcap));
	}
	pcap_close(pcap);
	return status;
}

static int check(const struct filter *filter, struct problem *problem)
{
	if (filter->count > FILTER_STEPS_MAX)
		return problem_set(problem,
				   "it compiles to %zu instructions, and the limit is %d;"
				   " shorten it with net or portrange",
				   filter->count, FILTER_STEPS_MAX);
	for (const struct filter_step *step = filter->steps; step < filter->steps + filter->count;
	     step++)
		if (filter_load_size(step) && BPF_MODE(step->code) == BPF_ABS &&
		    step->k >= SOCKET_DATA_OFFSET)
			return problem_set(problem, "XDP sees only what one device receives;"
						    " leave out inbound, outbound and ifindex");
	return 0;
}

int filter_compile(struct filter *filter, const char *text, const char *device,
		   struct problem *problem)
{
	char ignored[PCAP_ERRBUF_SIZE];
	uint32_t network, netmask;

	*filter = (struct filter){ 0 };
	if (pcap_lookupnet(device, &network, &netmask, ignored))
		netmask = PCAP_NETMASK_UNKNOWN;
	else
		netmask = ntohl(netmask); // pcap_compile takes it in host order
	if (compile(filter, text, netmask, problem) == 0 && check(filter, problem) == 0)
		return 0;
	free(filter->steps);
	*filter = (struct filter){ 0 };
	return -1;
}

unsigned filter_load_size(const struct filter_step *step)
{
	int mode = BPF_MODE(step->code), size = BPF_SIZE(step->code);

	if (BPF_CLASS(step->code) > BPF_LDX ||
	    (mode != BPF_ABS && mode != BPF_IND && mode != BPF_MSH))
		return 0;
	return size == BPF_W ? 4 : size == BPF_H ? 2 : 1;
}

uint32_t filter_reach(const struct filter *filter)
{
	uint64_t fixed = 0, indexed = 0, index_max = IP_HEADER_MAX;

	for (size_t i = 0; i < filter->count; i++) {
		const struct filter_step *step = &filter->steps[i];
		uint64_t size = filter_load_size(step), end = size ? step->k + size : 0;

		if (BPF_MODE(step->code) == BPF_IND)
			indexed = MAX(indexed, end);
		else
			fixed = MAX(fixed, end);
		if (step->code == (BPF_MISC | BPF_TAX) ||
		    (BPF_CLASS(step->code) == BPF_LDX && !size))
			index_max = UINT32_MAX;
	}
	return MIN(MAX(fixed, indexed ? indexed + index_max : 0), UINT32_MAX);
}
