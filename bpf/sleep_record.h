// What the hooks on the scheduler tell user space of the sleeps of a thread that is inside a span.
#pragma once

#include "bpf/record.h"

// In place of a record's schema, of which none is as high as the last of these.
enum {
	SCHEMA_SLEEP = 0xfffe,		// a sleep_record
	SCHEMA_WAKEUP = 0xfffd,		// a wakeup_record
	SCHEMA_REPLAYED_SLEEP = 0xfffc, // see record/sleep_log.h
	SCHEMA_SLEEPER_EXIT = 0xfffb	// a sleeper alone
};

struct sleeper {
	__u16 schema;
	__u32 pid, tid;
	__u64 asleep_ns; // when the sleep began
};

// Only stack.size of the bytes are sent.
struct sleep_record {
	struct sleeper sleeper;
	struct record_stack stack;
	__u8 bytes[STACK_BYTES_MAX];
};

// Recordings have these numbers.
enum waker_kind {
	WAKER_UNKNOWN,
	WAKER_PROCESS,
	WAKER_KERNEL, // has a name if it is a kernel thread
	WAKER_TIMER,
	WAKER_DEVICE, // its name is that of the interrupt's handler
	WAKER_NETWORK,
	WAKER_BLOCK,
	WAKER_KINDS
};

// All that does not apply is 0.
struct waker {
	__u32 kind;
	__u32 pid, tid; // 0 outside our pid namespace
	char name[COMM_SIZE], thread_name[COMM_SIZE];
};

struct wakeup_record {
	struct sleeper sleeper;
	__u64 duration_ns;
	__u64 inside_since_ns; // the thread has had an open span ever since
	__u64 last_start_ns;   // of any of its spans
	struct waker waker;
};
