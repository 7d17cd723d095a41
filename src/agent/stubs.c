/* The exported functions. Each passes its binding to the code for its calling shape. */
#include "agent/stubs.h"

#define QUOTE(text) #text
#define VALUE(macro) QUOTE(macro)
#define BINDING(row) "bindings+" row "*" VALUE(BINDING_SIZE)
#define TARGET_narrow "call_narrow"
#define TARGET_wide "enter_wide"

/* Here, since the assembler can give a row a name only beside the definition. */
struct binding bindings[BINDINGS] __attribute__((nocommon));

/* clang-format off */
#define MARK_OWN(name, path, shortcut) ".set .Lown_" #name ",1\n"
#define MARK_OWN_CUDNN(name, path, shortcut) ".set .Lown_" #name OWN_CUDNN_VERSION ",1\n"
#define EXPORT(row, name, shape) EXPORT_##shape(row, name, shape)
#define EXPORT_none(row, name, shape) CPU_NO_STUB
#define EXPORT_narrow EXPORT_wide
#define EXPORT_wide(row, name, shape) \
	".ifdef .Lown_" #name "\n" CPU_NO_STUB ".else\n" \
	CPU_BEGIN(#name) CPU_STUB_##shape(BINDING(#row), TARGET_##shape) CPU_END(#name) ".endif\n"
#define VERSIONED(index) "versioned_" #index
#define VERSIONED_BINDING(index) BINDING("(" VALUE(API_FUNCTION_COUNT) "+" #index ")")
#define EXPORT_VERSIONED(index, name, shape, version) \
	".ifdef .Lown_" #name version "\n" CPU_NO_STUB \
	".globl own_binding_" #name "\n.hidden own_binding_" #name "\n" \
	".set own_binding_" #name "," VERSIONED_BINDING(index) "\n.else\n" \
	CPU_BEGIN(VERSIONED(index)) CPU_STUB_##shape(VERSIONED_BINDING(index), TARGET_##shape) \
	CPU_END(VERSIONED(index)) ".symver " VERSIONED(index) "," #name "@" version "\n.endif\n"

__asm__(CPU_WIDE_ENTRY("enter_wide", "call_wide") CPU_CALL_WITH_ANY_STACK
	".pushsection .text\n.p2align 4\n.globl stubs\n.hidden stubs\nstubs:\n.popsection\n"
	OWN_DRIVER_ENTRIES(MARK_OWN) OWN_LAUNCH_ENTRIES(MARK_OWN) OWN_CUDNN_ENTRIES(MARK_OWN_CUDNN)
	API_FUNCTIONS(EXPORT)
	API_VERSIONED_EXPORTS(EXPORT_VERSIONED)
	CPU_BEGIN("spare_stubs") ".hidden spare_stubs\n"
	".set .Lrow," VALUE(EXPORTED_BINDINGS) "\n"
	".rept " VALUE(SPARE_BINDINGS) "\n"
	".p2align 4\n" CPU_STUB_wide(BINDING(".Lrow"), TARGET_wide) ".set .Lrow,.Lrow+1\n"
	".endr\n" CPU_END("spare_stubs"));
/* clang-format on */

/* One for each binding, in the same order. */
extern char stubs[BINDINGS][CPU_STUB_SIZE] __attribute__((visibility("hidden")));

#define OWN_ENTRY(name, path, shortcut) {&bindings[API_##name], (void *)enter_##name},
#define OWN_CUDNN_ENTRY(name, path, shortcut) {&own_binding_##name, (void *)enter_##name},
static const struct {
	const struct binding *binding;
	void *entry;
} own_entries[] = {OWN_DRIVER_ENTRIES(OWN_ENTRY) OWN_LAUNCH_ENTRIES(OWN_ENTRY)
			   OWN_CUDNN_ENTRIES(OWN_CUDNN_ENTRY)};

void *stub_of(const struct binding *binding)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_entries); i++)
		if (binding == own_entries[i].binding)
			return own_entries[i].entry;
	return stubs[binding - bindings];
}

bool is_stub(const void *address)
{
	for (size_t i = 0; i < ARRAY_SIZE(own_entries); i++)
		if (address == own_entries[i].entry)
			return true;
	return (uintptr_t)address - (uintptr_t)stubs < sizeof(stubs);
}
