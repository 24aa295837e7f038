// C's types, and the places where compilers put variables.
#include "subject.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>
#include <unistd.h>

enum colour { RED, GREEN, BLUE };
enum balance { OWED = -2, EVEN = 0 };
typedef enum { READS = 1, WRITES = 2, RUNS = 4 } rights;

typedef struct {
	int x, y;
} point;

struct span {
	long start;
	short step, limit;
};

struct item {
	struct item *next;
	const char *name;
	char tag[8];
	unsigned is_open : 1, level : 5;
	int delta : 7;
	uint64_t wide : 40;
	union {
		uint32_t whole;
		uint8_t bytes[4];
	};
	short grid[2][3];
	point corner;
	double weight;
	float ratio;
	enum colour colour;
	rights rights;
};

// elsewhere.c and library.c have these.
struct secret;
struct secret *make_secret(void);
void use_elsewhere(void);
void use_library(void);
extern int shared_count;
extern const short primes[];
extern int library_level;

static int twin = 1;
int shadowed = 100;
__thread long per_thread = 5;

SEPARATE void numbers(signed char tiny, unsigned short small, int negative, uint64_t huge, bool yes,
		      enum balance balance, long seventh, long eighth, long ninth)
{
	HERE(numbers);
	KEEP(tiny);
	KEEP(small);
	KEEP(negative);
	KEEP(huge);
	KEEP(yes);
	KEEP(balance);
	KEEP(seventh + eighth + ninth);
}

SEPARATE void members(struct item *item, struct secret *secret, void *raw)
{
	HERE(members);
	KEEP(item);
	KEEP(secret);
	KEEP(raw);
}

SEPARATE void pieces(struct span span, point at)
{
	KEEP(span.limit);
	KEEP(at.y);
	HERE(pieces);
	KEEP(span.start);
	KEEP(span.step);
	KEEP(span.limit);
	KEEP(at.x);
	KEEP(at.y);
}

SEPARATE void computed(int base)
{
	const int constant = -7;
	int sum = base + 12, mixed = base * 5 ^ 3;
	int in_frame[3] = { base, sum, constant };
	static int calls;

	calls += base;
	ESCAPE(calls);
	ESCAPE(in_frame);
	HERE(computed);
	ESCAPE(in_frame);
	KEEP(base);
	(void)mixed;
}

static inline __attribute__((always_inline)) void inner(int depth)
{
	int doubled = 2 * depth;

	HERE(inlined);
	KEEP(doubled);
	KEEP(depth);
}

SEPARATE void scopes(int outermost)
{
	int shadowed = outermost + 1;

	inner(outermost + 10);
	{
		int shadowed = outermost + 2;

		HERE(block);
		KEEP(shadowed);
	}
	HERE(before);

	int later = (int)hide(9);

	ESCAPE(later);
	KEEP(shadowed);
	KEEP(outermost);
}

// An optimiser has no reason to keep the parameter, or the register that it came in.
SEPARATE void forgetful(long gone)
{
	KEEP(gone);
	use_library();
	HERE(forgetful);
}

SEPARATE void typed(enum colour colour, const char *text, struct item *item, int number)
{
	STAP_PROBE4(subject, typed, colour, text, item, number + 1);
	KEEP(number);
}

static void *globals(void *number)
{
	per_thread += (long)number;
	ESCAPE(twin);
	ESCAPE(shadowed);
	KEEP(primes);
	HERE(globals);
	return NULL;
}

// On arm64, the kernel learns of the main thread's thread pointer only at a context switch.
static void sleep_once(void)
{
	struct rusage before, after;

	getrusage(RUSAGE_SELF, &before);
	do {
		usleep(1000);
		getrusage(RUSAGE_SELF, &after);
	} while (after.ru_nvcsw == before.ru_nvcsw);
}

int main(void)
{
	struct item second = { .name = "second" };
	struct item first = { &second,
			      "first",
			      "gold",
			      1,
			      19,
			      -33,
			      0x123456789a,
			      { 0x04030201 },
			      { { 1, 2, 3 }, { 4, 5, -6 } },
			      { 7, -8 },
			      1.5,
			      0.25F,
			      BLUE,
			      READS | RUNS };
	pthread_t thread;

	sleep_once();
	shared_count += primes[0];
	library_level = 42;
	numbers((signed char)hide(-3), hide(65535), (int)hide(-100000), hide(-1), hide(1),
		(enum balance)hide(OWED), hide(7), hide(8), hide(9));
	members(&first, make_secret(), &second);
	pieces((struct span){ hide(-5), (short)hide(2), (short)hide(-9) },
	       (point){ (int)hide(3), (int)hide(-4) });
	computed((int)hide(30));
	scopes((int)hide(1));
	forgetful(hide(77));
	typed((enum colour)hide(GREEN), (const char *)hide((long)"x"), &first, (int)hide(5));
	use_elsewhere();
	return pthread_create(&thread, NULL, globals, (void *)10) || pthread_join(thread, NULL);
}
