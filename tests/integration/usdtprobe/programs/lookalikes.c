// Fires lookalikes:value with a value for each argument, which names what it is or points to.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <uchar.h>
#include <wchar.h>

enum { LONG_TEXT = 5000 };

static char buffer[LONG_TEXT + 8];

__attribute__((noinline)) static void fire(const void *value)
{
	STAP_PROBE1(lookalikes, value, value);
	__asm__ volatile("" : : "r"(value) : "memory");
}

// Integers that happen to be addresses in this program's constants, starting with that of a text.
static void fire_offsets(void)
{
	static const char constants[256] = "some text\0some text\0\1\2\3";

	for (size_t i = 0; i < sizeof constants; i++)
		fire(constants + i);
}

static const void *value_named(const char *name)
{
	static const int counts[] = { 'A', 0 };

	if (strncmp(name, "copy:", 5) == 0) // each argument has an address of its own
		return name + 5;
	if (strncmp(name, "buffer:", 7) == 0)
		return strncpy(buffer, name + 7, sizeof buffer - 1);
	if (strcmp(name, "hello") == 0)
		return "hello";
	if (strcmp(name, "utf16") == 0)
		return u"System.IO";
	if (strcmp(name, "utf16-kana") == 0)
		return u"A\u3042";
	if (strcmp(name, "wchar") == 0)
		return L"wide";
	if (strcmp(name, "object") == 0)
		return counts;
	if (strcmp(name, "untouched") == 0)
		return mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return (void *)(uintptr_t)strtoull(name, NULL, 0);
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		if (strcmp(argv[i], "offsets") == 0)
			fire_offsets();
		else if (strcmp(argv[i], "signed") == 0)
			STAP_PROBE1(lookalikes, number, (long)"hello");
		else
			fire(value_named(argv[i]));
	}
	return 0;
}
