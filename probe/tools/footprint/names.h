// Sets of function or system call names, and the lists in which they are stored.
#pragma once

#include "common/memory.h"

// Owns its names. All but names_add expect and leave it sorted by bytes, with no name twice.
typedef VEC(char *) name_list;

void names_add(name_list *list, const char *name);
void names_sort(name_list *list);
bool names_contain(const name_list *list, const char *name);
void names_add_all(name_list *list, const name_list *more);
// One name a line, with or without a BOM, CRs, blank lines, white space and # comments.
int names_parse(name_list *list, const char *text, size_t size);
void names_free(name_list *list);
