// Fires probes by their names at the tested machine, at given times.
#pragma once

#include "machine_fixture.h"

#include <criterion/criterion.h>

// It is the .fini of a suite that uses these.
void spans_stop(void);

#define ASK(...)                                               \
	do {                                                   \
		spans_stop();                                  \
		tested = MACHINE((struct ask){ __VA_ARGS__ }); \
		cr_assert_not_null(tested);                    \
		tested->shows_extras = true;                   \
	} while (0)
#define LATENCY(...) ASK(.kind = QUESTION_LATENCY, __VA_ARGS__)

// Fires a probe that has a number and a text, so many nanoseconds into the run.
void fire(uint64_t time_ns, const char *name, int64_t number, const char *text);
void at(uint64_t time_ns, const char *name);
void expect_totals(uint64_t hits, uint64_t unmatched_starts, uint64_t unmatched_ends);
// It is valid until the next call.
char *long_text(char letter, size_t length);
