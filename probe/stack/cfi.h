// Call frame information, boiled down to a rule for one address.
#pragma once

#include "stack/frame.h"

// NULL if `cfi` is NULL or has nothing usable for the link-time address.
struct frame_rule *cfi_rule_at(Dwarf_CFI *cfi, uint64_t address, const struct arch *arch);
// The rule for arch->signal_trampoline.
struct frame_rule *cfi_rule_for_trampoline(const struct arch *arch);
void cfi_rule_free(struct frame_rule *rule);
