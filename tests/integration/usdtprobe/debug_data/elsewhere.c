// A second unit of the program in variables.c.
#include "subject.h"

enum phase { PHASE_EARLY = 3, PHASE_LATE = 11 };

struct secret {
	long code;
	enum phase phase;
};

int shared_count = 38;
const short primes[] = { 2, 3, 5, 7 };
static int twin = 2;
static long only_here = 64;

struct secret *make_secret(void)
{
	static struct secret secret = { 1234, PHASE_LATE };

	ESCAPE(secret);
	return &secret;
}

void use_elsewhere(void)
{
	ESCAPE(twin);
	ESCAPE(only_here);
	HERE(elsewhere);
}
