/* The exported functions. Each passes its binding to the code for its calling shape. */
#include "agent/stubs.h"

#define QUOTE(text) #text
#define VALUE(macro) QUOTE(macro)
#define BINDING(row) "bindings+" row "*" VALUE(BINDING_SIZE)
#define TARGET_narrow "call_narrow"
#define TARGET_wide "enter_wide"

/* clang-format off */
#define EXPORT(row, name, shape) \
	CPU_BEGIN(#name) CPU_STUB_##shape(BINDING(#row), TARGET_##shape) CPU_END(#name)
#define VERSIONED(index) "versioned_" #index
#define EXPORT_VERSIONED(index, name, shape, version) \
	CPU_BEGIN(VERSIONED(index)) \
	CPU_STUB_##shape(BINDING("(" VALUE(API_FUNCTION_COUNT) "+" #index ")"), TARGET_##shape) \
	CPU_END(VERSIONED(index)) ".symver " VERSIONED(index) "," #name "@" version "\n"

__asm__(CPU_WIDE_ENTRY("enter_wide", "call_wide") CPU_CALL_WITH_ANY_STACK
	".pushsection .text\n.p2align 4\n.globl stubs\n.hidden stubs\nstubs:\n.popsection\n"
	API_FUNCTIONS(EXPORT)
	API_VERSIONED_EXPORTS(EXPORT_VERSIONED)
	CPU_BEGIN("spare_stubs") ".hidden spare_stubs\n"
	".set .Lrow," VALUE(EXPORTED_BINDINGS) "\n"
	".rept " VALUE(SPARE_BINDINGS) "\n"
	".p2align 4\n" CPU_STUB_wide(BINDING(".Lrow"), TARGET_wide) ".set .Lrow,.Lrow+1\n"
	".endr\n" CPU_END("spare_stubs"));
/* clang-format on */
