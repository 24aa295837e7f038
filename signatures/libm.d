// The slow, multiple-precision paths of glibc's libm, which versions before 2.34 have.

provider libm {
	probe slowexp_p6(void *x, void *result);
	probe slowexp_p32(void *x, void *result);
	probe slowpow_p10(void *x, void *y, void *fast_result, void *result);
	probe slowpow_p32(void *x, void *y, void *fast_result, void *result);
};
