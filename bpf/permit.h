// Under --in-process, the stub may rely on a fact about its thread while it has a permit for it.
//
// It asks by gettid(tag, kind, page, rseq, rseq_range), which bpf/hooks/permits.h sees. A permit
// lasts for control.scope.permit_ns from before that call. Until then, the hook delays each call of
// the thread that could make the fact untrue. The hook cannot write to the process, so it refuses
// by delaying the request itself: the permit has run out when the stub gets it.
#pragma once

enum permit_kind {
	// Its ids, name and uid stay as they are, and no other thread gets its %fs base.
	PERMIT_IDENTITY = 1,
	// The page is private, and no thread of the process can write to it or to its file.
	PERMIT_CONSTANT,
	// A read of the page cannot fault, and the thread's rseq area starts in the given range.
	PERMIT_READ,
};

// What must precede the code that a restartable sequence aborts to. The C library chooses it.
#define RSEQ_SIGNATURE 0x53053053
