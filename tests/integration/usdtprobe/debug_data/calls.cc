// Functions whose parameters and results are passed in each of the ABI's ways.
#include "subject.h"

struct Pair {
	int low, high;
};

struct Wide {
	long first;
	short second;
};

struct Mixed {
	double real;
	long whole;
};

struct Large {
	long words[4];
};

struct Empty {
};

// Its destructor has it passed by reference.
struct Owner {
	long handle;
	SEPARATE ~Owner()
	{
		KEEP(handle);
	}
};

struct Counter {
	long total;
	SEPARATE explicit Counter(long start) : total(start)
	{
	}
};

extern "C" {
SEPARATE int call_many(char a, short b, double real, int c, long d, long e, long f, long g, long h,
		       int i)
{
	return int(a + b + real + c + d + e + f + g + h + i);
}

SEPARATE Wide call_structs(Pair pair, Mixed mixed, Empty, Wide wide, int last)
{
	return { pair.low + pair.high + mixed.whole + wide.first, short(wide.second + last) };
}

// Its first statement takes no instruction, and so has run at the entry already.
SEPARATE long call_changing(long first, long second)
{
	first += 100;
	return first * second;
}

// Too few registers are left for `wide`. On x86-64, `last` still gets one.
SEPARATE long call_crowded(long a, long b, long c, long d, long e, Wide wide, long last)
{
	return a + b + c + d + e + wide.first + wide.second + last;
}

SEPARATE Large call_large(int before, Large large, Owner owner, int after)
{
	large.words[0] = before + owner.handle + after;
	return large;
}
}

int main()
{
	long one = hide(1);

	KEEP(call_many(char(one), -2, 0.5, 3, 4, 5, 6, 7, 8, -9));
	KEEP(call_structs({ 1, -2 }, { 0.5, 3 * one }, {}, { 4, -5 }, 6).first);
	KEEP(call_changing(one, 2));
	KEEP(call_crowded(one, 2, 3, 4, 5, { 6, 7 }, 8));
	KEEP(call_large(1, { { 2, 3, 4, 5 * one } }, { 6 }, 7).words[0]);
	KEEP(Counter(11 * one).total);
}
