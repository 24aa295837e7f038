/* The stub is one block of code and constants, which needs no relocation. Its entry comes first. */
SECTIONS
{
	. = 0;
	.text : { KEEP(*(.text.entry)) *(.text*) *(.rodata*) . = ALIGN(4096); }
	private_page = .;
	window = . + 4096;
	.data : { *(.data*) *(.bss*) *(.got*) }
	/DISCARD/ : { *(.note*) *(.comment) *(.eh_frame*) }
	ASSERT(SIZEOF(.data) == 0, "the stub can have no variable, and no table of addresses")
}
