#include "bpf/tools/xdp/layout.h"
#include "tools/xdp/translate.h"

#include <criterion/criterion.h>
#include <string.h>

static uint32_t reach_of(const char *text)
{
	struct diag_message why;
	struct filter filter;
	uint32_t reach;

	cr_assert_eq(diag_captured(&why, filter_compile(&filter, text, "no-such-device")), 0, "%s",
		     why.text);
	reach = filter_reach(&filter);
	free(filter.steps);
	return reach;
}

Test(filter, reach_covers_every_load)
{
	cr_expect_eq(reach_of("greater 100"), 0);
	cr_expect_eq(reach_of("arp"), 14);
	cr_expect_eq(reach_of("ether[1000:4] = 1"), 1004);
	cr_expect_eq(reach_of("ip and tcp dst port 80"), 14 + 60 + 4);
	cr_expect_eq(reach_of("ether[ether[20:2]] = 1"), UINT32_MAX);
}

Test(filter, terms_are_counted_however_they_are_joined)
{
	static const char *const joints[] = { " or ", "||", " and\n", "&&" };
	char text[16384], *end = stpcpy(text, "(len > 0)");
	struct diag_message why;
	struct filter filter;

	for (int i = 1; i < 512; i++)
		end = stpcpy(stpcpy(end, joints[i % 4]), i % 100 ? "(ip)" : "(port 1)");
	cr_expect_gt(reach_of(text), 0);
	stpcpy(end, "or arp");
	cr_expect_eq(diag_captured(&why, filter_compile(&filter, text, "no-such-device")), -EUSAGE);
	cr_expect_not_null(strstr(why.text, "512 terms"));
}

Test(filter, a_jump_that_cannot_reach_is_refused)
{
	struct filter filter = { xcalloc(4096, sizeof *filter.steps), 4096 };
	insn_list program = { 0 };
	struct diag_message why;

	for (size_t i = 0; i < filter.count; i++)
		filter.steps[i].code = BPF_LD | BPF_W | BPF_IND;
	vec_push(&program, (struct bpf_insn){ .code = BPF_JMP | BPF_CALL, .imm = XDP_FILTER_CALL });
	cr_expect_eq(diag_captured(&why, translate_into(&program, &filter)), -E2BIG);
	vec_free(&program);
	free(filter.steps);
}
