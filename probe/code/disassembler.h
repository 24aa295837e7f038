// Capstone, for x86-64. It is loaded at first need, as that takes about 2 ms. Each thread may use
// it.
#pragma once

#include <capstone/capstone.h>

int disassembler_load(void);
// NULL if Capstone does not know the instruction. The result lasts until this thread's next call.
const cs_insn *disassemble(const uint8_t *bytes, size_t size, uint64_t address);
