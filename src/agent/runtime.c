/*
 * A framework makes thousands of these calls in a step, so a success touches only its stub, one
 * entry, its target and the thread's count of failures. The functions are exported under the
 * runtime's symbol versions alone: a caller that asks for none never comes here.
 */
#include "agent/runtime.h"

#include "agent/call.h"
#include "agent/objects.h"
#include "agent/runtime_copies.h"
#include "agent/thread.h"
#include "base/hash.h"

#define MAX_VERSION 18
#define SITES 1024
#define WAYS 4

int runtime_call_unbound(void *_Atomic *target, struct cpu_arguments *arguments);
int runtime_call_failed(const struct cpu_watched *call, int result);

#define WATCHED_EXPORT(index, name, words, version) {API_##name, version},
static const struct watched {
	uint16_t function;
	char version[MAX_VERSION];
} exports[] = {API_WATCHED_EXPORTS(WATCHED_EXPORT)};

/* The real function of each export. NULL until it is bound, and while its callers disagree. */
_Alignas(CPU_CACHE_LINE) void *_Atomic runtime_targets[API_WATCHED_COUNT];
static _Atomic bool any_bound;

/*
 * What each was last bound to, and the state of the loader then. Any dlopen unbinds them all, and
 * with two copies it takes milliseconds to decide anew: enough to sway a search that is being
 * timed. As in a site, a row that is read half written matches nothing.
 */
static struct precedent {
	_Atomic uintptr_t real, real_xor_changes, real_xor_parties;
} precedents[API_WATCHED_COUNT];

/* The real function in whose place dlsym gave out each stub, or NULL. */
static void *_Atomic looked_up[API_WATCHED_COUNT];

/* Where they disagree, that of each call site. A slot that is read half written matches no key. */
static struct site {
	_Atomic uintptr_t real, real_xor_key;
} sites[SITES + WAYS];

static_assert(offsetof(struct thread, failures) == 0, "the entries take it for their mark");

/* clang-format off */
#define ENTRY(words) \
	CPU_WATCHING_ENTRY("watch_" #words, #words, "self", "enter_unbound", "runtime_call_failed")
#define STUB(index) "versioned_watched_" #index
#define EXPORT(index, name, words, version) \
	CPU_BEGIN(STUB(index)) CPU_STUB_wide("runtime_targets+8*" #index, "watch_" #words) \
	CPU_END(STUB(index)) ".symver " STUB(index) "," #name "@" version "\n"

__asm__(API_WATCHED_STACK_WORDS(ENTRY) CPU_WIDE_ENTRY("enter_unbound", "runtime_call_unbound")
	".pushsection .text\n.p2align 6\n.globl runtime_stubs\n.hidden runtime_stubs\n"
	"runtime_stubs:\n.popsection\n"
	API_WATCHED_EXPORTS(EXPORT));
/* clang-format on */

extern char runtime_stubs[API_WATCHED_COUNT][CPU_STUB_SIZE] __attribute__((visibility("hidden")));

static int finish(const struct watched *export, const struct cpu_arguments *arguments,
		  uint64_t failures_before, int result)
{
	if (self.failures == failures_before &&
	    api_result_failed(&api_builtin.functions[export->function], result))
		call_record_failure(export->function, arguments, result);
	return result;
}

int runtime_call_failed(const struct cpu_watched *call, int result)
{
	struct cpu_arguments arguments = {.stack = call->stack};

	memcpy(arguments.integer, call->integer, sizeof(arguments.integer));
	return finish(&exports[call->slot - runtime_targets], &arguments, call->mark, result);
}

static void *find_real(const struct watched *export, const void *caller, bool *is_for_all)
{
	bindings_in_use = true;
	return runtime_copies_find(api_function_name(&api_builtin, export->function),
				   export->version, caller, looked_up[export - exports],
				   is_for_all);
}

static void *decide_unless_settled(size_t index, const void *caller, bool *is_for_all)
{
	const struct watched *export = &exports[index];
	struct precedent *precedent = &precedents[index];
	uintptr_t real = precedent->real;
	uint64_t changes = objects_changes(), parties;

	*is_for_all = true;
	if (real && changes && (real ^ precedent->real_xor_changes) == changes)
		return (void *)real;
	parties = runtime_copies_parties(api_function_name(&api_builtin, export->function),
					 export->version);
	if (!real || (real ^ precedent->real_xor_parties) != parties)
		real = (uintptr_t)find_real(export, caller, is_for_all);
	precedent->real_xor_changes = real ^ changes;
	precedent->real_xor_parties = real ^ parties;
	precedent->real = *is_for_all ? real : 0;
	return (void *)real;
}

static void *target_for(size_t index, const void *caller)
{
	uintptr_t key = (uintptr_t)caller * API_WATCHED_COUNT + index;
	struct site *first = &sites[hash_word(0, key) % SITES], *vacant = first;
	bool is_for_all;
	void *real;

	for (struct site *site = first; site < first + WAYS; site++) {
		uintptr_t known = relaxed_load(&site->real);

		if (!known)
			vacant = site;
		else if ((known ^ relaxed_load(&site->real_xor_key)) == key)
			return (void *)known;
	}
	real = decide_unless_settled(index, caller, &is_for_all);
	if (is_for_all) {
		runtime_targets[index] = real;
	} else {
		relaxed_store(&vacant->real, (uintptr_t)real);
		relaxed_store(&vacant->real_xor_key, (uintptr_t)real ^ key);
	}
	any_bound = true;
	return real;
}

int runtime_call_unbound(void *_Atomic *target, struct cpu_arguments *arguments)
{
	const struct watched *export = &exports[target - runtime_targets];
	uint32_t stack_words = api_builtin.functions[export->function].stack_words;
	uint64_t failures_before = self.failures;
	void *real = target_for(target - runtime_targets, cpu_caller_of(arguments));

	if (!real)
		return (int)api_builtin.libraries[LIBRARY_RUNTIME].missing_result;
	return finish(export, arguments, failures_before, cpu_call(real, arguments, stack_words));
}

void *runtime_stub_for(enum api_row function, void *real)
{
	bool is_for_all;

	for (size_t i = 0; real && i < ARRAY_SIZE(exports); i++)
		if (exports[i].function == function &&
		    find_real(&exports[i], NULL, &is_for_all) == real && is_for_all) {
			looked_up[i] = real;
			precedents[i].real = 0;
			return runtime_stubs[i];
		}
	return real;
}

void runtime_unbind(void)
{
	if (!any_bound || !atomic_exchange(&any_bound, false))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(runtime_targets); i++)
		relaxed_store(&runtime_targets[i], NULL);
	for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
		relaxed_store(&sites[i].real, 0);
}
