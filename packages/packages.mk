# `make CHECK_PACKAGES=no` is for tools and libraries that did not come from packages.
packages-present:
ifneq ($(CHECK_PACKAGES),no)
	@packages/require packages/build.txt
endif

# A target that installs packages then calls make again, as this one has already asked the compiler.
install_packages = packages/require --install packages/build.txt $(wildcard $1)
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))
