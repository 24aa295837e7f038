// UTF-16 and UTF-32 text, up to its NUL or counted in code units, is shown as UTF-8.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char16_t *a, wchar_t *b, char16_t c[n], char32_t d[n], int n)
#include <stdio.h>
#include <sys/sdt.h>
#include <uchar.h>
#include <wchar.h>

#define TEXT "a\u00e9\u65e5\U0001f600z"

int main(void)
{
	getchar();
	STAP_PROBE5(demo, hit, u"" TEXT, L"" TEXT, u"" TEXT, U"" TEXT, 5);
	puts("[\"" TEXT "\",\"" TEXT "\",\"a\u00e9\u65e5\U0001f600\",\"" TEXT "\",5]");
	STAP_PROBE5(demo, hit, u"", L"", u"x", U"x", 0);
	puts("[\"\",\"\",\"\",\"\",0]");
	return 0;
}
