/* Launches of a kernel that the thread knows. */
#include "agent/kernels.h"
#include "agent/shortcuts.h"
#include "agent/stubs.h"

#define LAUNCH_WORDS 11
#define CONFIGURED_WORDS 4
#define MAX_ATTRIBUTES 8
/* A configuration and its attributes. */
#define MAX_CONFIGURATION (2 * sizeof(struct capture) + (1 + MAX_ATTRIBUTES) * (UINT8_MAX + 1UL))
#define LAUNCH_HEAD (sizeof(struct ring_record) + 8L * (LAUNCH_WORDS + 1))

#define LAUNCH_PARAMS                                                                              \
	uint64_t handle, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,   \
		uint64_t h, uint64_t i, uint64_t values, uint64_t extra
#define LAUNCH_ARGUMENTS handle, b, c, d, e, f, g, h, i, values, extra

/*
 * Room for `head` bytes and the kernel's parameters, or NULL where that takes the general path.
 * A call nested in the launch may have put another kernel in this one's place; from here on, none
 * can.
 */
static ALWAYS_INLINE struct ring_record *begin_launch_record(const struct ring_call *call,
							     int result, size_t head,
							     const struct record_kernel *kernel,
							     uint64_t handle, uint64_t values)
{
	self.open = self.open_end;
	order_for_signals();
	if (unlikely(kernel->handle != handle) || unlikely(!values && kernel_size(kernel)))
		return NULL;
	return begin_record(call, 0, result,
			    head + capture_span(kernel_size(kernel)) + KERNEL_COPY_SLACK);
}

/*
 * A launch ends once its parameters are copied. Reading the clock waits for the driver's last
 * instructions, and the copy can overlap those.
 */
static ALWAYS_INLINE int finish_launch(struct ring_call *call, struct ring_record *out,
				       uint64_t *word, struct followed params,
				       const struct record_kernel *kernel, uint64_t values)
{
	uint32_t size = kernel_size(kernel);

	*(struct capture *)word = (struct capture){params.member, size, 0, 0};
	kernel_copy_params((uint8_t *)(word + 1), kernel, (const void *const *)values);
	word += capture_span(size) / 8;
	*word++ = relaxed_load(&call->stack);
	out->end = cpu_ticks();
	return finish_record(call, out, word);
}

static NEVER_INLINE int launch_generally(LAUNCH_PARAMS, struct binding *binding)
{
	struct cpu_arguments arguments = {.integer = {handle, b, c, d, e, f},
					  .stack = (uint64_t[]){g, h, i, values, extra}};

	return call_general(binding, &arguments, 0);
}

/* cuLaunchKernel(f, three of the grid, three of the block, bytes, stream, kernelParams, extra) */
static ALWAYS_INLINE int launch(LAUNCH_PARAMS, struct binding *binding, uint16_t function)
{
	const uint64_t words[LAUNCH_WORDS] = {LAUNCH_ARGUMENTS}, *w;
	const struct record_kernel *kernel = kernels_find(handle);
	struct ring_record *out;
	struct ring_call *call;
	int result;

	if (unlikely(!kernel))
		return launch_generally(LAUNCH_ARGUMENTS, binding);
	call = open_call_push(function, RECORD_STACKED);
	UNROLLED
	for (uint32_t n = 0; n < LAUNCH_WORDS; n++)
		ordered_store(&call->words[n], words[n]);
	ordered_store(&call->stack, stacks_take_site(CPU_LINK()));
	w = open_call_words(call);
	ordered_store(&call->token, cpu_ticks());
	result = ((launch_function *)relaxed_load(&binding->target))(
		w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10]);
	out = begin_launch_record(call, result, LAUNCH_HEAD, kernel, handle, values);
	if (unlikely(!out))
		return call_finish_recorded(call, cpu_ticks(), result);

	memcpy(out->record.payload, w, 8L * LAUNCH_WORDS);
	return finish_launch(call, out, out->record.payload + LAUNCH_WORDS, binding->followed[0],
			     kernel, values);
}

#define OWN_ENTRY(name, path, shortcut)                                                            \
	HOT int enter_##name(LAUNCH_PARAMS)                                                        \
	{                                                                                          \
		struct binding *binding = &bindings[API_##name];                                   \
                                                                                                   \
		if (likely(can_take(binding, path)))                                               \
			return shortcut(LAUNCH_ARGUMENTS, binding, API_##name);                    \
		return launch_generally(LAUNCH_ARGUMENTS, binding);                                \
	}                                                                                          \
	HOT __attribute__((alias("enter_" #name), visibility("default"))) launch_function name;
OWN_LAUNCH_ENTRIES(OWN_ENTRY)

/* `count` structs, each a whole number of words. */
static ALWAYS_INLINE uint64_t *copy_structs(uint64_t *word, struct followed structs,
					    const volatile uint64_t *from, uint32_t count)
{
	*(struct capture *)word++ = (struct capture){structs.member, count * structs.size, 0, 0};
	for (uint32_t left = count * structs.size / 8; left--;)
		*word++ = *from++;
	return word;
}

/* cuLaunchKernelEx(config, f, kernelParams, extra) */
HOT int shortcut_configured_launch(NARROW_PARAMS)
{
	const uint64_t *config = (const uint64_t *)a;
	struct followed attributes = binding->followed[2];
	const struct record_kernel *kernel = kernels_find(b);
	uint32_t attribute_count;
	struct ring_record *out;
	struct ring_call *call;
	uint64_t *word, site;
	int result;

	if (unlikely(!kernel))
		return call_general_narrow(NARROW_ARGUMENTS);
	site = stacks_take_site(CPU_LINK());
	call = push_narrow(binding->function, a, b, c, d, e);
	open_call_set_stack(call, site);
	ordered_store(&call->token, cpu_ticks());
	result = call_real(binding, a, b, c, d, e);
	out = begin_launch_record(call, result, LAUNCH_HEAD + MAX_CONFIGURATION, kernel, b, c);
	if (unlikely(!out || !config))
		return call_finish_recorded(call, cpu_ticks(), result);
	attribute_count = api_load(&config[binding->length_word - 1], 4);
	if (unlikely(attribute_count > MAX_ATTRIBUTES))
		return call_finish_recorded(call, cpu_ticks(), result);

	memcpy(out->record.payload, open_call_words(call), 8L * CONFIGURED_WORDS);
	word = copy_structs(out->record.payload + CONFIGURED_WORDS, binding->followed[0], config,
			    1);
	if (config[attributes.word])
		word = copy_structs(word, attributes, (const uint64_t *)config[attributes.word],
				    attribute_count);
	return finish_launch(call, out, word, binding->followed[1], kernel, c);
}
