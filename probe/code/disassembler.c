#include "code/disassembler.h"

#include "common/diag.h"

#include <dlfcn.h>
#include <pthread.h>

#define TEXT_OF(number) #number
#define LIBRARY_OF(version) "libcapstone.so." TEXT_OF(version)
#define LIBRARY LIBRARY_OF(CS_API_MAJOR)

// Only the static build links these in.
#pragma weak cs_open
#pragma weak cs_option
#pragma weak cs_disasm_iter

static __typeof__(cs_disasm_iter) *disassemble_next;
static csh handle;
// A handle keeps state from one call to the next.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

#define FIND(function) (library ? (__typeof__(function) *)dlsym(library, #function) : (function))

static void load(void)
{
	void *library = cs_open ? NULL : dlopen(LIBRARY, RTLD_LAZY);

	if (FIND(cs_open) && !FIND(cs_open)(CS_ARCH_X86, CS_MODE_64, &handle) &&
	    !FIND(cs_option)(handle, CS_OPT_DETAIL, CS_OPT_ON))
		disassemble_next = FIND(cs_disasm_iter);
}

int disassembler_load(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, load);
	return disassemble_next ? 0
				: diag_error(ENOENT, "function probes need " LIBRARY
						     "; install the Capstone library");
}

const cs_insn *disassemble(const uint8_t *bytes, size_t size, uint64_t address)
{
	static __thread cs_detail detail;
	static __thread cs_insn instruction;
	bool is_known;

	instruction.detail = &detail;
	pthread_mutex_lock(&lock);
	is_known = disassemble_next(handle, &bytes, &size, &address, &instruction);
	pthread_mutex_unlock(&lock);
	return is_known ? &instruction : NULL;
}
