// What glibc, from 2.34 on, tells debuggers about its dynamic linker on x86-64.
#pragma once

#include <stdint.h>

#define GLIBC_TLS_FUNCTION "__tls_get_addr"

// How far from that function the pointer to the list of modules with thread-locals lies, in the
// glibc that is installed under `root` (a directory fd, or -1). It is 0 if that is not known.
int64_t glibc_module_list_distance(int root);
