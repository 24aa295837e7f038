// ELF files built by the real tools, in a scratch folder that is the current one during a test.
#pragma once

#include "elf/usdt.h"

#define CROSS(target) "clang --target=" target " -fuse-ld=lld -nostdlib -static -Wl,-e,0 "
#define X86_64 CROSS("x86_64-linux-gnu")

void fixture_enter(void);
void fixture_leave(void);

void fixture_write(const char *path, const char *text);
// Assembly that may use `note NAME, "OPERANDS", ADDRESS, SEMAPHORE, BASE`, and `probe NAME,
// "OPERANDS", SEMAPHORE` for a nop with its note. The provider is "demo".
void fixture_write_assembly(const char *path, const char *text);
PRINTF_LIKE(1) void fixture_run(const char *format, ...);

// The file lives until the next call or the end of the test.
struct usdt_file *fixture_read(const char *path, int root);
// The names of the sites, each followed by a space.
const char *fixture_site_names(const struct usdt_file *file);
// The first operand of the first site of that name.
struct operand fixture_operand(struct usdt_file *file, const char *name);
// The bytes that the file has at a link-time address.
uint32_t fixture_word_at(const char *path, uint64_t address);
