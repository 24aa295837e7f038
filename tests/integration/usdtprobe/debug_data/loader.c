// Loads the library that it is given, says so, and calls it once for each line of its input.
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **words)
{
	void (*use_library)(void) = dlsym(dlopen(words[count - 1], RTLD_NOW), "use_library");

	do {
		use_library();
		puts("called");
		fflush(stdout);
	} while (getchar() != EOF);
	return 0;
}
