#include "span_fixture.h"

#include <string.h>

enum { SITES_MAX = 16 };

static struct {
	const char *name;
	int site;
} sites[SITES_MAX];

void spans_stop(void)
{
	machine_stop();
	memset(sites, 0, sizeof sites);
}

void fire(uint64_t time_ns, const char *name, int64_t number, const char *text)
{
	size_t i = 0;

	while (sites[i].name && strcmp(sites[i].name, name) != 0)
		i++;
	if (!sites[i].name) {
		sites[i].name = name;
		sites[i].site = machine_site(tested, name, "long n, char *text");
	}
	tested->hit.time_ns = 1000 + time_ns;
	FIRE(tested, sites[i].site, number, text ? machine_string(tested, text) : 0);
}

void at(uint64_t time_ns, const char *name)
{
	fire(time_ns, name, 1, "");
}

void expect_totals(uint64_t hits, uint64_t unmatched_starts, uint64_t unmatched_ends)
{
	struct totals totals = machine_totals(tested, 0);

	cr_expect_eq(totals.hits, hits);
	cr_expect_eq(totals.unmatched_starts, unmatched_starts);
	cr_expect_eq(totals.unmatched_ends, unmatched_ends);
	cr_expect_eq(totals_lost(&totals), 0);
}

char *long_text(char letter, size_t length)
{
	static char text[2000];

	memset(text, letter, length);
	text[length] = '\0';
	return text;
}
