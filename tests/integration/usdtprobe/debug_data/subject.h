// What the programs of test_debug_data.py share. That file has the right values.
#pragma once

#include <sys/sdt.h>

#ifdef __clang__
#define SEPARATE __attribute__((noinline))
#else
#define SEPARATE __attribute__((noipa))
#endif

// The compiler must still have the value here.
#define KEEP(value) __asm__ volatile("" : : "r"(value))
// The object must be in memory here.
#define ESCAPE(object) __asm__ volatile("" : : "r"(&(object)) : "memory")

// A probe without arguments, at which memory is up to date.
#define HERE(name)                                 \
	do {                                       \
		__asm__ volatile("" ::: "memory"); \
		STAP_PROBE(subject, name);         \
		__asm__ volatile("" ::: "memory"); \
	} while (0)

// The compiler must not know this number.
static inline long hide(long number)
{
	__asm__ volatile("" : "+r"(number));
	return number;
}
