// Leaves `work` by an exception and by a longjmp, and then calls `mark` from deeper in the stack,
// where the old return address is still in place. The argument of `mark` says whether it is within
// `work`. Each `request` spends 2 ms in `work` and 20 ms behind it.
#include <csetjmp>
#include <cstdio>
#include <sys/sdt.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noipa))

enum way { RETURNS, THROWS, JUMPS };

static std::jmp_buf escape;
static volatile int sink;

KEPT void mark(bool is_inside)
{
	STAP_PROBE1(escapes, mark, is_inside);
}

KEPT void mark_deeper(way)
{
	char unwritten[4096];

	__asm__ volatile("" : : "r"(unwritten) : "memory");
	mark(false);
	usleep(10000);
	sink = 0;
}

KEPT void work(way how)
{
	mark(true);
	usleep(2000);
	if (how == THROWS)
		throw how;
	if (how == JUMPS)
		std::longjmp(escape, 1);
	sink = 0;
}

// One instruction calls both functions.
KEPT void dispatch(void (*handler)(way), way how)
{
	char unwritten[2048];

	__asm__ volatile("" : : "r"(unwritten) : "memory");
	handler(how);
	sink = 0;
}

struct marks_at_end {
	~marks_at_end()
	{
		mark_deeper(RETURNS);
	}
};

KEPT void guarded(way how)
{
	marks_at_end guard;

	dispatch(work, how);
}

KEPT void request(way how)
{
	try {
		if (setjmp(escape))
			mark_deeper(how);
		else if (how == JUMPS)
			dispatch(work, how);
		else
			guarded(how);
	} catch (way) {
		sink = 0;
	}
	dispatch(mark_deeper, how);
	sink = 0;
}

int main()
{
	request(RETURNS);
	request(THROWS);
	request(JUMPS);
	return std::puts("done") < 0;
}
