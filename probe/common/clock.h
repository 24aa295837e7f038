#pragma once

#include <stdint.h>
#include <time.h>

#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define NEVER UINT64_MAX

static inline uint64_t clock_read_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

// The clock of bpf_ktime_get_ns.
static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ .tv_sec = (time_t)(ns / NS_PER_S),
				  .tv_nsec = (long)(ns % NS_PER_S) };
}

// A timeout for poll that ends at a time of clock_now_ns, or NEVER.
static inline int clock_ms_until(uint64_t deadline)
{
	uint64_t now = clock_now_ns(), ms;

	if (deadline == NEVER)
		return -1;
	ms = deadline > now ? (deadline - now + NS_PER_MS - 1) / NS_PER_MS : 0;
	return ms < INT32_MAX ? (int)ms : INT32_MAX;
}
