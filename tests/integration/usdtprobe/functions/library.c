// A library whose functions reach each other by way of the dynamic linker, and a program that loads
// it.
#ifdef IS_LIBRARY
#include <unistd.h>

int library_sleep(int microseconds)
{
	return usleep(microseconds) + microseconds;
}

int library_wrapper(int microseconds)
{
	return library_sleep(2 * microseconds);
}
#else
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

// For each line of input, it calls the library that the line names, and prints the result.
int main(void)
{
	char path[256];

	for (ssize_t length; (length = read(0, path, sizeof path)) > 0;) {
		path[length - 1] = '\0';

		int (*wrapper)(int) =
			(int (*)(int))dlsym(dlopen(path, RTLD_LAZY), "library_wrapper");

		printf("%d\n", wrapper(1000));
		fflush(stdout);
	}
	return 0;
}
#endif
