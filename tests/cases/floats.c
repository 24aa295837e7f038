// Float and double operands in general registers and in memory, beside an integer.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(int n, float part, double ratio)
#include <stdio.h>
#include <sys/sdt.h>

struct sample {
	float part;
	double ratio;
};

__attribute__((noipa)) static void by_value(int n, float part, double ratio)
{
	STAP_PROBE3(demo, hit, n, part, ratio);
}

__attribute__((noipa)) static void by_pointer(int n, struct sample *s)
{
	STAP_PROBE3(demo, hit, n, s->part, s->ratio);
}

int main(void)
{
	struct sample samples[] = {
		{ 1.5f, -2.25 },
		{ -0.125f, 4294967296.5 },
		{ 1024.25f, 0.0009765625 },
		{ -3.75f, 0.5 },
	};

	getchar();
	for (int i = 0; i < 4; i++) {
		if (i % 2)
			by_pointer(i, &samples[i]);
		else
			by_value(i, samples[i].part, samples[i].ratio);
		printf("[%d,%.17g,%.17g]\n", i, samples[i].part, samples[i].ratio);
	}
	return 0;
}
