// `kfootprint diff`: the names that only one of two results has.
#pragma once

// Each path is a list or a result folder. It is no error if they differ.
int diff_print(const char *left, const char *right);
