// 5,000 probe sites, each fired once after a line on stdin.
#include <stdio.h>
#include <sys/sdt.h>

#ifdef __clang_analyzer__ // clang-tidy takes many minutes over the full number
#define TEN(what) what
#else
#define TEN(what) what what what what what what what what what what
#endif
#define SITE DTRACE_PROBE2(many, site, __COUNTER__, value);

int main(void)
{
	int value = getchar();

	TEN(TEN(TEN(SITE SITE SITE SITE SITE)))
	return 0;
}
