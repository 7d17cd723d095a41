/*
 * libgcc reads the unwind tables, at about 250 ns a frame. For nearly every return address they
 * come down to a rule that fits in 32 bits, so that is cached, and a step is then one lookup.
 * libunwind has such a cache too, but it keeps a pipe open in the program, and writes to those
 * descriptors even after the program has closed and reused them.
 */
#include "agent/unwind.h"

#include <unwind.h>

#include "agent/installed.h"
#include "agent/julia.h"
#include "agent/unwind_index.h"
#include "format/ring.h"

#define SET_BITS (CPU_ADDRESS_BITS - 32)
#define WAYS 2
#define MAX_FRAME_SIZE (16 * MIB)
#define MAX_RULE_SIZE (8 * MIB)

enum rule_kind {
	RULE_UNKNOWN,
	RULE_FROM_SP,
	RULE_FROM_FP,
	RULE_NONE, /* With a size, the tables say more than a rule holds; else the stack ends. */
};

/* With the set that it is in, the tag gives the whole address. Sizes are in words. */
union rule {
	uint64_t bits;
	struct {
		uint32_t tag;
		uint32_t kind : 2, size : 20;
		uint32_t installed : 1;
		uint32_t compiler : 1; /* Julia's. */
		uint32_t saved_fp : 8; /* How far below the caller's stack pointer; 0 if it is not.
					*/
	};
};

static _Atomic uint64_t rules[1 << SET_BITS][WAYS];

/* What libgcc has kept unchanged since GCC 2, for old binaries. No header declares it. */
struct frame_state {
	void *cfa, *eh_ptr;
	long cfa_offset, args_size;
	long reg_or_offset[CPU_DWARF_REGISTERS + 1];
	unsigned short cfa_reg, retaddr_column;
	char saved[CPU_DWARF_REGISTERS + 1];
};

enum {
	NOT_SAVED = 0,
	SAVED_AT_OFFSET = 1,
	FIRST_UNDEFINED = 6,
};

struct fde_bases {
	void *text, *data, *function;
};

/* NOLINTBEGIN(bugprone-reserved-identifier): libgcc's and the linker's. */
struct frame_state *__frame_state_for(void *address, struct frame_state *state);
const void *__real__Unwind_Find_FDE(void *address, struct fde_bases *bases);
const void *__wrap__Unwind_Find_FDE(void *address, struct fde_bases *bases);
extern const char __ehdr_start[] __attribute__((visibility("hidden")));

/*
 * The linker sends libgcc's own searches here, so it reads Julia's tables as it does any other.
 * Its search is the last resort: a libgcc that was built for an old glibc takes the loader's lock.
 */
const void *__wrap__Unwind_Find_FDE(void *address, struct fde_bases *bases)
{
	const void *fde = NULL;

	*bases = (struct fde_bases){0};
	if (!unwind_index_search(address, &fde, &bases->function))
		fde = __real__Unwind_Find_FDE(address, bases);
	if (fde)
		return fde;
	return julia_find_fde((uintptr_t)address, &bases->function);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Its code lies between its header and its dynamic section. */
static ALWAYS_INLINE bool is_in_agent(uintptr_t address)
{
	return address - (uintptr_t)__ehdr_start < (uintptr_t)_DYNAMIC - (uintptr_t)__ehdr_start;
}

const void *unwind_function_at(uintptr_t resume)
{
	struct fde_bases bases;

	return __wrap__Unwind_Find_FDE((void *)(resume - 1), &bases) ? bases.function : NULL;
}

static union rule read_rule(uintptr_t resume)
{
	union rule end = {.kind = RULE_NONE}, complex = {.kind = RULE_NONE, .size = 1};
	struct frame_state state = {0};
	long fp_offset;

	/* Where it has no table, libgcc would go on to read the code. */
	if (!unwind_function_at(resume))
		return end;
	if (!__frame_state_for((void *)(resume - 1), &state))
		return complex;
	if (state.saved[CPU_DWARF_RESUME] >= FIRST_UNDEFINED)
		return end;
	fp_offset = state.saved[CPU_DWARF_FP] ? -state.reg_or_offset[CPU_DWARF_FP] : 0;
	if (state.saved[CPU_DWARF_RESUME] != SAVED_AT_OFFSET ||
	    state.reg_or_offset[CPU_DWARF_RESUME] != -8 ||
	    state.saved[CPU_DWARF_FP] > SAVED_AT_OFFSET || fp_offset & ~(0xffL * 8) ||
	    (state.cfa_reg != CPU_DWARF_SP && state.cfa_reg != CPU_DWARF_FP) ||
	    state.cfa_offset & ~(MAX_RULE_SIZE - 8))
		return complex;
	return (union rule){.kind = state.cfa_reg == CPU_DWARF_SP ? RULE_FROM_SP : RULE_FROM_FP,
			    .size = state.cfa_offset / 8,
			    .saved_fp = fp_offset / 8};
}

/* The frame in which Julia evaluates a statement is kept, since it stands for that line. */
static bool is_installed(const struct object *object, uintptr_t resume)
{
	return (loaded_path_is_installed(object->path) || object_symbol(object, PYTHON_LOOP)) &&
	       !julia_evaluates_at(resume);
}

/* Threads may race here: each entry is whole, and true of its address. */
static NEVER_INLINE union rule learn_rule(_Atomic uint64_t *set, uintptr_t resume)
{
	union rule rule = read_rule(resume);
	struct object object;

	rule.tag = resume >> SET_BITS;
	if (object_at((const void *)(resume - 1), &object)) {
		rule.compiler = julia_is_compiler(&object);
		rule.installed = rule.compiler || is_installed(&object, resume);
	}
	relaxed_store(&set[1], relaxed_load(&set[0]));
	relaxed_store(&set[0], rule.bits);
	return rule;
}

static ALWAYS_INLINE union rule rule_at(uintptr_t resume)
{
	uint32_t tag = resume >> SET_BITS;
	_Atomic uint64_t *set = rules[(resume ^ tag) % ARRAY_SIZE(rules)];
	union rule rule;

	for (int way = 0; way < WAYS; way++) {
		rule.bits = relaxed_load(&set[way]);
		if (likely(rule.tag == tag && rule.kind != RULE_UNKNOWN))
			return rule;
	}
	return learn_rule(set, resume);
}

bool unwind_is_irregular(uintptr_t resume)
{
	union rule rule = rule_at(resume);

	return rule.kind == RULE_NONE && rule.size;
}

struct slow_walk {
	struct native_frame *frames;
	size_t count, limit;
};

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
	struct native_frame frame = {_Unwind_GetIP(context), _Unwind_GetCFA(context)};
	struct slow_walk *walk = argument;

	if (frame.resume && !is_in_agent(frame.resume))
		walk->frames[walk->count++] = frame;
	return walk->count < walk->limit ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* For a stack with a signal's frame on it, or one that was realigned. */
static size_t unwind_slowly(struct native_frame *frames, size_t limit)
{
	struct slow_walk walk = {frames, 0, limit};

	_Unwind_Backtrace(add_frame, &walk);
	return walk.count;
}

/* `seen` has a bit for each address so far, which spares most of them the search. */
static ALWAYS_INLINE bool recurs(const struct native_frame *frames, size_t count, uintptr_t resume,
				 uint64_t *seen)
{
	uint64_t bit = 1ULL << (resume ^ resume >> 6) % 64;

	if (!(*seen & bit))
		count = 0;
	*seen |= bit;
	while (count && frames[count - 1].resume != resume)
		count--;
	return count;
}

size_t unwind(struct cpu_frame start, struct native_frame *frames, size_t limit, size_t unthinned)
{
	struct cpu_frame at = start;
	uint64_t seen = 0;
	size_t count = 0;

	while (count < limit && at.resume && !(at.resume >> CPU_ADDRESS_BITS)) {
		union rule rule = rule_at(at.resume);
		uintptr_t sp = (rule.kind == RULE_FROM_FP ? at.fp : at.sp) + rule.size * 8UL;

		if (!is_in_agent(at.resume) && (count < unthinned || !rule.installed) &&
		    (unthinned >= limit || !recurs(frames, count, at.resume, &seen)))
			frames[count++] = (struct native_frame){at.resume, at.sp};
		else if (unlikely(rule.compiler))
			break; /* Who made it compile would only multiply the stacks. */
		if (unlikely(rule.kind == RULE_NONE))
			return rule.size ? unwind_slowly(frames, limit) : count;
		if (unlikely(sp <= at.sp || sp - at.sp > MAX_FRAME_SIZE || sp % 8))
			break;
		if (rule.saved_fp)
			at.fp = ((const uintptr_t *)sp)[-(long)rule.saved_fp];
		at.resume = cpu_resume_below(sp);
		at.sp = sp;
	}
	return count;
}

HOT struct native_frame unwind_caller(const struct cpu_link *link)
{
	struct native_frame caller = {link->resume, cpu_follow(link).sp};

	if (unlikely(is_in_agent(caller.resume)))
		unwind(cpu_follow(link), &caller, 1, 1);
	return caller;
}

void unwind_forget_all(void)
{
	for (size_t set = 0; set < ARRAY_SIZE(rules); set++)
		for (int way = 0; way < WAYS; way++)
			if (relaxed_load(&rules[set][way]))
				relaxed_store(&rules[set][way], 0);
}
