/* Launches of a kernel that the thread knows. */
#include "agent/kernels.h"
#include "agent/shortcuts.h"

#define CONFIGURED_WORDS 4
#define MAX_ATTRIBUTES 8
/* A configuration and its attributes. */
#define MAX_CONFIGURATION (2 * sizeof(struct capture) + (1 + MAX_ATTRIBUTES) * (UINT8_MAX + 1UL))
#define LAUNCH_RECORD(size) (sizeof(struct ring_record) + 8L * LAUNCH_WORDS + capture_span(size))

/* A call nested in the launch may have changed the cache. */
static ALWAYS_INLINE bool can_copy_params(const struct record_kernel *kernel, uint32_t size,
					  uint64_t handle, uint64_t values)
{
	return likely(values || !size) && likely(kernels_find(handle) == kernel);
}

static ALWAYS_INLINE uint64_t *copy_params(uint64_t *word, struct followed params,
					   const struct record_kernel *kernel, uint32_t size,
					   uint64_t values)
{
	*(struct capture *)word = (struct capture){params.member, size, 0, 0};
	kernel_copy_params((uint8_t *)(word + 1), kernel, (const void *const *)values);
	return word + capture_span(size) / 8;
}

HOT int shortcut_launch(struct binding *binding, struct cpu_arguments *arguments)
{
	const uint32_t registers = ARRAY_SIZE(arguments->integer);
	const uint64_t handle = arguments->integer[binding->launched_word - 1];
	const struct record_kernel *kernel = kernels_find(handle);
	struct ring_record *out;
	struct ring_call *call;
	uint64_t end, values;
	uint32_t size;
	int result;

	if (unlikely(!kernel))
		return call_general(binding, arguments, 0);
	size = kernel_size(kernel);
	call = open_call_push(binding->function, 0);
	open_call_set_words(call, arguments, registers, 0, LAUNCH_WORDS - registers);
	thread_prefetch_record(LAUNCH_RECORD(size));
	ordered_store(&call->token, cpu_ticks());
	result = cpu_call(relaxed_load(&binding->real), arguments, LAUNCH_WORDS - registers);
	end = cpu_ticks();
	out = begin_record(call, end, result, LAUNCH_RECORD(size) + KERNEL_COPY_SLACK);
	values = open_call_words(call)[binding->followed[0].word];
	if (unlikely(!out) || !can_copy_params(kernel, size, handle, values))
		return call_finish_recorded(call, end, result);

	memcpy(out->record.payload, open_call_words(call), 8L * LAUNCH_WORDS);
	return finish_record(call, out,
			     copy_params(out->record.payload + LAUNCH_WORDS, binding->followed[0],
					 kernel, size, values));
}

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
	const struct record_kernel *kernel = kernels_find(b);
	const uint64_t *config = (const uint64_t *)a;
	struct followed attributes = binding->followed[2];
	uint32_t size, attribute_count;
	struct ring_record *out;
	struct ring_call *call;
	uint64_t end, *word;
	int result;

	if (unlikely(!kernel))
		return call_general_narrow(NARROW_ARGUMENTS);
	size = kernel_size(kernel);
	call = push_narrow(binding->function, a, b, c, d, e);
	thread_prefetch_record(LAUNCH_RECORD(size) + 2L * attributes.size);
	ordered_store(&call->token, cpu_ticks());
	result = call_real(binding, a, b, c, d, e);
	end = cpu_ticks();
	out = begin_record(call, end, result,
			   LAUNCH_RECORD(size) + MAX_CONFIGURATION + KERNEL_COPY_SLACK);
	if (unlikely(!out || !config) || !can_copy_params(kernel, size, b, c))
		return call_finish_recorded(call, end, result);
	attribute_count = api_load(&config[binding->length_word - 1], 4);
	if (unlikely(attribute_count > MAX_ATTRIBUTES))
		return call_finish_recorded(call, end, result);

	memcpy(out->record.payload, open_call_words(call), 8L * CONFIGURED_WORDS);
	word = copy_structs(out->record.payload + CONFIGURED_WORDS, binding->followed[0], config,
			    1);
	if (config[attributes.word])
		word = copy_structs(word, attributes, (const uint64_t *)config[attributes.word],
				    attribute_count);
	return finish_record(call, out, copy_params(word, binding->followed[1], kernel, size, c));
}
