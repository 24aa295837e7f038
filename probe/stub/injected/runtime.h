// What all parts of the stub share. It runs in the traced process, with no C library.
#pragma once

#include "stub/injected/window.h"

#include <asm/unistd.h>
#include <stddef.h>

#undef __always_inline
#define __always_inline inline __attribute__((always_inline)) // NOLINT(*-reserved-identifier)
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))

typedef __u64 __attribute__((may_alias, aligned(1))) loose_u64;

#pragma GCC visibility push(hidden)

// stub.ld puts these after the code.
extern struct private_page private_page;
extern struct window_memory window;

// The slot of the running hit. A register stands in for thread-local storage. Only gcc can keep one
// aside, and clang just checks this code.
#ifdef __clang__
extern struct slot *slot;
#else
register struct slot *slot __asm__("r15");
#endif

#define settings (window.run_settings)
#define control (window.run_control)

// What entry.c has pushed. The registers are in the order of struct pt_regs.
struct frame {
	__u64 registers[MACHINE_REGISTERS];
	const char *return_address;
};

void run_shared_hit(struct frame *frame);
void run_table_hit(struct frame *frame);
void run_stream_hit(struct frame *frame);

static __always_inline const struct stub_site *site_of(const struct frame *frame)
{
	return (const void *)(frame->return_address + STUB_SITE_OFFSET);
}

// As it was at the site.
static __always_inline __u64 site_address_of(const struct frame *frame)
{
	return site_of(frame)->ip - STAND_IN_DISTANCE(site_of(frame)->first_step);
}

static __always_inline __u64 stack_pointer_of(const struct frame *frame)
{
	return (__u64)(frame + 1) + RED_ZONE;
}

enum { FUTEX_TID_BITS = 0x3fffffff, CACHE_LINE = 64 };

static __always_inline bool is_run_alive(void)
{
	return READ_ONCE(private_page.is_ready) && (READ_ONCE(window.owner) & FUTEX_TID_BITS) &&
	       !READ_ONCE(control.is_stopped);
}

static __always_inline void *in_window(__u64 offset)
{
	return (char *)&window + offset;
}

// Returns a negative errno if it fails.
static __always_inline long system_call(long number, long a, long b, long c, long d, long e)
{
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;

	__asm__ volatile("call call_unless_forbidden"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	if (unlikely(number == CALL_IS_FORBIDDEN)) {
		slot->has_missed_call = true;
		slot->scratch.outcome = OUTCOME_NO_SCRATCH;
	}
	return number;
}

static __always_inline __u64 at_most(__u64 value, __u64 most)
{
	return value < most ? value : most;
}

static __always_inline void copy_memory(void *to, __u64 size, const void *from)
{
	__u64 done = 0;

	for (; done + 32 <= size; done += 32)
		for (int i = 0; i < 32; i += 8)
			*(loose_u64 *)(to + done + i) = *(const loose_u64 *)(from + done + i);
	for (; done + 8 <= size; done += 8)
		*(loose_u64 *)(to + done) = *(const loose_u64 *)(from + done);
	for (; done < size; done++)
		((char *)to)[done] = ((const char *)from)[done];
}

// The clock of bpf_ktime_get_ns. The vDSO is built without vector instructions.
static __always_inline __u64 monotonic_ns(void)
{
	enum { MONOTONIC = 1 };
	// A signal handler may have forked since the hit began.
	int (*read_clock)(int clock, __u64 *time) = (void *)READ_ONCE(private_page.clock_gettime);
	__u64 time[2] = { 0, 0 };

	if (likely(read_clock))
		read_clock(MONOTONIC, time);
	return time[0] * 1000000000 + time[1];
}
