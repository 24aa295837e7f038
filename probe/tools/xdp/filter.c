#include "tools/xdp/filter.h"

#include "common/memory.h"

#include <pcap/pcap.h>
#include <string.h>

// A load from this offset up (the kernel's SKF_AD_OFF) reads a socket's ancillary data, such as the
// packet's direction. XDP runs before any of that exists.
#define ANCILLARY_DATA_OFFSET 0xfffff000U
enum { IP_HEADER_MAX = 60 };
// libpcap's compile time can grow with the cube of a filter's size, and it crashes on filters far
// larger than these limits.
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

// Returns the netmask in host byte order, which is how pcap_compile takes it.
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
	int error = 0;

	if (!pcap)
		return diag_error(ENOMEM, "out of memory");
	if (pcap_compile(pcap, &program, text, true, netmask) == 0) {
		filter->count = program.bf_len;
		filter->steps = xmemdup(program.bf_insns, filter->count * sizeof *filter->steps);
		pcap_freecode(&program);
	} else {
		error = diag_error(EUSAGE, "%s; 'man pcap-filter' describes the language",
				   pcap_geterr(pcap));
	}
	pcap_close(pcap);
	return error;
}

static bool reads_ancillary_data(const struct filter *filter)
{
	for (const struct filter_step *step = filter->steps; step < filter->steps + filter->count;
	     step++)
		if (filter_load_size(step) && BPF_MODE(step->code) == BPF_ABS &&
		    step->k >= ANCILLARY_DATA_OFFSET)
			return true;
	return false;
}

int filter_compile(struct filter *filter, const char *text, const char *device)
{
	int error;

	*filter = (struct filter){ 0 };
	if (strlen(text) > TEXT_MAX || count_terms(text) > TERMS_MAX)
		return diag_error(EUSAGE,
				  "the limits are %d terms and %d bytes;"
				  " shorten it with net or portrange",
				  TERMS_MAX, TEXT_MAX);
	error = compile(filter, text, netmask_of(device));
	if (error || !reads_ancillary_data(filter))
		return error;
	free(filter->steps);
	return diag_error(EUSAGE, "XDP sees only what one device receives;"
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
