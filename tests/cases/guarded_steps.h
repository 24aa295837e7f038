// The program that the link_ cases link in their different ways.
#pragma once

#include <stdio.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short demo_hit_semaphore;

__attribute__((noinline)) static void fire(int n, const char *text)
{
	if (demo_hit_semaphore)
		STAP_PROBE2(demo, hit, n, text);
	printf("[%d,\"%s\"]\n", n, text);
}

int main(void)
{
	char text[32];

	getchar();
	for (int i = 1; i <= 3; i++) {
		snprintf(text, sizeof text, "step %d", i);
		fire(-i, text);
	}
	return 0;
}
