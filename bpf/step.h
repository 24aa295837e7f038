// A plan is a header and then steps. A site has one for each question that wants it, one after
// the other, and the handler runs them all on every hit. They never change at run time.
#pragma once

#include <linux/types.h>

// The first registers hold the CPU's; a tracepoint's record is at the address in register 0.
// Beside its value, each register knows whether that value is unknown.
enum {
	REGISTER_ZERO = 34,
	REGISTER_RESULT, // what is summed or put in a histogram
	REGISTER_FIRST_FREE,
	REGISTER_COUNT = 64,
};

enum { STEPS_MAX = 130000, PLAN_STEPS_MAX = 1 << 12, CONSTANTS_SIZE = 1 << 15 };

// The handler picks by ranges, so the order matters. A step that appends a text to the record
// gives its place there.
enum step_op {
	OP_SUM,		  // a + (b << shift) + immediate
	OP_LOAD,	  // from that sum
	OP_STRING,	  // appends the one at a, cut after `immediate` bytes
	OP_GUESS,	  // appends a, and likewise its string if control.guess_types[guess] allows
	OP_SKIP_IF_FALSE, // skips `skip_count` steps
	OP_SKIP_IF_TRUE,
	OP_FILTER, // ends the hit unless a is true
	OP_SHAPE,  // replaces the last text, a, by its shape, cut after `immediate` bytes

	OP_UNKNOWN, // gives an unknown value
	OP_PID,
	OP_TID,
	OP_UID,
	OP_CPU,
	OP_THREAD_BASE,	   // a + %fs's base
	OP_THREAD_BASE_32, // a + %gs's base in an i386 program

	OP_CARRY,     // keeps a for a later hit, as the carried number `immediate`
	OP_CARRIED,   // gives that number
	OP_SET_EXTRA, // makes a the record's extra number `immediate`
	OP_CONTEXT,   // ends the hit unless it is within the span of --during

	// These are about the call of a function; see machine/calls.h.
	OP_GOROUTINE, // it is made by the goroutine a, and not by the thread
	OP_FRAME,     // it has the frame a and the return address b; see enum frame_flag
	OP_REMEMBER,  // keeps it in mind for the purpose `immediate`; this is no hit
	OP_RECALL,    // gives whether it was, and forgets it
	OP_REQUIRE,   // this is no hit unless a is true

	// These are no hit either; see machine/tail_calls.h.
	OP_EXPECT_TAIL_CALL, // like OP_REMEMBER, and has the return address a armed unless b is
			     // true
	OP_DEFER,	     // the further steps run when the remembered call returns
	OP_RESUME,	     // runs those of the calls that return here
	OP_FORGET_DEFERRED,  // the calls of the frame will never return

	// These append a text, but no more than b bytes of it.
	OP_READ, // from a, cut after `immediate` bytes
	OP_COMM,
	OP_LITERAL,	  // from `immediate` in the constants
	OP_APPEND_NUMBER, // the 8 bytes of a, whatever b is; unless they are a text that a NUL ends

	// These take their texts off the record again.
	OP_SAME_TEXT, // a and b
	OP_GLOB,      // a against `glob_length` glob_elements at `immediate` in the constants
	OP_PAIR,      // all that is there, which pairs a START with its END

	// From here on: a OP (b + immediate), as arithmetic.h computes it.
	OP_LAND,
	OP_LOR,
	OP_SUBTRACT,
	OP_MULTIPLY,
	OP_DIVIDE,
	OP_REMAINDER,
	OP_AND,
	OP_OR,
	OP_XOR,
	OP_SHIFT_LEFT,
	OP_SHIFT_RIGHT,
	OP_LEAST,
	OP_EQUAL,
	OP_UNEQUAL,
	OP_LESS,
	OP_LESS_OR_EQUAL,
	OP_GREATER,
	OP_GREATER_OR_EQUAL,
};

enum step_flag {
	STEP_SIGNED = 1, // for the operation and for widening its result
	STEP_EMIT = 2,	 // append the result to the record as the next number
	STEP_KEY = 4,	 // the text identifies something, so all of it counts, even past a cut
	STEP_LAST = 8,
	STEP_MARK = 16, // the result is the next argument by which a START and an END may pair
};

// The low half of an OP_FRAME's immediate. The high half is the call's tag.
enum frame_flag {
	FRAME_IS_SPAN = 1,
	FRAME_IS_RECORDED = 2, // the tag is the high half of b instead
	// These say where the call's level comes from.
	FRAME_COUNTS_LEVEL = 4,
	FRAME_RECALLS_LEVEL = 8,
	FRAME_IS_RESUMED = 16,
};

// A tag tells apart the calls that tail calls have put in one frame. From its lowest bits up, it
// has the call's level among them, a hash of the function's address, and two flags.
enum { CALL_LEVELS = 1 << 16, CALL_COPIES = 1 << 14 };
enum { CALL_NEVER_RETURNS = 1 << 30, CALL_HAS_NO_TAIL_CALLS = 1U << 31 };

// How many bytes behind a return address its breakpoint may be.
enum { RETURN_SITE_REACH = 64 };

enum read_mode { READ_TO_NUL = 1, READ_UTF16 = 2, READ_UTF32 = 4 };

enum shape_mode {
	SHAPE_OF_STRING = 1, // an OP_STRING has read the text, from the address b
	SHAPE_PREFIX = 2, // no more than `immediate` bytes are wanted, so they do not count as cut
};

// The length of a text that only its NUL ends. A negative length makes a text unknown.
#define UNBOUNDED (1ULL << 62)

struct step {
	__u8 op, result, a, b;
	__u8 unused_bits; // of the result's 64
	__u8 flags;
	union {
		__u16 shift;	   // OP_SUM, OP_LOAD
		__u16 guess;	   // OP_GUESS
		__u16 skip_count;  // OP_SKIP_IF_FALSE, OP_SKIP_IF_TRUE
		__u16 read_mode;   // OP_READ, OP_COMM, OP_LITERAL
		__u16 glob_length; // OP_GLOB
		__u16 shape_mode;  // OP_SHAPE
	};
	__u64 immediate;
};

// A span is real only once its inner probe has fired, and its cancel probe drops it.
enum span_role {
	ROLE_HIT,
	ROLE_START,
	ROLE_END,
	ROLE_INNER,
	ROLE_CANCEL,
	ROLE_UNWIND, // the calls up to its frame are over; see machine/unwinding.h
	ROLE_COUNT
};

// What a question needs of the handler.
enum feature {
	FEATURE_STREAM = 1 << 0,    // each hit or span goes into the ring
	FEATURE_KEY = 1 << 1,	    // or else into a table; with both, into the ring with its key
	FEATURE_VALUE = 1 << 2,	    // a sum's term, a histogram's sample or a span's duration
	FEATURE_HISTOGRAM = 1 << 3, // a row for each bucket of the value
	FEATURE_STACK = 1 << 4,
	FEATURE_LIMIT = 1 << 5,
	FEATURE_PAIR_IN_THREAD = 1 << 6,
	FEATURE_PAIR_BY_KEY = 1 << 7,
	FEATURE_PAIR_KEY_IN_PROCESS = 1 << 8,
	FEATURE_EXPRESSIONS = 1 << 9,
	FEATURE_COMPARE_TEXTS = 1 << 10,
	FEATURE_GUESS = 1 << 11,
	FEATURE_RECORD = 1 << 12,  // its hits go into a recording, with a struct record_thread
	FEATURE_SYMBOLS = 1 << 13, // a key is named by what was mapped at the time of its hit
	FEATURE_SLEEPS = 1 << 14,  // the stack and the waker of each sleep in its spans
	FEATURE_SHAPE = 1 << 15,

	FEATURE_MORE_SUMS = 1 << 16,   // as the record's extras
	FEATURE_SPAN_EXTRAS = 1 << 17, // those of enum extra
	FEATURE_NESTING = 1 << 18,     // its spans can be within each other
	FEATURE_DEPTH = 1 << 19,       // each START counts in its thread's totals; see nesting.h
	FEATURE_PARTS = 1 << 20,
	FEATURE_CPU = 1 << 21,
	FEATURE_TREES = 1 << 22,       // --over and -n are about the outermost spans
	FEATURE_END_SECTION = 1 << 23, // END has values of its own in the record
	FEATURE_CARRIED = 1 << 24,
	FEATURE_IN_CONTEXT = 1 << 25,	// it has --during
	FEATURE_SHARED_SITES = 1 << 26, // its plans differ in features, or a site has several

	// These are about one plan's span.
	FEATURE_SINGLE_SPAN = 1 << 27, // a thread has one at a time
	FEATURE_INNER_PROBE = 1 << 28,
	FEATURE_IS_CONTEXT = 1 << 29,
	FEATURE_IS_PART = 1 << 30,

	FEATURE_CALLS = 1U << 31, // it has function probes

	FEATURE_EXTRAS = FEATURE_MORE_SUMS | FEATURE_SPAN_EXTRAS,
	FEATURE_PAIR = FEATURE_PAIR_IN_THREAD | FEATURE_PAIR_BY_KEY,
};

enum { QUESTIONS_MAX = 64 };

enum plan_flag {
	PLAN_HAS_NEXT = 1, // another plan of the site follows
	PLAN_VALUE_IS_SIGNED = 2,
	PLAN_IS_UNCOUNTED = 4,	 // it is no hit of the question, unless it loses something
	PLAN_NESTS_IN_FRAME = 8, // its runtime is known for HABIT_NESTS
	PLAN_IS_BARE = 16, // it only records numbers, each with one step on the CPU's registers
};

// Takes the place of one step.
struct plan_header {
	__u16 schema;
	__u16 layout; // schemas whose keys read alike share one, and so share rows
	__u16 step_count;
	__u16 stem; // a START pairs only with an END of the same
	__u32 features;
	__u8 question;
	__u8 role;
	__u8 flags;
	__u8 part; // its number in --breakdown
};

// The bytes that one position of a glob accepts, a bit each. The bit of NUL marks a star.
struct glob_element {
	__u8 accepts[32];
};

// An attach cookie: where the site's first plan is, and the one process that the link is for, or 0.
// For an OP_FORGET_DEFERRED, each STEP_SLOTS in `first_step` is a word that is yet to be pushed.
#define COOKIE(first_step, pid) ((__u64)(pid) << 32 | (first_step))
