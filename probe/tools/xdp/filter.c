#include "tools/xdp/filter.h"

#include "common/memory.h"

#include <pcap/pcap.h>
#include <string.h>

// Loads from here up are questions to a socket (SKF_AD_OFF), such as a packet's direction.
#define SOCKET_DATA_OFFSET 0xfffff000U
enum { IP_HEADER_MAX = 60 };
// libpcap's time can grow with the cube of a filter's size, and far beyond these it crashes.
enum { TERMS_MAX = 512, TEXT_MAX = 32768 };

_Static_assert(sizeof(struct filter_step) == sizeof(struct bpf_insn), "the same layout");

static size_t count_terms(const char *text)
{
	size_t terms = 1;

	for (const char *at = text; *at;) {
		size_t word = strspn(at, "abcdefghijklmnopqrstuvwxyz");

		terms += (word == 2 && !strncmp(at, "or", 2)) ||
			 (word == 3 && !strncmp(at, "and", 3)) || !strncmp(at, "||", 2) ||
			 !strncmp(at, "&&", 2);
		at += MAX(word, 1);
	}
	return terms;
}

// In host order, as pcap_compile takes it.
static uint32_t netmask_of(const char *device)
{
	char ignored[PCAP_ERRBUF_SIZE];
	uint32_t network, netmask;

	return pcap_lookupnet(device, &network, &netmask, ignored) ? PCAP_NETMASK_UNKNOWN
								   : ntohl(netmask);
}

static int compile(struct filter *filter, const char *text, uint32_t netmask)
{
	pcap_t *pcap = pcap_open_dead(DLT_EN10MB, UINT16_MAX);
	struct bpf_program program;
	int status;

	if (!pcap)
		return diag_error(EINVAL, "out of memory");
	status = pcap_compile(pcap, &program, text, true, netmask);
	if (status == 0) {
		filter->count = program.bf_len;
		filter->steps = xmemdup(program.bf_insns, filter->count * sizeof *filter->steps);
		pcap_freecode(&program);
	} else {
		diag_note("%s; 'man pcap-filter' describes the language", pcap_geterr(pcap));
	}
	pcap_close(pcap);
	return status;
}

static bool asks_a_socket(const struct filter *filter)
{
	for (const struct filter_step *step = filter->steps; step < filter->steps + filter->count;
	     step++)
		if (filter_load_size(step) && BPF_MODE(step->code) == BPF_ABS &&
		    step->k >= SOCKET_DATA_OFFSET)
			return true;
	return false;
}

int filter_compile(struct filter *filter, const char *text, const char *device)
{
	*filter = (struct filter){ 0 };
	if (strlen(text) > TEXT_MAX || count_terms(text) > TERMS_MAX)
		return diag_error(EINVAL,
				  "the limits are %d terms and %d bytes;"
				  " shorten it with net or portrange",
				  TERMS_MAX, TEXT_MAX);
	if (compile(filter, text, netmask_of(device)))
		return -EINVAL;
	if (!asks_a_socket(filter))
		return 0;
	free(filter->steps);
	return diag_error(EINVAL, "XDP sees only what one device receives;"
				  " leave out inbound, outbound and ifindex");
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
