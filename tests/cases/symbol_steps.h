// The program whose symbols the symbol_ cases hide in their different ways.
#pragma once

#include <stdio.h>
#define STAP_SDT_ARG_CONSTRAINT m
#include <sys/sdt.h>

volatile int exported = 40;
static volatile long hidden = -7;

int main(void)
{
	static volatile short inner = 300;

	getchar();
	for (volatile int i = 0; i < 3; i++) {
		exported++;
		hidden--;
		inner++;
		STAP_PROBE4(demo, hit, i, exported, hidden, inner);
		printf("[%d,%d,%ld,%d]\n", i, exported, hidden, inner);
	}
	return 0;
}
